use std::cell::{Cell, Ref, RefCell, RefMut};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use foldhash::fast::FixedState;
use hostctl_sdk::{Host, Table};
use indexmap::{Equivalent, IndexMap};

use super::convert::Copies;
use super::deferred::Deferred;
use super::remote::Unlisted;
use super::{Key, Obj};
use crate::error::Result;

pub type Entries = IndexMap<Key, Obj, FixedState>;

#[derive(Default)]
pub struct Dict {
    entries: RefCell<Entries>,
    /// Python's `OrderedDict`, as pillar's maps are. It prints differently, and `yaml` does not
    /// sort it.
    pub ordered: bool,
    /// Whether any of the entries may be [`Deferred`].
    has_deferred: Cell<bool>,
    /// Further entries, which are still with the host. They come after the others, and lose to them.
    unlisted: RefCell<Option<Rc<Unlisted>>>,
}

/// How a merge joins two lists, if it does.
pub type Join = Option<fn(&Obj, &Obj) -> Result<Obj>>;

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Keys,
    Values,
    Items,
}

impl View {
    pub fn of(self, key: &Key, value: &Obj) -> Obj {
        match self {
            View::Keys => key.obj().clone(),
            View::Values => value.clone(),
            View::Items => Obj::tuple([key.obj().clone(), value.clone()]),
        }
    }
}

pub struct TextKey<'a>(pub &'a str);

impl Hash for TextKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Equivalent<Key> for TextKey<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        key.obj().as_str() == Some(self.0)
    }
}

impl Dict {
    pub fn new(ordered: bool) -> Rc<Dict> {
        Dict::with_entries(Entries::default(), ordered)
    }

    pub fn with_entries(entries: Entries, ordered: bool) -> Rc<Dict> {
        Rc::new(Dict { entries: RefCell::new(entries), ordered, ..Dict::default() })
    }

    pub(super) fn with_deferred(entries: Entries, ordered: bool) -> Rc<Dict> {
        let dict = Dict::with_entries(entries, ordered);
        dict.has_deferred.set(true);
        dict
    }

    pub(super) fn with_unlisted(unlisted: Rc<Unlisted>, ordered: bool) -> Rc<Dict> {
        Rc::new(Dict { unlisted: Some(unlisted).into(), ordered, ..Dict::default() })
    }

    pub fn from_pairs(pairs: impl IntoIterator<Item = (Obj, Obj)>) -> Result<Rc<Dict>> {
        let entries = pairs.into_iter().map(|(key, value)| Ok((Key::new(key)?, value)));
        Ok(Dict::with_entries(entries.collect::<Result<_>>()?, false))
    }

    pub fn from_names<N: Into<Rc<str>>>(pairs: impl IntoIterator<Item = (N, Obj)>) -> Rc<Dict> {
        Dict::with_entries(
            pairs.into_iter().map(|(name, value)| (Key::text(name.into()), value)).collect(),
            false,
        )
    }

    pub fn on_demand(table: Table, host: &'static dyn Host) -> Rc<Dict> {
        Dict::with_unlisted(Unlisted::of_table(table, host), false)
    }

    /// Forgets what was fetched of one of the host's tables, which has changed.
    pub fn fetch_again(&self, table: Table, host: &'static dyn Host) {
        self.entries.borrow_mut().clear();
        self.unlisted.replace(Some(Unlisted::of_table(table, host)));
    }

    /// Asks the host again for the keys that it lacked, which another plugin may have set since.
    pub fn forget_absent(&self) {
        self.unlisted.borrow().iter().for_each(|unlisted| unlisted.forget_absent());
    }

    /// The value under a name as it is stored, which may be deferred.
    pub fn stored_text(&self, name: &str) -> Option<Obj> {
        let own = self.entries.borrow().get(&TextKey(name)).cloned();
        own.or_else(|| self.unlisted.borrow().as_ref()?.get(name))
    }

    fn stored(&self, key: &Obj) -> Result<Option<Obj>> {
        match key.as_str() {
            Some(name) => Ok(self.stored_text(name)),
            None => Ok(self.listed().borrow().get(&Key::new(key.clone())?).cloned()),
        }
    }

    pub fn get_text(&self, name: &str) -> Option<Obj> {
        self.stored_text(name).map(Obj::resolved)
    }

    pub fn get(&self, key: &Obj) -> Result<Option<Obj>> {
        Ok(self.stored(key)?.map(Obj::resolved))
    }

    pub fn contains(&self, key: &Obj) -> Result<bool> {
        Ok(self.stored(key)?.is_some())
    }

    pub fn insert(&self, key: Obj, value: Obj) -> Result<()> {
        let key = Key::new(key)?;
        self.has_deferred.update(|has| has || value.downcast::<Deferred>().is_some());
        self.listed().borrow_mut().insert(key, value);
        Ok(())
    }

