//! Salt's strategies for laying one map over another.

use hostctl_value::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Maps merge at every depth; anything else is replaced.
    Recurse,
    /// As `Recurse`, but a list gains the items that it lacks.
    RecurseJoiningLists,
    /// Each top-level key is replaced whole.
    Overwrite,
    /// The keys of the lower map only; where both have one, its value is the pair.
    Pair,
}

impl Strategy {
    /// By its name in `pillar_source_merging_strategy`.
    pub fn named(name: &str, joins_lists: bool) -> Option<Strategy> {
        match name {
            "smart" | "recurse" if joins_lists => Some(Strategy::RecurseJoiningLists),
            "smart" | "recurse" | "none" => Some(Strategy::Recurse),
            "overwrite" => Some(Strategy::Overwrite),
            "list" => Some(Strategy::Pair),
            _ => None,
        }
    }
}

pub fn merge(lower: &mut Map, upper: Map, strategy: Strategy) {
    for (key, new) in upper {
        let Some(old) = lower.get_key_mut(&key) else {
            if strategy != Strategy::Pair {
                lower.insert(key, new);
            }
            continue;
        };
        match (strategy, old, new) {
            (Strategy::Pair, old, new) => *old = Value::List(vec![std::mem::take(old), new]),
            (Strategy::Overwrite, old, new) => *old = new,
            (_, Value::Map(old), Value::Map(new)) => merge(old, new, strategy),
            (Strategy::RecurseJoiningLists, Value::List(old), Value::List(mut new)) => {
                let present: std::collections::HashSet<&Value> = old.iter().collect();
                new.retain(|item| !present.contains(item));
                old.append(&mut new);
            }
            (_, old, new) => *old = new,
        }
    }
}
