//! The parts of grains, pillar and opts that a template has not asked for yet.
//!
//! A render depends on all that it fetches. So of pillar it first fetches only the keys, and then
//! each value that the template touches.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use foldhash::fast::FixedState;
use hostctl_sdk::value::outline;
use hostctl_sdk::{Host, Table, Value};

use super::convert::Copies;
use super::deferred::Deferred;
use super::dict::{Entries, TextKey};
use super::{Custom, Dict, Key, Obj};

/// How many parts of one top-level key are fetched before all of it is. Each fetch is a call to the
/// host, and a step in finding the result again.
const SMALL_FETCHES: usize = 16;

/// One place in one of the host's tables.
pub struct Remote {
    host: &'static dyn Host,
    table: Table,
    /// The map that holds this place, and its key there. A whole table has neither.
    parent: Option<(Rc<Remote>, Rc<str>)>,
    whole: OnceCell<Value>,
    /// For a top-level key, how many more parts of it may be fetched.
    fetches_left: Cell<usize>,
}

impl Remote {
    fn child(self: &Rc<Remote>, key: Rc<str>) -> Rc<Remote> {
        Rc::new(Remote {
            parent: Some((self.clone(), key)),
            whole: OnceCell::new(),
            fetches_left: SMALL_FETCHES.into(),
            ..**self
        })
    }

    fn path(&self) -> Vec<&str> {
        let Some((parent, key)) = &self.parent else { return Vec::with_capacity(4) };
        let mut path = parent.path();
        path.push(key);
        path
    }

    /// The top-level key that this place is under, or is.
    fn top(&self) -> Option<&Remote> {
        Some(self.parent.as_ref()?.0.top().unwrap_or(self))
    }

    /// The value, if it has been fetched, alone or as a part of a map.
    fn known(&self) -> Option<&Value> {
        self.whole.get().or_else(|| {
            let (parent, key) = self.parent.as_ref()?;
            parent.known()?.get(key)
        })
    }

    fn look_up(&self) -> Option<Value> {
        self.host.lookup(self.table, &self.path())
    }

    /// Counts one fetch, and once there have been too many, fetches the whole top-level key.
    fn count_fetch(&self) {
        let Some(top) = self.top().filter(|_| self.known().is_none()) else { return };
        match top.fetches_left.get().checked_sub(1) {
            Some(left) => top.fetches_left.set(left),
            None => _ = top.whole.get_or_init(|| top.look_up().unwrap_or_default()),
        }
    }

    fn fetch(&self) -> &Value {
        self.count_fetch();
        self.known()
            .unwrap_or_else(|| self.whole.get_or_init(|| self.look_up().unwrap_or_default()))
    }

    /// Fetches the map that holds this place, which is quicker than fetching each of its values.
    pub fn fetch_with_siblings(&self) {
        if let (Some((parent, _)), None) = (&self.parent, self.known()) {
            parent.fetch();
        }
    }

    /// A new object with this place's value.
    pub fn object(&self) -> Obj {
        self.convert(self.fetch().clone())
    }

    fn convert(&self, value: Value) -> Obj {
        Obj::from_value(value, self.table == Table::Pillar)
    }

    /// The object that an outline of this place stands for.
    fn outlined(self: Rc<Remote>, outline: Value) -> Obj {
        match outline {
            Value::List(mut only) => self.convert(only.pop().unwrap_or_default()),
            Value::Int(length) => {
                let length = length as usize;
                if let Some(top) = self.top() {
                    top.fetches_left.update(|left| left + length / 4);
                }
                Dict::with_unlisted(Unlisted::new(self, Some(length)), true).into()
            }
            Value::Map(keys) => {
                let entries = keys.into_iter().map(|(key, inner)| {
                    let key: Rc<str> = key.as_str().expect("an outline lists only strings").into();
                    (Key::text(key.clone()), self.child(key).outlined(inner))
                });
                Dict::with_deferred(entries.collect(), true).into()
            }
            _ => Deferred::of_pillar(self),
        }
    }
}

