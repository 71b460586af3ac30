//! Salt's strategies for laying one map over another.

use std::collections::{HashMap, HashSet};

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
    Listed::default().merge(lower, upper, strategy);
}

/// Lays many maps over one. A list that each of them adds to is gone through only once.
pub struct Layers {
    merged: Map,
    strategy: Strategy,
    listed: Listed,
}

impl Layers {
    pub fn new(lowest: Map, strategy: Strategy) -> Layers {
        Layers { merged: lowest, strategy, listed: Listed::default() }
    }

    pub fn add(&mut self, upper: Map) {
        self.listed.merge(&mut self.merged, upper, self.strategy);
    }

    pub fn finish(self) -> Map {
        self.merged
    }
}

/// The items of the lists that have been joined so far, at one place in a map and below it.
#[derive(Default)]
struct Listed {
    items: HashSet<Value>,
    below: HashMap<Value, Listed>,
}

impl Listed {
    fn merge(&mut self, lower: &mut Map, upper: Map, strategy: Strategy) {
        let joins_lists = strategy == Strategy::RecurseJoiningLists;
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
                (_, Value::Map(old), Value::Map(new)) if joins_lists => {
                    self.below.entry(key).or_default().merge(old, new, strategy)
                }
                (_, Value::Map(old), Value::Map(new)) => self.merge(old, new, strategy),
                (_, Value::List(old), Value::List(new)) if joins_lists => {
                    self.below.entry(key).or_default().join(old, new)
                }
                (_, old, new) => {
                    self.below.remove(&key);
                    *old = new;
                }
            }
        }
    }

    fn join(&mut self, old: &mut Vec<Value>, mut new: Vec<Value>) {
        if self.items.is_empty() {
            self.items.extend(old.iter().cloned());
        }
        new.retain(|item| !self.items.contains(item));
        self.items.extend(new.iter().cloned());
        old.append(&mut new);
    }
}

#[cfg(test)]
mod tests {
    use hostctl_value::map;

    use super::*;

    #[test]
    fn a_joined_list_forgets_the_items_of_one_that_was_replaced() {
        let mut layers = Layers::new(Map::new(), Strategy::RecurseJoiningLists);
        let inner = |list: Value| Value::from(map! { "list" => list });
        let (one, two) = (map! { "a" => 1, "b" => 2 }, map! { "b" => 2.0, "a" => true });
        for upper in [
            inner(vec![1].into()),
            inner(vec![2].into()),
            Value::Null,
            inner(vec![one].into()),
            inner(vec![Value::from(two), 2.into(), 2.into()].into()),
            inner(vec![2, 1].into()),
        ] {
            layers.add(map! { "top" => upper });
        }
        let merged = Value::from(layers.finish()).to_string();
        assert_eq!(merged, "{'top': {'list': [{'a': 1, 'b': 2}, 2, 2, 1]}}");
    }
}
