//! `grains.present` and `grains.absent`, which keep grains in the config directory's `grains` file.

use std::path::PathBuf;

use hostctl_data::traverse::traverse;
use hostctl_value::{Map, Value, map};
use hostctl_yaml::{Bounds, Style};

use super::file::Write;
use crate::Request;
use crate::arguments::arguments;
use crate::context::Context;
use crate::disk;
use crate::failure::{Failure, Result, fail, failure};
use crate::plan::{Plan, State};

fn file(opts: &Map) -> PathBuf {
    PathBuf::from(opts.text("config_dir").unwrap_or("/etc/salt")).join("grains")
}

fn stored(context: &Context) -> Result<Map> {
    stored_grains(&context.machine.settings.opts)
}

pub fn stored_grains(opts: &Map) -> Result<Map> {
    let path = file(opts);
    let text = disk::read_text(&path)?.unwrap_or_default();
    match hostctl_yaml::load(text.trim_start_matches('\u{feff}'), Bounds::default()) {
        Ok(Value::Null) => Ok(Map::new()),
        Ok(Value::Map(grains)) => Ok(grains),
        Ok(_) => fail!("{} does not hold a map", path.display()),
        Err(error) => {
            Err(failure!("{}:{}: {}", path.display(), error.line_in(&text), error.problem))
        }
    }
}

fn put(table: &mut Map, path: &[&str], value: Option<Value>) {
    match (path, value) {
        ([], _) => {}
        ([name], None) => _ = table.remove(name),
        ([name], Some(value)) => _ = table.insert(*name, value),
        ([name, rest @ ..], value) => {
            let mut inner = table.get(name).and_then(Value::as_map).cloned().unwrap_or_default();
            put(&mut inner, rest, value);
            table.insert(*name, inner);
        }
    }
}

/// Without a value, it is removed.
pub fn store_grain(context: &Context, path: &[&str], value: Option<Value>) -> Result {
    let (mut grains, name) = (stored(context)?, path[0]);
    if !grains.contains(name) {
        grains.extend(context.grain(name)?.map(|detected| (name, detected)));
    }
    put(&mut grains, path, value);
    let whole = grains.get(name).cloned().unwrap_or_default();
    let text = hostctl_yaml::dump(&grains.into(), &Style { flow: Some(false), ..Style::default() })
        .map_err(Failure::new)?;
    Write { makedirs: true, ..Write::text(file(&context.machine.settings.opts), text) }
        .now(context)?;
    context.ask(Request::SetGrain { name: name.into(), value: whole }).map(drop)
}

arguments! {
    pub struct Grain { name: String, delimiter: String = ":".into(), force: bool }
}

impl Grain {
    fn plan<'a>(&'a self, context: &'a Context, wanted: Option<Value>) -> Result<Plan<'a>> {
        let path: Vec<_> = self.name.split(&self.delimiter).collect();
        let name = path.join(":");
        let in_file = traverse(&Value::from(stored(context)?), &name, ":").cloned();
        let old = in_file.map_or_else(|| context.grain(&name), |value| Ok(Some(value)))?;
        if old.clone().unwrap_or_default() == wanted.clone().unwrap_or_default()
            && (wanted.is_some() || old.is_none())
        {
            return Plan::settled(format_args!("The grain {name} is as wanted"));
        }
        if old.as_ref().is_some_and(|old| !old.is_scalar()) && !self.force {
            fail!("the grain {name} is a list or a map, which only 'force' replaces");
        }
        Plan::change(
            format_args!("The grain {name}"),
            "changed",
            map! { &name => wanted.clone() },
            move |_| store_grain(context, &path, wanted),
        )
    }
}

arguments! {
    pub struct Present { value: Value = Value::Null } with { grain: Grain }
}

impl State for Present {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.grain.plan(context, Some(self.value.clone()))
    }
}

arguments! {
    pub struct Absent { destructive: bool } with { grain: Grain }
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.grain.plan(context, (!self.destructive).then_some(Value::Null))
    }
}
