use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::quality::FixedState;
use indexmap::{Equivalent, IndexMap, map};

use crate::Value;

/// A map in insertion order. Two maps are equal whatever their order.
///
/// Most keys are strings, so the short method names take one; those ending in `_key` take any
/// value. A clone shares the entries until either map is changed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Map(Arc<Entries>);

type Entries = IndexMap<Value, Value, RandomState>;

struct TextKey<'a>(&'a str);

impl Hash for TextKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Equivalent<Value> for TextKey<'_> {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self.0)
    }
}

/// The entries' hashes are added up, since their order does not count.
impl Hash for Map {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let hashes = self.iter().map(|entry| FixedState::default().hash_one(entry));
        state.write_u64(hashes.fold(0, u64::wrapping_add));
    }
}

impl Map {
    pub fn new() -> Map {
        Map::default()
    }

    pub fn with_capacity(entries: usize) -> Map {
        Map(Arc::new(IndexMap::with_capacity_and_hasher(entries, RandomState::default())))
    }

    fn own(&mut self) -> &mut Entries {
        Arc::make_mut(&mut self.0)
    }

    /// Whether one of the two maps is a clone of the other, and neither has changed since.
    pub fn shares_entries_with(&self, other: &Map) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, key: &str) -> bool {
        self.0.contains_key(&TextKey(key))
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(&TextKey(key))
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.own().get_mut(&TextKey(key))
    }

    /// The value under `key`, if it is a string.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// Whether the value under `key` is there and true, as Python sees it.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(Value::is_truthy)
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let index = self.0.get_index_of(&TextKey(key))?;
        self.own().shift_remove_index(index).map(|(_, value)| value)
    }

    pub fn get_key(&self, key: &Value) -> Option<&Value> {
        self.0.get(key)
    }

    pub fn get_key_mut(&mut self, key: &Value) -> Option<&mut Value> {
        self.own().get_mut(key)
    }

    pub fn remove_key(&mut self, key: &Value) -> Option<Value> {
        self.own().shift_remove(key)
    }

    /// Sets a value and returns the one it replaces. An existing key keeps its place.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.own().insert(key.into(), value.into())
    }

    /// The value under `key`, which is first set to `default` if it is missing.
    pub fn or_insert(&mut self, key: impl Into<Value>, default: impl Into<Value>) -> &mut Value {
        self.own().entry(key.into()).or_insert_with(|| default.into())
    }

    pub fn retain(&mut self, keep: impl FnMut(&Value, &mut Value) -> bool) {
        self.own().retain(keep);
    }

    pub fn first(&self) -> Option<(&Value, &Value)> {
        self.0.first()
    }

    pub fn iter(&self) -> map::Iter<'_, Value, Value> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> map::IterMut<'_, Value, Value> {
        self.own().iter_mut()
    }

    pub fn keys(&self) -> map::Keys<'_, Value, Value> {
        self.0.keys()
    }

    pub fn values(&self) -> map::Values<'_, Value, Value> {
        self.0.values()
    }
}

impl<K: Into<Value>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        self.own().extend(entries.into_iter().map(|(key, value)| (key.into(), value.into())));
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Map {
        let mut map = Map::new();
        map.extend(entries);
        map
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = map::IntoIter<Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        Arc::unwrap_or_clone(self.0).into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = map::Iter<'a, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// Builds a [`Map`]: `map! { "name" => "web", "port" => 80 }`.
#[macro_export]
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        <$crate::Map as FromIterator<($crate::Value, $crate::Value)>>::from_iter([
            $(($crate::Value::from($key), $crate::Value::from($value))),*
        ])
    };
}
