//! Whether a target expression selects a minion.

mod compound;
mod nested;

use std::net::IpAddr;

use hostctl_data::regex::{Flags, Regex};
use hostctl_data::{glob, network};
use hostctl_value::{Map, Value};
use nested::Comparison;
pub use nested::follow;

use crate::Minion;

/// The matchers that a top file can name.
pub const KINDS: [&str; 12] = [
    "compound",
    "data",
    "glob",
    "grain",
    "grain_pcre",
    "ipcidr",
    "list",
    "nodegroup",
    "pcre",
    "pillar",
    "pillar_exact",
    "pillar_pcre",
];

/// Every way of splitting a grain or pillar target is tried, which takes polynomial time.
const MAX_NESTED_TARGET: usize = 4096;
const MAX_ANY_KEYS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum MatchError {
    /// Salt logs this, and goes on as if the target did not match.
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Refused(String),
    #[error("it needs data that is not at hand")]
    Unseen,
}

/// How much of a minion is known.
#[derive(Clone, Copy)]
pub enum Sight<'a> {
    Id,
    /// Pillar, and of grains only these.
    Unforgeable(&'a [String]),
    Grains,
    Everything,
}

#[derive(Clone, Copy)]
pub struct Matcher<'a> {
    pub id: &'a str,
    pub delimiter: &'a str,
    minion: &'a Minion,
    sight: Sight<'a>,
    /// Whether pillar is compared without patterns, whatever the target says.
    is_pillar_exact: bool,
}

impl<'a> Matcher<'a> {
    pub fn new(minion: &'a Minion) -> Matcher<'a> {
        Matcher::with_sight(minion, Sight::Everything)
    }

    pub fn with_sight(minion: &'a Minion, sight: Sight<'a>) -> Matcher<'a> {
        let id = minion.opts.text("id").unwrap_or_default();
        Matcher { id, delimiter: ":", minion, sight, is_pillar_exact: false }
    }

    pub fn matches(&self, kind: &str, target: &Value) -> Result<bool, MatchError> {
        let text = target.to_string();
        let within = |table: &Map, comparison| {
            if text.len() > MAX_NESTED_TARGET || text.matches("*:").count() > MAX_ANY_KEYS {
                return Err(MatchError::Refused(format!(
                    "it has more than {MAX_NESTED_TARGET} bytes, or `*:` more than {MAX_ANY_KEYS} times"
                )));
            }
            Ok(nested::matches(table, &text, self.delimiter, comparison))
        };
        match kind {
            _ if !self.sees(kind, &text) => Err(MatchError::Unseen),
            "compound" => compound::matches(self, compound::words(target)),
            "compound_pillar_exact" => {
                Matcher { is_pillar_exact: true, ..*self }.matches("compound", target)
            }
            "pillar" | "pillar_pcre" if self.is_pillar_exact => {
                self.matches("pillar_exact", target)
            }
            "nodegroup" => compound::matches(self, vec![format!("N@{text}")]),
            "glob" => Ok(glob::matches(&text, self.id)),
            "pcre" => starts_with_pattern(&text, self.id)
                .map_err(|error| MatchError::Refused(error.to_string())),
            "list" if target.as_list().is_some() => {
                Ok(target.one_or_many().contains(&self.id.into()))
            }
            "list" => Ok(text.split(',').any(|id| id == self.id)),
            "grain" => within(self.minion.grains.enough_for(&text), Comparison::Glob),
            "grain_pcre" => within(self.minion.grains.enough_for(&text), Comparison::Regex),
            "pillar" => within(&self.minion.pillar, Comparison::Glob),
            "pillar_pcre" => within(&self.minion.pillar, Comparison::Regex),
            "pillar_exact" => within(&self.minion.pillar, Comparison::Exact),
            "ipcidr" => self.has_address_in(&text),
            "data" => Err(MatchError::Refused(
                "the 'data' matcher reads Salt's local data store, which is not supported".into(),
            )),
            _ => {
                let hint = hostctl_data::suggestion(kind, KINDS)
                    .map(|hint| format!("; {hint}"))
                    .unwrap_or_default();
                Err(MatchError::Refused(format!("the matcher '{kind}' is not supported{hint}")))
            }
        }
    }

    fn sees(&self, kind: &str, target: &str) -> bool {
        let grain = match kind {
            "grain" | "grain_pcre" => target.split(self.delimiter).next().unwrap_or(target),
            "ipcidr" => "ipv4",
            _ => {
                return !kind.starts_with("pillar")
                    || !matches!(self.sight, Sight::Id | Sight::Grains);
            }
        };
        match self.sight {
            Sight::Id => false,
            Sight::Unforgeable(trusted) => trusted.iter().any(|name| name == grain),
            Sight::Grains | Sight::Everything => true,
        }
    }

    fn has_address_in(&self, target: &str) -> Result<bool, MatchError> {
        let network = network::network(target)
            .ok_or_else(|| MatchError::Malformed("it is not an address or a network".into()))?;
        let own = ["ipv4", "ipv6"]
            .into_iter()
            .filter_map(|grain| self.minion.grains.get(grain))
            .flat_map(Value::one_or_many);
        Ok(own
            .filter_map(|address| address.as_str()?.parse::<IpAddr>().ok())
            .any(|address| network.contains(&address)))
    }
}

/// The ids that a target lists, if it selects just the minions that have one of them.
pub fn listed_ids<'a>(kind: &str, target: &'a str) -> Option<Vec<&'a str>> {
    let is_one_word = !target.is_empty() && !target.contains(char::is_whitespace);
    match (kind, target.strip_prefix("L@")) {
        ("list", _) => Some(target.split(',').collect()),
        ("glob", _) if !glob::is_pattern(target) => Some(vec![target]),
        ("compound", Some(ids)) if is_one_word && !ids.is_empty() => listed_ids("list", ids),
        ("compound", None) if is_one_word && compound::is_glob(target) => {
            listed_ids("glob", target)
        }
        _ => None,
    }
}

fn starts_with_pattern(pattern: &str, text: &str) -> Result<bool, hostctl_data::regex::RegexError> {
    Ok(Regex::new(pattern, Flags::default())?.match_start(text)?.is_some())
}
