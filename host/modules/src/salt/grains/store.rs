//! The `grains` file of the config directory, which keeps the grains that states and functions set.

use std::path::PathBuf;

use hostctl_data::traverse::traverse;
use hostctl_lowstate::{Failure, Request, Result, fail, failure};
use hostctl_system::files::Files;
use hostctl_value::{Map, Value};
use hostctl_yaml::{Bounds, Style};

use crate::arguments::arguments;
use crate::context::Context;
use crate::salt::file::write::Write;

fn file(opts: &Map) -> PathBuf {
    PathBuf::from(opts.text("config_dir").unwrap_or("/etc/salt")).join("grains")
}

arguments! {
    /// The grain that a state names.
    pub struct Key { name: String, delimiter: String = ":".into() }
}

impl Key {
    pub fn path(&self) -> Vec<String> {
        self.name.split(&self.delimiter).map(String::from).collect()
    }

    /// Its value in the file, or else among the minion's grains.
    pub fn current(&self, context: &Context) -> Result<Option<Value>> {
        let name = self.path().join(":");
        let in_file = traverse(&Value::from(stored(context)?), &name, ":").cloned();
        in_file.map_or_else(|| context.grain(&name), |value| Ok(Some(value)))
    }
}

fn stored(context: &Context) -> Result<Map> {
    stored_grains(context.files(), &context.run.settings.opts)
}

/// The grains in the file, for a minion with these settings.
pub fn stored_grains(files: &Files, opts: &Map) -> Result<Map> {
    let path = file(opts);
    let text = files.read_text(&path)?.unwrap_or_default();
    match hostctl_yaml::load(text.trim_start_matches('\u{feff}'), Bounds::default()) {
        Ok(Value::Null) => Ok(Map::new()),
        Ok(Value::Map(grains)) => Ok(grains),
        Ok(_) => fail!("{} does not hold a map", path.display()),
        Err(error) => {
            Err(failure!("{}:{}: {}", path.display(), error.line_in(&text), error.problem))
        }
    }
}

fn put(table: &mut Map, path: &[String], value: Option<Value>) {
    match (path, value) {
        ([], _) => {}
        ([name], None) => _ = table.remove(name),
        ([name], Some(value)) => _ = table.insert(name, value),
        ([name, rest @ ..], value) => {
            let mut inner = table.get(name).and_then(Value::as_map).cloned().unwrap_or_default();
            put(&mut inner, rest, value);
            table.insert(name, inner);
        }
    }
}

/// Stores a grain, or without a value removes it, and tells the site.
pub fn store_grain(context: &Context, path: &[String], value: Option<Value>) -> Result {
    let (mut grains, name) = (stored(context)?, &*path[0]);
    if !grains.contains(name) {
        grains.extend(context.grain(name)?.map(|detected| (name, detected)));
    }
    put(&mut grains, path, value);
    let whole = grains.get(name).cloned().unwrap_or_default();
    let text = hostctl_yaml::dump(&grains.into(), &Style { flow: Some(false), ..Style::default() })
        .map_err(Failure::new)?;
    Write { makedirs: true, ..Write::text(file(&context.run.settings.opts), text) }.now(context)?;
    context.ask(Request::SetGrain { name: name.into(), value: whole }).map(drop)
}
