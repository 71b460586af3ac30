//! Iteration. As in Python, a loop sees the changes that its body makes to a list.

use std::rc::Rc;

use super::{Obj, View};
use crate::error::{Result, fail};

#[derive(PartialEq)]
pub struct Range {
    pub start: i64,
    pub stop: i64,
    pub step: i64,
}

impl Range {
    pub fn len(&self) -> usize {
        let (span, step) = (i128::from(self.stop) - i128::from(self.start), i128::from(self.step));
        usize::try_from(((span + step - step.signum()) / step).max(0)).unwrap_or(usize::MAX)
    }

    pub fn get(&self, index: usize) -> Option<i64> {
        (index < self.len()).then(|| self.start.wrapping_add(self.step.wrapping_mul(index as i64)))
    }
}

pub struct Cursor {
    source: Obj,
    position: usize,
    /// A dict's size when the iteration began.
    size: usize,
}

impl Cursor {
    pub fn advance(&mut self) -> Result<Option<Obj>> {
        let (index, mut step) = (self.position, 1);
        let item = match &self.source {
            Obj::List(items) => items.borrow().get(index).cloned(),
            Obj::Tuple(tuple) => tuple.items.get(index).cloned(),
            Obj::Bytes(bytes) => bytes.get(index).map(|byte| Obj::Int((*byte).into())),
            Obj::Range(range) => range.get(index).map(Obj::Int),
            Obj::Generator(items) => match items.try_borrow_mut() {
                Ok(mut items) => items.next().transpose()?,
                Err(_) => fail!("a generator draws on itself"),
            },
            Obj::Str(text) | Obj::Markup(text) => {
                text.get(index..).and_then(|rest| rest.chars().next()).map(|character| {
                    step = character.len_utf8();
                    Obj::Str(Rc::from(&text[index..index + step]))
                })
            }
            Obj::View(_, dict) if dict.len() != self.size => {
                fail!("the dict changed size during the loop over it")
            }
            Obj::View(View::Keys, dict) => dict.key_at(index),
            Obj::View(view, dict) => {
                dict.entries().get_index(index).map(|(key, value)| view.of(key, value))
            }
            _ => None,
        };
        if item.is_none() {
            self.source = Obj::None;
        }
        self.position += step;
        Ok(item)
    }
}

impl Obj {
    pub fn is_iterable(&self) -> bool {
        use Obj::{Absent, BigInt, Bool, Custom, Float, Int};
        !matches!(self, Absent | Obj::None | Bool(_) | Int(_) | BigInt(_) | Float(_) | Custom(_))
    }

    pub fn cursor(&self) -> Result<Cursor> {
        let (source, size) = match self {
            Obj::Undefined(undefined) => undefined.tolerate().map(|()| (Obj::None, 0))?,
            Obj::Dict(dict) | Obj::Set(dict) => (Obj::View(View::Keys, dict.clone()), dict.len()),
            Obj::View(_, dict) => (self.clone(), dict.len()),
            _ if self.is_iterable() => (self.clone(), 0),
            _ => fail!("'{}' object is not iterable", self.type_name()),
        };
        Ok(Cursor { source, position: 0, size })
    }

    /// Everything that iterating over this gives.
    pub fn items(&self) -> Result<Vec<Obj>> {
        if let Obj::List(items) = self {
            return Ok(items.borrow().clone());
        }
        let mut cursor = self.cursor()?;
        std::iter::from_fn(|| cursor.advance().transpose()).collect()
    }

    pub fn pair(&self) -> Result<(Obj, Obj)> {
        match <[Obj; 2]>::try_from(self.items()?) {
            Ok([first, second]) => Ok((first, second)),
            Err(items) => fail!("expected a pair, got {} items", items.len()),
        }
    }
}