/// The entries of one of the host's maps, whose keys are not known. No entry is ever added, replaced
/// or removed here, so several dicts can share them.
pub struct Unlisted {
    place: Rc<Remote>,
    /// A whole table has none.
    pub length: Option<usize>,
    fetched: RefCell<Entries>,
    /// Keys that the host lacks. `config.get` asks each table for the same ones again and again.
    absent: RefCell<HashSet<Rc<str>, FixedState>>,
    is_complete: Cell<bool>,
}

impl Custom for Unlisted {
    fn type_name(&self) -> &'static str {
        "dict"
    }
}

impl Unlisted {
    fn new(place: Rc<Remote>, length: Option<usize>) -> Rc<Unlisted> {
        let (fetched, absent, is_complete) = Default::default();
        Rc::new(Unlisted { place, length, fetched, absent, is_complete })
    }

    pub fn of_table(table: Table, host: &'static dyn Host) -> Rc<Unlisted> {
        let (parent, whole, fetches_left) = Default::default();
        Unlisted::new(Rc::new(Remote { host, table, parent, whole, fetches_left }), None)
    }

    /// Whether this is a map in the pillar that costs much to fetch whole.
    pub fn is_large(&self) -> bool {
        self.length.is_some_and(|length| length > outline::MAX_LISTED)
    }

    pub fn forget_absent(&self) {
        self.absent.borrow_mut().clear();
    }

    pub fn get(&self, name: &str) -> Option<Obj> {
        let earlier = self.fetched.borrow().get(&TextKey(name)).cloned();
        if earlier.is_some() || self.is_complete.get() || self.absent.borrow().contains(name) {
            return earlier;
        }
        self.place.count_fetch();
        let key: Rc<str> = name.into();
        let place = self.place.child(key.clone());
        let found = match self.place.known() {
            Some(map) => map.get(name).map(|value| place.convert(value.clone())),
            None if place.table == Table::Pillar => {
                place.host.pillar_outline(&place.path()).map(|outline| place.outlined(outline))
            }
            None => place.look_up().map(|value| place.convert(value)),
        };
        match &found {
            Some(found) => _ = self.fetched.borrow_mut().insert(Key::text(key), found.clone()),
            None => _ = self.absent.borrow_mut().insert(key),
        }
        found
    }

    pub fn all(&self) -> Entries {
        if !self.is_complete.replace(true) {
            // The values fetched earlier may have been changed, and the template may hold them.
            let earlier = self.fetched.take();
            // Only those have any use for a second copy of the data.
            let has_parts = !earlier.is_empty() && self.place.table == Table::Pillar;
            let whole = if has_parts || self.place.known().is_some() {
                self.place.fetch().clone()
            } else {
                self.place.look_up().unwrap_or_default()
            };
            if let Obj::Dict(whole) = self.place.convert(whole) {
                let mut all = std::mem::take(&mut *whole.entries_mut());
                all.extend(earlier);
                self.fetched.replace(all);
            }
        }
        self.fetched.borrow().clone()
    }

    pub(super) fn deep_copy(self: &Rc<Unlisted>, copies: &mut Copies) -> Rc<Unlisted> {
        let identity = Rc::as_ptr(self).addr();
        if let Some(Obj::Custom(copy)) = copies.get(&identity) {
            let copy: Rc<dyn std::any::Any> = copy.clone();
            return copy.downcast().expect("an address has one object");
        }
        let copy = Unlisted::new(self.place.clone(), self.length);
        copies.insert(identity, Obj::Custom(copy.clone()));
        let mut fetched = self.fetched.borrow().clone();
        fetched.values_mut().for_each(|value| *value = value.copy_with(copies));
        copy.fetched.replace(fetched);
        copy.is_complete.set(self.is_complete.get());
        copy
    }
}
