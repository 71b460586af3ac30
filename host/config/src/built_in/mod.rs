//! For a built-in external pillar, Salt's own settings are the grant. Each is split here into what
//! the host keeps, credentials included, and what the plugin is told.

mod command;
mod directories;
mod servers;
mod sql;

use hostctl_value::{Map, Value};
use serde::de::DeserializeOwned;

use crate::Grants;

/// What the plugin is told, and what the host keeps. The error never quotes
/// a setting, which may be secret.
type Split = Result<(Value, Grants), String>;

/// What does the work of an entry of `ext_pillar`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    /// An external pillar plugin.
    Plugin,
    /// The compiler, on pillar trees from git.
    GitTrees,
    /// The renderer of the same name, on all the pillar so far.
    Renderer,
}

/// What a source declares that it needs from the host.
pub struct Declaration {
    /// Splits the entry's config, given all the settings.
    pub split: fn(&Value, &Map) -> Split,
    pub kind: SourceKind,
    /// Whether all that it gives is secret, unless its entry says otherwise.
    pub is_masked: bool,
    /// Whether it is an error for none of its directories to exist.
    pub needs_directory: bool,
}

/// The declaration of a third party's plugin, which gets its config as it is.
const PLUGIN: Declaration = Declaration {
    split: |config, _| Ok((config.clone(), Grants::default())),
    kind: SourceKind::Plugin,
    is_masked: false,
    needs_directory: true,
};

const fn splitting(split: fn(&Value, &Map) -> Split) -> Declaration {
    Declaration { split, ..PLUGIN }
}

const SOURCES: &[(&str, Declaration)] = &[
    ("cmd_json", splitting(|config, _| command::split(config, "json"))),
    ("cmd_yaml", splitting(|config, _| command::split(config, "yaml"))),
    ("consul", splitting(servers::consul)),
    ("file_tree", splitting(directories::file_tree)),
    ("git", Declaration { kind: SourceKind::GitTrees, ..PLUGIN }),
    ("gpg", Declaration { kind: SourceKind::Renderer, ..PLUGIN }),
    ("http_json", splitting(|config, settings| servers::http(config, settings, true))),
    ("http_yaml", splitting(|config, settings| servers::http(config, settings, false))),
    ("mysql", splitting(|config, settings| sql::split("mysql", config, settings))),
    ("netbox", splitting(servers::netbox)),
    ("postgres", splitting(|config, settings| sql::split("postgres", config, settings))),
    ("reclass", splitting(directories::reclass)),
    ("saltclass", splitting(|config, _| Ok(directories::saltclass(config)))),
    ("sqlite3", splitting(|config, settings| sql::split("sqlite3", config, settings))),
    (
        "stack",
        Declaration {
            needs_directory: false,
            ..splitting(|config, settings| Ok(directories::stack(config, settings)))
        },
    ),
    ("varstack", splitting(|config, _| directories::varstack(config))),
    ("vault", Declaration { is_masked: true, ..splitting(servers::vault) }),
];

/// The built-in renderers that use the site's OpenPGP keys with no grant from the operator.
pub const DECRYPTING_RENDERERS: [&str; 1] = ["gpg"];

/// What the source of this name declares.
pub fn declaration(name: &str) -> &'static Declaration {
    SOURCES.iter().find(|(known, _)| *known == name).map_or(&PLUGIN, |(_, declared)| declared)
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
