//! To and from Rust's types and the SDK's values, and deep copies.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use foldhash::fast::FixedState;
use hostctl_data::traverse::Tree;
use hostctl_sdk::Value;
use hostctl_sdk::value::BigInt;
use num_traits::ToPrimitive;

use super::deferred::Deferred;
use super::{Dict, Key, Obj};
use crate::error::{Result, fail};

/// The copies that one deep copy has made so far, by the identity of their originals.
pub(super) type Copies = HashMap<usize, Obj, FixedState>;

macro_rules! wrap {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Obj {
            fn from(inner: $source) -> Obj {
                Obj::$variant(inner.into())
            }
        }
    )*};
}

wrap!(bool => Bool, i32 => Int, i64 => Int, f64 => Float);
wrap!(&str => Str, String => Str, Rc<str> => Str, Rc<Dict> => Dict);

impl From<usize> for Obj {
    fn from(number: usize) -> Obj {
        Obj::Int(number as i64)
    }
}

impl From<BigInt> for Obj {
    fn from(number: BigInt) -> Obj {
        number.to_i64().map_or_else(|| Obj::BigInt(Rc::new(number)), Obj::Int)
    }
}

impl From<Vec<Obj>> for Obj {
    fn from(items: Vec<Obj>) -> Obj {
        Obj::List(Rc::new(RefCell::new(items)))
    }
}

impl From<Value> for Obj {
    fn from(value: Value) -> Obj {
        Obj::from_value(value, false)
    }
}

impl<T: Into<Obj>> From<Option<T>> for Obj {
    fn from(value: Option<T>) -> Obj {
        value.map_or(Obj::None, Into::into)
    }
}

impl<T: Into<Obj>> FromIterator<T> for Obj {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Obj {
        items.into_iter().map(Into::into).collect::<Vec<Obj>>().into()
    }
}

impl Tree for Obj {
    fn entry(&self, key: &Value) -> Option<Obj> {
        match (self, key) {
            (Obj::Dict(dict), Value::Str(name)) => dict.get_text(name),
            (Obj::Dict(dict), _) => dict.get(&key.clone().into()).ok()?,
            _ => None,
        }
    }

    fn items(&self) -> Option<Vec<Obj>> {
        if let Obj::List(items) = self { Some(items.borrow().clone()) } else { None }
    }
}

impl Obj {
    pub fn from_value(value: Value, ordered: bool) -> Obj {
        match value {
            Value::Null => Obj::None,
            Value::Bool(flag) => flag.into(),
            Value::Int(number) => number.into(),
            Value::BigInt(number) => (*number).into(),
            Value::Float(number) => number.into(),
            Value::Str(text) => text.into(),
            Value::Bytes(bytes) => Obj::Bytes(bytes.into()),
            Value::List(items) => {
                items.into_iter().map(|item| Obj::from_value(item, ordered)).collect()
            }
            Value::Map(map) => {
                let key = |key: Value| Key::new(key.into()).expect("a value's keys are scalars");
                let entries = map
                    .into_iter()
                    .map(|(name, value)| (key(name), Obj::from_value(value, ordered)));
                Dict::with_entries(entries.collect(), ordered).into()
            }
        }
    }

    /// Plain data, with tuples as lists. Anything else is an error.
    pub fn to_value(&self) -> Result<Value> {
        self.to_value_within(&mut Vec::new())
    }

    fn to_value_within(&self, parents: &mut Vec<usize>) -> Result<Value> {
        if self.identity().is_some_and(|identity| parents.contains(&identity)) {
            fail!("a {} holds itself", self.type_name());
        }
        let depth = parents.len();
        parents.extend(self.identity());
        let value = match self {
            Obj::Absent | Obj::None => Value::Null,
            Obj::Bool(flag) => (*flag).into(),
            Obj::Int(number) => (*number).into(),
            Obj::BigInt(number) => (**number).clone().into(),
            Obj::Float(number) => (*number).into(),
            Obj::Str(text) | Obj::Markup(text) => (**text).into(),
            Obj::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
            Obj::List(_) | Obj::Tuple(_) => self
                .items()?
                .iter()
                .map(|item| item.to_value_within(parents))
                .collect::<Result<_>>()?,
            Obj::Dict(dict) => {
                let entry = |(key, value): (Obj, Obj)| match key {
                    Obj::Tuple(_) => Err(key.mismatch("a string or a number as a key")),
                    _ => Ok((key.to_value()?, value.to_value_within(parents)?)),
                };
                Value::Map(dict.pairs().into_iter().map(entry).collect::<Result<_>>()?)
            }
            _ => return Err(self.mismatch("plain data")),
        };
        parents.truncate(depth);
        Ok(value)
    }

    /// What the original shares between two places, the copy shares too.
    pub fn deep_copy(&self) -> Obj {
        self.copy_with(&mut Copies::default())
    }

    pub(super) fn copy_with(&self, copies: &mut Copies) -> Obj {
        let Some(identity) = self.identity() else { return self.clone() };
        if let Some(copy) = copies.get(&identity) {
            return copy.clone();
        }
        match self {
            Obj::List(items) => {
                let copy = Rc::new(RefCell::new(Vec::new()));
                copies.insert(identity, Obj::List(copy.clone()));
                copy.replace(items.borrow().iter().map(|item| item.copy_with(copies)).collect());
                Obj::List(copy)
            }
            Obj::Dict(dict) => {
                let copy = dict.copy();
                copies.insert(identity, copy.clone().into());
                copy.deepen(copies);
                copy.into()
            }
            Obj::Tuple(tuple) => Obj::tuple(
                tuple.items.iter().map(|item| item.copy_with(copies)).collect::<Vec<_>>(),
            ),
            Obj::Set(members) => Obj::Set(members.copy()),
            _ => {
                let Some(deferred) = self.downcast::<Deferred>() else { return self.clone() };
                let copy = deferred.deep_copy(copies);
                copies.insert(identity, copy.clone());
                copy
            }
        }
    }
}
