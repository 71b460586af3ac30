use std::cell::{Cell, Ref, RefCell, RefMut};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use foldhash::fast::FixedState;
use hostctl_sdk::{Host, Table, Value};
use indexmap::{Equivalent, IndexMap};

use super::{Key, Obj};
use crate::error::Result;

pub type Entries = IndexMap<Key, Obj, FixedState>;

#[derive(Default)]
pub struct Dict {
    entries: RefCell<Entries>,
    /// Python's `OrderedDict`, as pillar's maps are. It prints differently, and `yaml` does not
    /// sort it.
    pub ordered: bool,
    /// Set while this stands for one of the host's tables and holds only the keys asked for so far.
    unfetched: Cell<Option<(Table, &'static dyn Host)>>,
}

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

struct TextKey<'a>(&'a str);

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
        Rc::new(Dict { entries: RefCell::new(entries), ordered, unfetched: Cell::new(None) })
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
        Rc::new(Dict { unfetched: Cell::new(Some((table, host))), ..Dict::default() })
    }

    /// Forgets what was fetched of one of the host's tables, which has changed.
    pub fn fetch_again(&self, table: Table, host: &'static dyn Host) {
        self.entries.borrow_mut().clear();
        self.unfetched.set(Some((table, host)));
    }

    pub fn get_text(&self, name: &str) -> Option<Obj> {
        if let Some(found) = self.entries.borrow().get(&TextKey(name)) {
            return Some(found.clone());
        }
        let (table, host) = self.unfetched.get()?;
        let fetched = Obj::from_value(host.lookup(table, &[name])?, table == Table::Pillar);
        self.entries.borrow_mut().insert(Key::text(name.into()), fetched.clone());
        Some(fetched)
    }

    pub fn get(&self, key: &Obj) -> Result<Option<Obj>> {
        match key.as_str() {
            Some(name) => Ok(self.get_text(name)),
            None => Ok(self.entries().get(&Key::new(key.clone())?).cloned()),
        }
    }

    pub fn insert(&self, key: Obj, value: Obj) -> Result<()> {
        let key = Key::new(key)?;
        self.entries_mut().insert(key, value);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn keys(&self) -> Vec<Obj> {
        self.entries().keys().map(|key| key.obj().clone()).collect()
    }

    pub fn pairs(&self) -> Vec<(Obj, Obj)> {
        self.entries().iter().map(|(key, value)| (key.obj().clone(), value.clone())).collect()
    }

    pub fn copy(&self) -> Rc<Dict> {
        Dict::with_entries(self.entries().clone(), self.ordered)
    }

    pub fn entries(&self) -> Ref<'_, Entries> {
        self.fetch_the_rest();
        self.entries.borrow()
    }

    pub fn entries_mut(&self) -> RefMut<'_, Entries> {
        self.fetch_the_rest();
        self.entries.borrow_mut()
    }

    fn fetch_the_rest(&self) {
        let Some((table, host)) = self.unfetched.take() else { return };
        let whole = host.lookup(table, &[]).unwrap_or_else(|| Value::Map(Default::default()));
        if let Obj::Dict(whole) = Obj::from_value(whole, table == Table::Pillar) {
            // The values fetched earlier may have been changed, and the template may hold them.
            let earlier = self.entries.replace(whole.entries.take());
            self.entries.borrow_mut().extend(earlier);
        }
    }
}
