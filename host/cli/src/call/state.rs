//! The `state.*` functions of `hostctl call`.

use anyhow::{Result, bail};
use hostctl_compiler::{Selection, Session, Stage};
use hostctl_value::{Map, Value};

pub enum Job {
    Run(Selection),
    Show(Vec<String>, Stage),
    /// The SLS that the highstate is made of.
    Names,
}

/// Each function, and its parameters in order.
pub const FUNCTIONS: [(&str, &[&str]); 12] = [
    ("state.apply", &["mods", "exclude"]),
    ("state.highstate", &["exclude"]),
    ("state.show_highstate", &[]),
    ("state.show_low_sls", &["mods"]),
    ("state.show_lowstate", &[]),
    ("state.show_sls", &["mods"]),
    ("state.show_states", &[]),
    ("state.show_top", &[]),
    ("state.single", &["fun", "name"]),
    ("state.sls", &["mods", "exclude"]),
    ("state.sls_id", &["id_", "mods"]),
    ("state.test", &["mods", "exclude"]),
];

/// These have no meaning without a master or a cache.
const IGNORED: [&str; 4] = ["concurrent", "localconfig_cache", "sync_mods", "state_events"];

/// A list, or names with commas between them.
fn listed(value: Option<Value>) -> Vec<Value> {
    match value.unwrap_or_default() {
        Value::List(items) => items,
        Value::Null => vec![],
        names => names.to_string().split(',').map(|name| name.trim().into()).collect(),
    }
}

impl Job {
    /// Nothing, if there is no such function.
    pub fn parse(function: &str, positional: Vec<Value>, mut keywords: Map) -> Result<Option<Job>> {
        let Some((_, parameters)) = FUNCTIONS.iter().find(|(name, _)| *name == function) else {
            return Ok(None);
        };
        if positional.len() > parameters.iter().filter(|name| **name != "exclude").count() {
            bail!("{function} was given too many arguments; SLS names are joined by commas");
        }
        keywords.extend(parameters.iter().copied().zip(positional));
        keywords.retain(|key, _| !IGNORED.contains(&&*key.to_string()));
        let is_optional =
            |name: &str| name == "exclude" || matches!(function, "state.apply" | "state.test");
        if let Some(missing) =
            parameters.iter().find(|name| !is_optional(name) && !keywords.contains(name))
        {
            bail!("{function} needs the argument '{missing}'");
        }
        if function == "state.single" {
            let single = keywords.remove("fun").map(|name| (name.to_string(), keywords));
            return Ok(Some(Job::Run(Selection { single, ..Selection::default() })));
        }
        if let Some(unknown) = keywords.keys().find(|key| !parameters.contains(&&*key.to_string()))
        {
            bail!("{function} does not support the argument '{unknown}'");
        }
        let names = listed(keywords.remove("mods")).iter().map(Value::to_string).collect();
        Ok(Some(match function.trim_start_matches("state.") {
            "show_top" => Job::Show(names, Stage::Top),
            "show_highstate" | "show_sls" => Job::Show(names, Stage::High),
            "show_lowstate" | "show_low_sls" => Job::Show(names, Stage::Low),
            "show_states" => Job::Names,
            _ => {
                let (excluded, id) = (
                    listed(keywords.remove("exclude")),
                    keywords.remove("id_").map(|id| id.to_string()),
                );
                Job::Run(Selection { names, excluded, id, single: None })
            }
        }))
    }
}

pub fn sls_names(session: &Session) -> Result<Value> {
    let chunks = session.show(&[], Stage::Low)?;
    let names: Map = chunks
        .one_or_many()
        .iter()
        .filter_map(|chunk| Some((chunk.get("__sls__")?.clone(), true)))
        .collect();
    Ok(names.keys().cloned().collect())
}
