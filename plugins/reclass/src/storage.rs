//! The files of an inventory, by the names of their nodes and classes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use hostctl_sdk::{Diagnostic, EntryKind, Host, Limits, Place, Result, Value};
use hostctl_yaml::Bounds;
use serde::Deserialize;

/// One file's content.
#[derive(Default)]
pub struct Entity {
    pub file: Rc<str>,
    pub classes: Vec<String>,
    pub applications: Vec<String>,
    pub environment: Option<String>,
    pub parameters: Value,
    pub exports: Value,
}

#[derive(Deserialize)]
struct Names {
    classes: Option<Vec<String>>,
    applications: Option<Vec<String>>,
    environment: Option<String>,
}

pub fn in_file(file: &str) -> Place {
    Place::File { path: file.into(), line: 0 }
}

pub struct Folder {
    host: &'static dyn Host,
    directory: String,
    bounds: Bounds,
    pub files: BTreeMap<String, String>,
    loaded: RefCell<BTreeMap<String, Rc<Entity>>>,
}

impl Folder {
    /// `name_of` gets a file's folders and then its name without the extension.
    pub fn open(
        host: &'static dyn Host,
        directory: &str,
        limits: Limits,
        name_of: impl Fn(&[&str]) -> String,
    ) -> Result<Folder> {
        let mut files = BTreeMap::new();
        for (file, kind) in host.entries(Some(directory), "")? {
            let stem = file.strip_suffix(".yml").or(file.strip_suffix(".yaml"));
            let parts: Vec<_> = stem.unwrap_or_default().split('/').collect();
            let is_hidden =
                |folder: &&str| folder.starts_with('.') || ["CVS", "SCCS"].contains(folder);
            if stem.is_none()
                || matches!(kind, EntryKind::Folder | EntryKind::LinkedFolder)
                || parts[..parts.len() - 1].iter().any(is_hidden)
            {
                continue;
            }
            let name = name_of(&parts);
            if let Some(other) = files.insert(name.clone(), file.clone()) {
                return Err(format!("both '{other}' and '{file}' define '{name}'").into());
            }
        }
        let bounds = Bounds { depth: limits.depth, values: limits.values };
        Ok(Folder { host, directory: directory.into(), bounds, files, loaded: RefCell::default() })
    }

    pub fn get(&self, name: &str) -> Result<Option<Rc<Entity>>> {
        let Some(file) = self.files.get(name) else { return Ok(None) };
        if !self.loaded.borrow().contains_key(name) {
            let entity = self.read(name, file)?;
            self.loaded.borrow_mut().insert(name.into(), entity.into());
        }
        Ok(self.loaded.borrow().get(name).cloned())
    }

    fn read(&self, name: &str, file: &str) -> Result<Entity> {
        let wrong = |problem: String| Diagnostic::new(problem).at(in_file(file));
        let bytes = self.host.read_file(Some(&self.directory), file)?.unwrap_or_default();
        let text =
            str::from_utf8(&bytes).map_err(|_| wrong("the file is not UTF-8 text".into()))?;
        let text = text.trim_start_matches('\u{feff}');
        let data = hostctl_yaml::load_unbent(text, self.bounds).map_err(|error| {
            let place = Place::File { path: file.into(), line: error.line_in(text) as u32 };
            Diagnostic::new(format!("invalid YAML: {error}")).at(place)
        })?;
        let names: Names = data.parse().map_err(|error| wrong(error.to_string()))?;
        let section = |key| match data.get(key).cloned().unwrap_or_default() {
            section @ (Value::Null | Value::Map(_)) => Ok(section),
            other => Err(wrong(format!("{key} must be a map, not {}", other.kind()))),
        };
        Ok(Entity {
            file: file.into(),
            classes: names.classes.iter().flatten().map(|class| absolute(class, name)).collect(),
            applications: names.applications.unwrap_or_default(),
            environment: names.environment,
            parameters: section("parameters")?,
            exports: section("exports")?,
        })
    }
}

/// Each leading dot goes up one level from the name of the file that has it.
fn absolute(class: &str, owner: &str) -> String {
    let rest = class.trim_start_matches('.');
    let mut parts: Vec<_> = owner.split('.').collect();
    let levels = if rest == class { parts.len() } else { class.len() - rest.len() };
    parts.truncate(parts.len().saturating_sub(levels));
    parts.push(rest);
    parts.join(".")
}
