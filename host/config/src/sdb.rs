//! `sdb://PROFILE/KEY`: an address that stands for a value which is kept elsewhere.

use std::path::PathBuf;

use hostctl_data::merge::{Strategy, merge};
use hostctl_data::traverse::traverse;
use hostctl_value::{Map, Value};

use crate::{ConfigError, invalid, opts, read_map, texts};

/// A setting that has a `driver`.
pub enum Profile {
    Environment,
    Yaml {
        files: Vec<PathBuf>,
        strategy: Strategy,
    },
    /// The server of the `vault` setting, which only the compiler reaches.
    Vault,
}

/// The profile's name and the key, if the text is an address.
pub fn address(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix("sdb://")?.split_once('/').filter(|(_, key)| !key.is_empty())
}

impl Profile {
    pub(crate) fn named(settings: &Map, name: &str) -> Result<Option<Profile>, ConfigError> {
        let Some(profile) = settings.get(name).and_then(Value::as_map) else { return Ok(None) };
        let option = |key| profile.get("merge").and_then(|options| options.get(key));
        Ok(Some(match profile.text("driver") {
            None => return Ok(None),
            Some("env") => Profile::Environment,
            Some("vault") => Profile::Vault,
            Some("yaml") if profile.flag("gpg") => {
                return Err(invalid(name, "has `gpg`, which is not supported"));
            }
            Some("yaml") => {
                let strategy = option("strategy").and_then(Value::as_str).unwrap_or("smart");
                let strategy =
                    Strategy::named(strategy, option("merge_lists").is_some_and(Value::is_truthy));
                Profile::Yaml {
                    files: texts(profile, "files").into_iter().map(PathBuf::from).collect(),
                    strategy: strategy.ok_or_else(|| {
                        invalid(name, "has a merge strategy that is not supported")
                    })?,
                }
            }
            Some(_) => {
                return Err(invalid(name, "has an sdb driver other than env, yaml and vault"));
            }
        }))
    }

    /// The value of a key that is kept on this machine.
    pub fn get(&self, key: &str) -> Result<Option<Value>, ConfigError> {
        let Profile::Yaml { files, strategy } = self else {
            return Ok(std::env::var(key)
                .ok()
                .filter(|_| matches!(self, Profile::Environment))
                .map(Value::from));
        };
        let mut all = Map::new();
        for file in files {
            merge(&mut all, read_map(file)?, *strategy);
        }
        Ok(traverse(&all.into(), key, ":").cloned())
    }
}

/// Puts in the values of the addresses in the settings. Those of Vault are left for `config.get`, and
/// Vault's own credentials until they are needed.
pub(crate) fn resolve(settings: &mut Map) -> Result<(), ConfigError> {
    let mut resolved = Map::new();
    for (key, value) in
        settings.iter().filter(|(key, value)| key.as_str() != Some("vault") && has_address(value))
    {
        let (key, mut value) = (key.to_string(), value.clone());
        resolve_in(&mut value, settings)?;
        if has_address(&value) && opts::is_withheld(&key, &value) {
            return Err(invalid(
                &key,
                "has an sdb:// address that is not of an env or a yaml profile",
            ));
        }
        resolved.insert(key, value);
    }
    settings.extend(resolved);
    Ok(())
}

fn has_address(value: &Value) -> bool {
    match value {
        Value::Map(map) => map.values().any(has_address),
        Value::List(items) => items.iter().any(has_address),
        other => other.as_str().and_then(address).is_some(),
    }
}

fn resolve_in(value: &mut Value, settings: &Map) -> Result<(), ConfigError> {
    match value {
        Value::Map(map) => map.iter_mut().try_for_each(|(_, inner)| resolve_in(inner, settings))?,
        Value::List(items) => items.iter_mut().try_for_each(|item| resolve_in(item, settings))?,
        _ => {
            // A profile of another driver is an error only where a template asks for it.
            if let Some((name, key)) = value.as_str().and_then(address)
                && let Ok(Some(profile @ (Profile::Environment | Profile::Yaml { .. }))) =
                    Profile::named(settings, name)
            {
                *value = profile.get(key)?.unwrap_or_default();
            }
        }
    }
    Ok(())
}
