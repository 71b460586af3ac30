//! For a built-in external pillar, Salt's own settings are the grant. Each is split here into what
//! the host keeps, credentials included, and what the plugin is told.

mod command;
mod directories;
mod servers;
mod sql;

use hostctl_value::{Map, Value};
use serde::de::DeserializeOwned;

use crate::Grants;

/// The error never quotes a setting, which may be secret.
type Split = Result<(Value, Grants), String>;

pub fn split(name: &str, config: &Value, settings: &Map) -> Split {
    match name {
        "cmd_json" => command::split(config, "json"),
        "cmd_yaml" => command::split(config, "yaml"),
        "consul" => servers::consul(config, settings),
        "file_tree" => directories::file_tree(config, settings),
        "http_json" | "http_yaml" => servers::http(config, settings, name == "http_json"),
        "mysql" | "postgres" | "sqlite3" => sql::split(name, config, settings),
        "netbox" => servers::netbox(config, settings),
        "reclass" => directories::reclass(config, settings),
        "saltclass" => Ok(directories::saltclass(config)),
        "stack" => Ok(directories::stack(config, settings)),
        "vault" => servers::vault(config, settings),
        _ => Ok((config.clone(), Grants::default())),
    }
}

/// Salt passes a map as keywords, and a list or a single value by position.
fn arguments(config: &Value, parameters: &[&str]) -> Result<Map, String> {
    match config {
        Value::Map(named) => Ok(named.clone()),
        listed if listed.one_or_many().len() > parameters.len() => Err("it must be a map".into()),
        listed => Ok(parameters.iter().copied().zip(listed.one_or_many().to_vec()).collect()),
    }
}

fn take<T: DeserializeOwned>(arguments: &mut Map, key: &str) -> Result<Option<T>, String> {
    arguments.remove(key).unwrap_or_default().parse().map_err(|error| format!("{key}: {error}"))
}

fn require<T: DeserializeOwned>(arguments: &mut Map, key: &str) -> Result<T, String> {
    take(arguments, key)?.ok_or_else(|| format!("{key} is missing"))
}

fn section(settings: &Map, key: &str) -> Map {
    settings.get(key).and_then(Value::as_map).cloned().unwrap_or_default()
}
