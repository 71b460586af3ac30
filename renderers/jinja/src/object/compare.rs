//! Equality, order, membership and hashing.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::{Obj, View};
use crate::error::{Result, error, fail};
use crate::python::number::Number;

/// A value that can be a dict's key.
#[derive(Clone)]
pub struct Key(Obj);

impl Key {
    pub fn new(value: Obj) -> Result<Key> {
        match &value {
            Obj::Undefined(undefined) => undefined.tolerate()?,
            Obj::Tuple(tuple) => {
                tuple.items.iter().try_for_each(|item| Key::new(item.clone()).map(drop))?
            }
            _ if !value.is_hashable() => {
                fail!("a {} cannot be a key or a member of a set", value.type_name())
            }
            _ => {}
        }
        Ok(Key(value))
    }

    pub fn text(name: Rc<str>) -> Key {
        Key(Obj::Str(name))
    }

    pub fn obj(&self) -> &Obj {
        &self.0
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Key) -> bool {
        self.0.equals(&other.0).unwrap_or(false)
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        hash(&self.0, state);
    }
}

pub(super) fn hash<H: Hasher>(value: &Obj, state: &mut H) {
    match value {
        Obj::Str(text) | Obj::Markup(text) => (**text).hash(state),
        Obj::Bytes(bytes) => bytes.hash(state),
        Obj::Tuple(tuple) => tuple.items.iter().for_each(|item| hash(item, state)),
        // Equal numbers of different types are equal as floats too. Adding zero merges its two
        // signs.
        _ => Number::of(value)
            .and_then(|number| number.float().ok())
            .map(|float| (float + 0.0).to_bits())
            .hash(state),
    }
}

impl Obj {
    pub fn is_hashable(&self) -> bool {
        !matches!(
            self,
            Obj::List(_) | Obj::Dict(_) | Obj::Set(_) | Obj::View(View::Keys | View::Items, _)
        )
    }

    pub fn is_set_like(&self) -> bool {
        matches!(self, Obj::Set(_) | Obj::View(View::Keys | View::Items, _))
    }

    pub fn equals(&self, other: &Obj) -> Result<bool> {
        Ok(match (self, other) {
            (Obj::Str(a) | Obj::Markup(a), Obj::Str(b) | Obj::Markup(b)) => a == b,
            (Obj::Int(a), Obj::Int(b)) => a == b,
            (Obj::Undefined(undefined), rest) | (rest, Obj::Undefined(undefined)) => {
                undefined.tolerate()?;
                rest.is_undefined() && !rest.truth()?
            }
            (Obj::None | Obj::Absent, _) => other.is_none(),
            (Obj::Bytes(a), Obj::Bytes(b)) => a == b,
            _ if self.identity().is_some() && self.identity() == other.identity() => true,
            (Obj::List(_), Obj::List(_))
            | (Obj::Tuple(_), Obj::Tuple(_))
            | (Obj::Range(_), Obj::Range(_)) => {
                self.len()? == other.len()? && first_difference(self, other)?.is_none()
            }
            (Obj::Dict(a), Obj::Dict(b)) => {
                let same_order = || a.entries().keys().eq(b.entries().keys());
                let [ours, theirs] = [a, b].map(|dict| Obj::View(View::Items, dict.clone()));
                ours.equals(&theirs)? && (!(a.ordered && b.ordered) || same_order())
            }
            _ if self.is_set_like() && other.is_set_like() => {
                self.len()? == other.len()? && self.is_subset(other)?
            }
            _ => Number::of(self)
                .zip(Number::of(other))
                .is_some_and(|(a, b)| a.compare(&b) == Some(Ordering::Equal)),
        })
    }

    pub fn is_subset(&self, other: &Obj) -> Result<bool> {
        self.items()?.iter().try_fold(true, |all, member| Ok(all && other.contains(member)?))
    }

