//! Minions and their grains. A minion's grains are parsed only in its turn, so a fleet takes little
//! more memory than its file.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use hostctl_compiler::{Compile, Machine, Population, Site};
use hostctl_config::ConfigError;
use hostctl_value::{DEFAULT_DEPTH, Map, Value, json};
use indexmap::IndexMap;
use serde_json::value::RawValue;

/// Why an inventory cannot be read, or lacks a minion that was asked for.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InventoryError {
    #[error(transparent)]
    File(#[from] ConfigError),
    #[error("cannot read {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error("the inventory {} has no minions", .0.display())]
    Empty(PathBuf),
    #[error("the inventory has no minion '{0}'")]
    Unknown(String),
}

enum Stored {
    Json(Box<RawValue>),
    Parsed(Value),
    /// A file of a master's cache. Before Salt 3008, the grains were under a key.
    Cached(PathBuf, Option<&'static str>),
}

/// The minions of a fleet, by id, each with its grains.
#[derive(Clone)]
pub struct Inventory {
    all: Arc<IndexMap<String, Stored>>,
    /// The part that is compiled. The mine has all.
    chosen: Range<usize>,
}

/// The minions of a JSON inventory, or `None` if the text is not one. Without `--static`, Salt
/// prints one object after another.
fn of_json(text: &str) -> Option<IndexMap<String, Stored>> {
    let objects =
        serde_json::Deserializer::from_str(text).into_iter::<IndexMap<String, Box<RawValue>>>();
    let entries = objects.collect::<Result<Vec<_>, _>>().ok()?.into_iter().flatten();
    Some(entries.map(|(id, grains)| (id, Stored::Json(grains))).collect())
}

fn of_cache(folder: &Path) -> io::Result<IndexMap<String, Stored>> {
    let banks = ["grains", "minions"].map(|bank| folder.join(bank));
    let mut minions = IndexMap::new();
    for entry in
        fs::read_dir(banks.iter().find(|bank| bank.is_dir()).map_or(folder, PathBuf::as_path))?
    {
        let (path, name) =
            entry.map(|entry| (entry.path(), entry.file_name().to_string_lossy().into_owned()))?;
        if path.join("data.p").is_file() {
            minions.insert(name, Stored::Cached(path.join("data.p"), Some("grains")));
        } else if let Some(id) = name.strip_suffix(".p") {
            minions.insert(id.into(), Stored::Cached(path, None));
        }
    }
    minions.sort_keys();
    Ok(minions)
}

fn from_msgpack(value: rmpv::Value) -> Value {
    match value {
        rmpv::Value::Nil | rmpv::Value::Ext(..) => Value::Null,
        rmpv::Value::Boolean(flag) => flag.into(),
        rmpv::Value::Integer(number) => number.as_i64().map_or_else(
            || hostctl_value::BigInt::from(number.as_u64().unwrap_or_default()).into(),
            Value::Int,
        ),
        rmpv::Value::F32(number) => f64::from(number).into(),
        rmpv::Value::F64(number) => number.into(),
        rmpv::Value::String(text) => String::from_utf8_lossy(text.as_bytes()).into_owned().into(),
        rmpv::Value::Binary(bytes) => Value::Bytes(bytes),
        rmpv::Value::Array(items) => items.into_iter().map(from_msgpack).collect(),
        rmpv::Value::Map(pairs) => {
            let pairs =
                pairs.into_iter().map(|(key, value)| (from_msgpack(key), from_msgpack(value)));
            pairs.filter(|(key, _)| key.is_scalar()).collect::<Map>().into()
        }
    }
}

fn read_cached(path: &Path) -> io::Result<Value> {
    let value = rmpv::decode::read_value_with_max_depth(&mut &fs::read(path)?[..], DEFAULT_DEPTH)?;
    Ok(from_msgpack(value))
}

impl Inventory {
    /// Reads a JSON or YAML map from id to grains, or a Salt master's cache folder.
    pub fn read(path: &Path) -> Result<Inventory, InventoryError> {
        let minions = if path.is_dir() {
            of_cache(path).map_err(|cause| InventoryError::Folder { path: path.into(), cause })?
        } else {
            let text = hostctl_config::read_text(path)?;
            let of_yaml = || {
                let parsed = hostctl_config::parse_by_id(&text, &path.display().to_string())?;
                Ok(parsed
                    .into_iter()
                    .map(|(id, grains)| (id.to_string(), Stored::Parsed(grains)))
                    .collect())
            };
            of_json(&text).map_or_else(of_yaml, Ok::<_, ConfigError>)?
        };
        if minions.is_empty() {
            Err(InventoryError::Empty(path.into()))
        } else {
            Ok(Inventory { chosen: 0..minions.len(), all: minions.into() })
        }
    }

    /// The inventory of these minions, each with its grains.
    pub fn of_known(minions: Vec<(String, Value)>) -> Inventory {
        let all: IndexMap<_, _> =
            minions.into_iter().map(|(id, grains)| (id, Stored::Parsed(grains))).collect();
        Inventory { chosen: 0..all.len(), all: all.into() }
    }

    pub fn of_one(id: String, grains: Map) -> Inventory {
        Inventory { all: Arc::new([(id, Stored::Parsed(grains.into()))].into()), chosen: 0..1 }
    }

    /// The inventory of just this minion.
    pub fn only(self, id: &str) -> Result<Inventory, InventoryError> {
        let index = self.all.get_index_of(id).ok_or_else(|| InventoryError::Unknown(id.into()))?;
        Ok(Inventory { chosen: index..index + 1, ..self })
    }

    pub fn len(&self) -> usize {
        self.chosen.len()
    }

    pub fn is_empty(&self) -> bool {
        self.chosen.is_empty()
    }

    pub fn id(&self, index: usize) -> &str {
        self.all.get_index(self.chosen.start + index).map_or("", |(id, _)| id)
    }

    /// A minion's grains. The `id` grain is the inventory's, whatever the minion claimed.
    pub(crate) fn grains(&self, id: &str) -> Result<Map, String> {
        let grains = match &self.all[id] {
            Stored::Parsed(grains) => grains.clone(),
            Stored::Json(text) => json::parse(text.get(), DEFAULT_DEPTH)
                .map_err(|error| format!("its grains are wrong: {}", error.problem))?,
            Stored::Cached(path, key) => {
                let cached = read_cached(path)
                    .map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
                key.map_or(Some(&cached), |key| cached.get(key)).cloned().unwrap_or_default()
            }
        };
        let mut grains = match grains {
            Value::Map(grains) => grains,
            Value::Null => Map::new(),
            other => {
                return Err(format!(
                    "the inventory has {} in place of its grains; did it not answer?",
                    other.kind()
                ));
            }
        };
        grains.insert("id", id);
        Ok(grains)
    }
}

/// An inventory, as the minions of the mine.
pub(crate) struct Members(pub Inventory, pub Machine);

impl Population for Members {
    fn ids(&self) -> Result<Vec<String>, String> {
        Ok(self.0.all.keys().cloned().collect())
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn visit(&self, site: &Site, id: &str, work: &mut dyn FnMut(Compile)) -> Result<(), String> {
        let mut compile = site.compile_for(id, self.0.grains(id)?.into(), Map::new());
        compile.machine = self.1.clone();
        work(compile);
        Ok(())
    }
}
