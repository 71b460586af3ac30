//! The `saltclass` external pillar and master top: a node's file, over the classes that it names.

mod references;
mod shared;

use std::collections::HashSet;

use hostctl_data::{glob, path};
use hostctl_sdk::{
    Diagnostic, EntryKind, Host, Map, PillarRequest, Place, Rendered, Result, Source, Table, Value,
    map,
};
use serde::Deserialize;
use shared::Shared;

hostctl_sdk::export_pillar!(compile);

/// The two directories under `path`, which the host shows as environments.
#[derive(Deserialize)]
struct Config {
    nodes: String,
    classes: String,
}

/// A class, or the node.
struct Definition {
    name: String,
    fields: Map,
    pillars: Shared,
}

impl Definition {
    fn names(&self, field: &str) -> impl Iterator<Item = &Value> {
        self.fields.get(field).into_iter().flat_map(Value::one_or_many)
    }
}

pub fn compile(request: PillarRequest, host: &'static dyn Host) -> Result<Rendered> {
    let config: Config = request.config.parse()?;
    let mut loader = Loader {
        host,
        minion_id: &request.minion_id,
        class_files: files(host, &config.classes)?,
        classes: &config.classes,
        so_far: host.lookup(Table::Pillar, &[]).unwrap_or_default().into(),
        seen: HashSet::new(),
        loaded: vec![],
        warnings: vec![],
    };
    loader.load_node(&config.nodes)?;
    let Loader { loaded, warnings, .. } = loader;

    let environment = loaded.iter().rev().find_map(|each| each.fields.get("environment"));
    let environment = environment.cloned().unwrap_or_else(|| "".into());
    let mut seen = HashSet::new();
    let states = loaded.iter().flat_map(|each| each.names("states"));
    let states: Value = states.filter(|name| seen.insert(*name)).cloned().collect();
    if request.wants_tops {
        return Ok(Rendered::data(map! { environment => states }));
    }

    let pillars = Shared::from(Value::from(Map::new()));
    loaded.iter().for_each(|each| pillars.absorb(&each.pillars));
    references::expand(&pillars)?;
    let classes: Value = loaded[..loaded.len() - 1].iter().map(|class| &class.name).collect();
    let mut pillar = map! {
        "__saltclass__" => map! {
            "states" => states,
            "classes" => classes,
            "environment" => environment,
            "nodename" => &request.minion_id,
        },
    };
    pillar.extend(pillars.to_value().as_map().cloned().unwrap_or_default());
    let mut rendered = Rendered::data(pillar);
    rendered.warnings = warnings;
    Ok(rendered)
}

/// Those that cannot be read are kept, so that using one is an error.
fn files(host: &dyn Host, directory: &str) -> Result<Vec<String>> {
    let entries = host.entries(Some(directory), "")?.into_iter();
    let files = entries.filter(|(_, kind)| matches!(kind, EntryKind::File | EntryKind::Unreadable));
    Ok(files.map(|(path, _)| path).collect())
}

struct Loader<'a> {
    host: &'a dyn Host,
    minion_id: &'a str,
    classes: &'a str,
    class_files: Vec<String>,
    /// What templates see as `__pillar__`.
    so_far: Shared,
    seen: HashSet<String>,
    /// Each class after those that it names, and the node last.
    loaded: Vec<Definition>,
    warnings: Vec<Diagnostic>,
}

impl Loader<'_> {
    fn load_node(&mut self, nodes: &str) -> Result<()> {
        let wanted = format!("{}.yml", self.minion_id);
        let file = files(self.host, nodes)?.into_iter().rfind(|file| path::split(file).1 == wanted);
        if file.is_none() {
            self.warnings.push("saltclass has no file for this minion".into());
        }
        let fields = file.map(|file| self.render(nodes, &file)).transpose()?.unwrap_or_default();
        // The node's data is copied here, and a class's is not.
        self.so_far.absorb(&pillars_in(&fields));
        self.load_classes_of(Definition { name: wanted, pillars: pillars_in(&fields), fields })
    }

    fn load_classes_of(&mut self, definition: Definition) -> Result<()> {
        for pattern in definition.names("classes").map(Value::to_string) {
            let names = self.classes_matching(&pattern);
            if names.is_empty() {
                self.warnings.push(format!("saltclass has no class '{pattern}'").into());
            }
            for name in names {
                if !self.seen.insert(name.clone()) {
                    continue;
                }
                let file =
                    spellings(&name).into_iter().find(|file| self.class_files.contains(file));
                let fields = file.map(|file| self.render(self.classes, &file)).transpose()?;
                let fields = fields.unwrap_or_default();
                let pillars = pillars_in(&fields);
                self.so_far.absorb(&pillars);
                self.load_classes_of(Definition { name, fields, pillars })?;
            }
        }
        self.loaded.push(definition);
        Ok(())
    }

    fn classes_matching(&self, pattern: &str) -> Vec<String> {
        let files = spellings(pattern).into_iter().flat_map(|pattern| {
            self.class_files.iter().filter(move |file| glob::matches_path(&pattern, file))
        });
        let name = |file: &str| {
            file.strip_suffix("/init.yml").unwrap_or(&file[..file.len() - 4]).replace('/', ".")
        };
        files.map(|file| name(file)).collect()
    }

    fn render(&self, directory: &str, file: &str) -> Result<Map> {
        let context = map! {
            "minion_id" => self.minion_id,
            "__pillar__" => self.so_far.to_value(),
            "__search_path__" => path::dirname(file),
        };
        let source = Source::File(file);
        match self.host.render("jinja --stack|yaml", Some(directory), source, &context)?.into() {
            Value::Map(fields) => Ok(fields),
            other => Err(Diagnostic::new(format!("the file holds {}, not a map", other.kind()))
                .at(Place::File { path: file.into(), line: 0 })),
        }
    }
}

/// The files that a class may be in. The first that exists counts.
fn spellings(name: &str) -> [String; 3] {
    let nested = name.replace('.', "/");
    [format!("{name}.yml"), format!("{nested}.yml"), format!("{nested}/init.yml")]
}

fn pillars_in(fields: &Map) -> Shared {
    fields.get("pillars").cloned().unwrap_or_default().into()
}
