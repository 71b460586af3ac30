//! Data whose lists and maps can be in two places at once.
//!
//! Salt merges each class twice without copying it: into `__pillar__` as it loads, and into the
//! result. The first merge changes lists that the second then reads, so items can appear twice.
//! Real pillars hold that outcome, and this reproduces it.

use std::cell::RefCell;
use std::rc::Rc;

use hostctl_sdk::{Map, Value};

#[derive(Clone)]
pub enum Shared {
    Scalar(Value),
    List(Rc<RefCell<Vec<Shared>>>),
    Map(Rc<RefCell<Vec<(Value, Shared)>>>),
}

impl From<Value> for Shared {
    fn from(value: Value) -> Shared {
        match value {
            Value::List(items) => {
                Shared::List(Rc::new(RefCell::new(items.into_iter().map(Shared::from).collect())))
            }
            Value::Map(map) => {
                let entries = map.into_iter().map(|(key, value)| (key, value.into()));
                Shared::Map(Rc::new(RefCell::new(entries.collect())))
            }
            scalar => Shared::Scalar(scalar),
        }
    }
}

impl Shared {
    pub fn to_value(&self) -> Value {
        match self {
            Shared::Scalar(value) => value.clone(),
            Shared::List(items) => items.borrow().iter().map(Shared::to_value).collect(),
            Shared::Map(entries) => {
                let entries = entries.borrow();
                let entries = entries.iter().map(|(key, value)| (key.clone(), value.to_value()));
                entries.collect::<Map>().into()
            }
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Shared::Scalar(value) = self { value.as_str() } else { None }
    }

    pub fn get(&self, wanted: &Value) -> Option<Shared> {
        let Shared::Map(entries) = self else { return None };
        entries.borrow().iter().find(|(key, _)| key == wanted).map(|(_, value)| value.clone())
    }

    /// Maps merge and lists join, unless the later list starts with `^`.
    pub fn absorb(&self, later: &Shared) {
        let (Shared::Map(own), Shared::Map(later)) = (self, later) else { return };
        let later = later.borrow().clone();
        for (key, new) in later {
            match (self.get(&key), &new) {
                (None, _) => own.borrow_mut().push((key, new)),
                (Some(old @ Shared::Map(_)), Shared::Map(_)) => old.absorb(&new),
                (Some(Shared::List(old)), Shared::List(items)) if !take_marker(items) => {
                    let items = items.borrow().clone();
                    old.borrow_mut().extend(items);
                }
                _ => {
                    let mut own = own.borrow_mut();
                    own.iter_mut().filter(|entry| entry.0 == key).for_each(|e| e.1 = new.clone());
                }
            }
        }
    }
}

fn take_marker(items: &RefCell<Vec<Shared>>) -> bool {
    let is_marked = items.borrow().first().and_then(Shared::as_str) == Some("^");
    items.borrow_mut().drain(..usize::from(is_marked));
    is_marked
}
