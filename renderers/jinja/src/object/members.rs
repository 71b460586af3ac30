//! Tests many values for membership of one list, without going through it for each.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;

use super::{Obj, compare};
use crate::error::Result;

/// How deep a fingerprint looks. This also ends the walk of a list that holds itself.
const MAX_DEPTH: usize = 8;

/// The items of a list, by their fingerprints. Unlike a set's members, they may be lists or dicts.
#[derive(Default)]
pub struct Members {
    all: Vec<Obj>,
    by_fingerprint: HashMap<u64, Vec<usize>, FixedState>,
    /// Whether an item has no fingerprint, so that each must be compared in turn.
    has_others: bool,
}

impl Members {
    /// A test that answers as `value in collection` does.
    pub fn test(collection: &Obj) -> Result<impl Fn(&Obj) -> Result<bool>> {
        let is_list = matches!(collection, Obj::List(_) | Obj::Tuple(_));
        let mut members = Members::default();
        if is_list {
            collection.items()?.into_iter().for_each(|item| members.add(item));
        }
        Ok(
            move |value: &Obj| {
                if is_list { members.contains(value) } else { collection.contains(value) }
            },
        )
    }

    pub fn add(&mut self, item: Obj) {
        match fingerprint(&item, 0) {
            Some(print) => self.by_fingerprint.entry(print).or_default().push(self.all.len()),
            None => self.has_others = true,
        }
        self.all.push(item);
    }

    pub fn contains(&self, wanted: &Obj) -> Result<bool> {
        let is_equal = |found: bool, item: &Obj| Ok(found || item.equals(wanted)?);
        match fingerprint(wanted, 0).filter(|_| !self.has_others) {
            Some(print) => {
                let alike = self.by_fingerprint.get(&print).into_iter().flatten();
                alike.map(|at| &self.all[*at]).try_fold(false, is_equal)
            }
            None => self.all.iter().try_fold(false, is_equal),
        }
    }
}

/// A hash that equal values share. Only plain data has one: comparing anything else may fail.
fn fingerprint(value: &Obj, depth: usize) -> Option<u64> {
    let mut hasher = FixedState::default().build_hasher();
    match value {
        _ if depth > MAX_DEPTH => return None,
        Obj::List(_) | Obj::Tuple(_) => {
            for item in value.items().ok()? {
                fingerprint(&item, depth + 1)?.hash(&mut hasher);
            }
        }
        Obj::Dict(dict) => {
            let add = |sum: u64, (key, item): (Obj, Obj)| {
                Some(sum.wrapping_add(fingerprint(&Obj::tuple([key, item]), depth)?))
            };
            dict.pairs().into_iter().try_fold(0, add)?.hash(&mut hasher);
        }
        Obj::None | Obj::Bool(_) | Obj::Int(_) | Obj::BigInt(_) | Obj::Float(_) => {
            compare::hash(value, &mut hasher)
        }
        Obj::Str(_) | Obj::Markup(_) | Obj::Bytes(_) => compare::hash(value, &mut hasher),
        _ => return None,
    }
    Some(hasher.finish())
}