    /// `None` where neither is less, greater or equal: a NaN, or two overlapping sets.
    pub fn compare(&self, other: &Obj) -> Result<Option<Ordering>> {
        Ok(match (self, other) {
            (Obj::Str(a) | Obj::Markup(a), Obj::Str(b) | Obj::Markup(b)) => Some(a.cmp(b)),
            (Obj::Undefined(undefined), _) | (_, Obj::Undefined(undefined)) => {
                return Err(undefined.error());
            }
            (Obj::Bytes(a), Obj::Bytes(b)) => Some(a.cmp(b)),
            (Obj::List(_), Obj::List(_)) | (Obj::Tuple(_), Obj::Tuple(_)) => {
                match first_difference(self, other)? {
                    Some((a, b)) => a.compare(&b)?,
                    None => Some(self.len()?.cmp(&other.len()?)),
                }
            }
            _ if self.is_set_like() && other.is_set_like() => (self.is_subset(other)?
                || other.is_subset(self)?)
            .then_some(self.len()?.cmp(&other.len()?)),
            _ => match Number::of(self).zip(Number::of(other)) {
                Some((a, b)) => a.compare(&b),
                None => {
                    fail!("'{}' and '{}' cannot be ordered", self.type_name(), other.type_name())
                }
            },
        })
    }

    pub fn is_less(&self, other: &Obj) -> Result<bool> {
        Ok(self.compare(other)? == Some(Ordering::Less))
    }

    pub fn contains(&self, wanted: &Obj) -> Result<bool> {
        match (self, wanted) {
            (Obj::Str(text) | Obj::Markup(text), _) => Ok(text.contains(wanted.str()?)),
            (Obj::Bytes(bytes), Obj::Bytes(part)) => {
                Ok(part.is_empty() || bytes.windows(part.len()).any(|at| at == &**part))
            }
            (Obj::Bytes(_), Obj::Str(_)) => Err(error!("a string cannot be looked for in bytes")),
            (Obj::Dict(dict) | Obj::Set(dict) | Obj::View(View::Keys, dict), _) => {
                dict.contains(wanted)
            }
            (Obj::View(View::Items, dict), Obj::Tuple(pair)) if pair.items.len() == 2 => {
                dict.get(&pair.items[0])?.map_or(Ok(false), |value| value.equals(&pair.items[1]))
            }
            _ => Ok(self.position(wanted)?.is_some()),
        }
    }

    pub fn position(&self, wanted: &Obj) -> Result<Option<usize>> {
        let (mut cursor, mut index) = (self.cursor()?, 0);
        while let Some(item) = cursor.advance()? {
            if item.equals(wanted)? {
                return Ok(Some(index));
            }
            index += 1;
        }
        Ok(None)
    }
}

fn first_difference(a: &Obj, b: &Obj) -> Result<Option<(Obj, Obj)>> {
    let (mut ours, mut theirs) = (a.cursor()?, b.cursor()?);
    while let (Some(a), Some(b)) = (ours.advance()?, theirs.advance()?) {
        if !a.equals(&b)? {
            return Ok(Some((a, b)));
        }
    }
    Ok(None)
}

/// A stable sort by a computed key, as Python's `sorted`.
pub fn sort<T>(items: Vec<T>, reverse: bool, key: impl Fn(&T) -> Result<Obj>) -> Result<Vec<T>> {
    let mut keyed =
        items.into_iter().map(|item| Ok((key(&item)?, item))).collect::<Result<Vec<_>>>()?;
    if reverse {
        keyed.reverse();
    }
    keyed = merge_sort(keyed)?;
    if reverse {
        keyed.reverse();
    }
    Ok(keyed.into_iter().map(|(_, item)| item).collect())
}

/// The standard sorts cannot stop at a failed comparison, and may panic on a partial order.
fn merge_sort<T>(mut items: Vec<(Obj, T)>) -> Result<Vec<(Obj, T)>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut merged = Vec::with_capacity(items.len());
    let mut right = merge_sort(items.split_off(items.len() / 2))?.into_iter().peekable();
    for item in merge_sort(items)? {
        while right.peek().map_or(Ok(false), |next| next.0.is_less(&item.0))? {
            merged.extend(right.next());
        }
        merged.push(item);
    }
    merged.extend(right);
    Ok(merged)
}