    pub fn len(&self) -> usize {
        let unlisted = self.unlisted_length().filter(|_| self.entries.borrow().is_empty());
        unlisted.unwrap_or_else(|| self.listed().borrow().len())
    }

    pub fn is_empty(&self) -> bool {
        self.entries.borrow().is_empty() && self.len() == 0
    }

    fn unlisted_length(&self) -> Option<usize> {
        self.unlisted.borrow().as_ref()?.length
    }

    pub fn key_at(&self, index: usize) -> Option<Obj> {
        self.listed().borrow().get_index(index).map(|(key, _)| key.obj().clone())
    }

    pub fn keys(&self) -> Vec<Obj> {
        self.listed().borrow().keys().map(|key| key.obj().clone()).collect()
    }

    pub fn pairs(&self) -> Vec<(Obj, Obj)> {
        self.entries().iter().map(|(key, value)| (key.obj().clone(), value.clone())).collect()
    }

    pub fn copy(&self) -> Rc<Dict> {
        // Grains can change during a render, and a copy must not change with them.
        let entries = if self.unlisted_length().is_some() { &self.entries } else { self.listed() };
        Rc::new(Dict {
            entries: entries.clone(),
            ordered: self.ordered,
            has_deferred: self.has_deferred.clone(),
            unlisted: self.unlisted.clone(),
        })
    }

    /// Makes a deep copy of a shallow one.
    pub(super) fn deepen(&self, copies: &mut Copies) {
        for value in self.entries.borrow_mut().values_mut() {
            *value = value.copy_with(copies);
        }
        self.unlisted.replace(self.unlisted.take().map(|unlisted| unlisted.deep_copy(copies)));
    }

    pub fn entries(&self) -> Ref<'_, Entries> {
        self.resolved().borrow()
    }

    pub fn entries_mut(&self) -> RefMut<'_, Entries> {
        self.resolved().borrow_mut()
    }

    /// The entries, with every key among them.
    fn listed(&self) -> &RefCell<Entries> {
        if let Some(unlisted) = self.unlisted.take() {
            let (all, mut entries) = (unlisted.all(), self.entries.borrow_mut());
            if entries.is_empty() {
                *entries = all;
            } else {
                all.into_iter().for_each(|(key, value)| _ = entries.entry(key).or_insert(value));
            }
        }
        &self.entries
    }

    /// The entries, with every key and no deferred value.
    fn resolved(&self) -> &RefCell<Entries> {
        let entries = self.listed();
        if self.has_deferred.take() {
            for value in entries.borrow_mut().values_mut() {
                if let Some(deferred) = value.downcast::<Deferred>() {
                    deferred.prepare();
                    *value = std::mem::take(value).resolved();
                }
            }
        }
        entries
    }

    /// Takes in `source`, at every depth where both have a dict. It reads no value that it only moves.
    pub fn update(&self, source: &Dict, join: Join) -> Result<()> {
        let (listed, unlisted) =
            (source.entries.borrow().clone(), source.unlisted.borrow().clone());
        for (key, new) in &listed {
            self.update_entry(key.obj(), new, join)?;
        }
        let Some(unlisted) = unlisted else { return Ok(()) };
        if self.adopt(&unlisted, &listed, join).is_none() {
            for (key, new) in unlisted.all().iter().filter(|(key, _)| !listed.contains_key(*key)) {
                self.update_entry(key.obj(), new, join)?;
            }
        }
        Ok(())
    }

    fn update_entry(&self, key: &Obj, new: &Obj, join: Join) -> Result<()> {
        let is_list =
            |value: &Obj| Some(value.clone().resolved()).filter(|it| matches!(it, Obj::List(_)));
        let merged = match (self.stored(key)?, new, join) {
            (Some(Obj::Dict(old)), Obj::Dict(new), _) => return old.update(new, join),
            (Some(old), _, Some(join)) => {
                is_list(&old).and_then(|old| Some(join(&old, &is_list(new)?))).transpose()?
            }
            _ => None,
        };
        self.insert(key.clone(), merged.unwrap_or_else(|| new.clone()))
    }

    /// Takes in a large map, but for the keys in `skipped`, without fetching it. That can be done if
    /// it only adds and replaces values: the order of deeper merges would matter, and is not known.
    fn adopt(&self, unlisted: &Rc<Unlisted>, skipped: &Entries, join: Join) -> Option<()> {
        if !unlisted.is_large() || self.unlisted.borrow().is_some() {
            return None;
        }
        let mut entries = self.entries.borrow().clone();
        for (key, old) in entries.iter_mut().filter(|(key, _)| !skipped.contains_key(*key)) {
            match (&*old, unlisted.get(key.obj().as_str()?)) {
                (Obj::Dict(_), Some(Obj::Dict(_))) => return None,
                (_, Some(Obj::List(_))) if join.is_some() => return None,
                (_, Some(new)) => *old = new,
                (_, None) => {}
            }
        }
        self.entries.replace(entries);
        self.unlisted.replace(Some(unlisted.clone()));
        Some(())
    }
}
