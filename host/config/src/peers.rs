//! Salt's `peer` and `peer_run`, which say what a minion may ask its master to run.

use hostctl_data::regex::{Flags, Regex};
use hostctl_value::Value;

use crate::{ConfigError, invalid};

/// Lets some minions call some functions. Each pattern must match the start of a name, as in Salt.
#[derive(Clone)]
pub struct PeerRule {
    askers: String,
    functions: Vec<String>,
    /// The compound target that holds all the minions to which the rule lets a job go.
    pub within: Option<String>,
}

fn matches(pattern: &str, name: &str) -> bool {
    let found = Regex::new(pattern, Flags::default()).and_then(|regex| regex.match_start(name));
    found.is_ok_and(|groups| groups.is_some())
}

impl PeerRule {
    pub fn allows(&self, asker: &str, function: &str) -> bool {
        matches(&self.askers, asker) && self.functions.iter().any(|each| matches(each, function))
    }
}

/// Reads the setting `key`. Only the rules of `peer` may name a target.
pub fn read(key: &str, setting: Option<&Value>) -> Result<Vec<PeerRule>, ConfigError> {
    let wrong = || invalid(key, "must map a pattern of ids to a list of patterns of functions");
    let pattern = |given: &Value| {
        if given.as_map().is_some() {
            return Err(invalid(key, "limits a function's arguments, which is not supported"));
        }
        let text = given.as_str().ok_or_else(wrong)?;
        Regex::new(text, Flags::default()).map(|_| text.to_owned()).map_err(|cause| {
            invalid(key, format!("has '{text}', which is not a regular expression: {cause}"))
        })
    };
    let mut rules = Vec::new();
    let Some(setting) = setting.filter(|setting| setting.is_truthy()) else { return Ok(rules) };
    for (askers, entries) in setting.as_map().ok_or_else(wrong)? {
        for entry in entries.as_list().ok_or_else(wrong)? {
            let (within, functions) = match entry.as_map().map(|map| (map.len(), map.first())) {
                None => (None, entry),
                Some((1, Some((target, functions)))) if key == "peer" => {
                    (Some(target.to_string()), functions)
                }
                Some(_) => return Err(wrong()),
            };
            let functions =
                functions.one_or_many().iter().map(pattern).collect::<Result<_, _>>()?;
            rules.push(PeerRule { askers: pattern(askers)?, functions, within });
        }
    }
    Ok(rules)
}
