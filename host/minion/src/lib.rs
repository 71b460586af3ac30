//! All that a render may know about its minion.

pub mod matcher;

use std::sync::{Arc, LazyLock};

use hostctl_sdk::Table;
use hostctl_value::{Map, Value, cbor, outline};

#[derive(Clone, Default)]
pub struct Minion {
    pub grains: Arc<Grains>,
    pub pillar: Arc<Map>,
    pub opts: Arc<Map>,
}

/// Some grains take a program or a name server to find. Those are found once one is asked for.
pub struct Grains {
    known: Arc<Map>,
    /// The names that were given or set, and not detected. No custom grain replaces one.
    fixed: Vec<Value>,
    deferred: &'static [&'static str],
    all: LazyLock<Map, Box<dyn FnOnce() -> Map + Send>>,
}

impl Grains {
    /// `find` gives the grains named in `deferred`. Those in `known` go over them.
    pub fn new(
        known: Map,
        deferred: &'static [&'static str],
        find: impl FnOnce() -> Map + Send + 'static,
    ) -> Grains {
        let known = Arc::new(known);
        let upper = known.clone();
        let all = move || find().into_iter().chain(Map::clone(&upper)).collect();
        Grains { known, fixed: vec![], deferred, all: LazyLock::new(Box::new(all)) }
    }

    /// These grains without those named in `removed`, and with `facts` over them.
    pub fn overlaid(self: &Arc<Grains>, removed: &[String], facts: Map) -> Grains {
        let named = removed.iter().map(Value::from).chain(facts.keys().cloned());
        let fixed = self.fixed.iter().cloned().chain(named).collect();
        let removed = removed.to_vec();
        let without = move |grains: &Map| {
            let mut kept = grains.clone();
            removed.iter().for_each(|name| _ = kept.remove(name));
            kept
        };
        let (mut known, lower) = (without(&self.known), self.clone());
        known.extend(facts);
        Grains { fixed, ..Grains::new(known, self.deferred, move || without(lower.all())) }
    }

    /// These grains with those of the tree and of plugins, which go over the detected ones only.
    pub fn with_custom(self: &Arc<Grains>, mut custom: Map) -> Grains {
        custom.retain(|name, _| name.as_str() != Some("id") && !self.fixed.contains(name));
        Grains { fixed: self.fixed.clone(), ..self.overlaid(&[], custom) }
    }

    /// Whether all the grains were given, as in a file, and none was detected.
    pub fn are_given(&self) -> bool {
        self.deferred.is_empty()
    }

    pub fn all(&self) -> &Map {
        &self.all
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.enough_for(name).get(name)
    }

    /// A table that has every grain which a name, a path or a target can lead to.
    pub fn enough_for(&self, path: &str) -> &Map {
        let is_deferred =
            path.starts_with('*') || self.deferred.iter().any(|name| path.starts_with(name));
        if is_deferred { &self.all } else { &self.known }
    }
}

impl From<Map> for Grains {
    fn from(known: Map) -> Grains {
        Grains { fixed: known.keys().cloned().collect(), ..Grains::new(known, &[], Map::new) }
    }
}

impl Default for Grains {
    fn default() -> Grains {
        Map::new().into()
    }
}

impl Minion {
    /// The value under a path, as a guest is given it.
    pub fn encode_at(&self, table: Table, path: &[String]) -> Option<Vec<u8>> {
        let map = match table {
            Table::Grains => self.grains.enough_for(path.first().map_or("*", String::as_str)),
            Table::Pillar => &self.pillar,
            Table::Opts => &self.opts,
        };
        match path.split_first() {
            Some((first, rest)) => under(map, first, rest).map(cbor::encode),
            None if table == Table::Opts => {
                let mut opts = Map::clone(map);
                opts.extend([
                    ("grains", self.grains.all().clone()),
                    ("pillar", Map::clone(&self.pillar)),
                ]);
                Some(cbor::encode_map(&opts))
            }
            None => Some(cbor::encode_map(map)),
        }
    }

    /// The [`outline`] of the pillar under a path, as a guest is given it.
    pub fn encode_outline(&self, path: &[String]) -> Option<Vec<u8>> {
        match path.split_first() {
            Some((first, rest)) => under(&self.pillar, first, rest).map(outline::encode),
            None => Some(outline::encode_map(&self.pillar)),
        }
    }
}

fn under<'a>(map: &'a Map, first: &str, rest: &[String]) -> Option<&'a Value> {
    rest.iter().try_fold(map.get(first)?, |value, key| value.get(key))
}

/// What a server compiles for a minion that renders its own states.
#[derive(Clone, Default)]
pub struct MinionData {
    pub pillar: Map,
    /// The minion's grains, with the trusted facts over them.
    pub grains: Map,
    /// What `master_tops` says, by environment.
    pub tops: Map,
}
