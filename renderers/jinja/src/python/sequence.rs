//! Indexing and slicing, and the methods that lists and tuples share.

use std::rc::Rc;

use num_traits::Signed;

use crate::builtin::Registry;
use crate::error::{Result, error, fail};
use crate::object::{Characters, Obj, Range};

pub const METHODS: Registry = &[
    ("count", |_, args| {
        let [items, wanted] = args.bind(["self", "value"])?;
        items
            .items()?
            .iter()
            .try_fold(0, |count, item| Ok(count + usize::from(item.equals(&wanted)?)))
            .map(Obj::from)
    }),
    ("index", |_, args| {
        let [items, wanted, start, stop] = args.bind(["self", "value", "start?", "stop?"])?;
        let skipped =
            selection(items.len()?, &[start.clone(), Obj::None, Obj::None])?.start as usize;
        let position = slice(&items, [start, stop, Obj::None])?.position(&wanted)?;
        position
            .map(|position| (skipped + position).into())
            .ok_or_else(|| error!("index() did not find the value"))
    }),
];

/// Where an index, which may count from the end, falls in a sequence.
pub fn resolve(index: i64, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index })
        .ok()
        .filter(|index| *index < length)
}

pub fn index(owner: &Obj, index: i64) -> Option<Obj> {
    let at = resolve(index, owner.len().ok()?)?;
    match owner {
        Obj::List(items) => Some(items.borrow()[at].clone()),
        Obj::Tuple(tuple) => Some(tuple.items[at].clone()),
        Obj::Str(text) | Obj::Markup(text) => {
            Some(owner.same_kind(Characters::of(text).at(at).to_string()))
        }
        Obj::Bytes(bytes) => Some(Obj::Int(bytes[at].into())),
        Obj::Range(range) => range.get(at).map(Obj::Int),
        _ => None,
    }
}

/// The positions that `[start:stop:step]` picks.
pub fn selection(length: usize, [start, stop, step]: &[Obj; 3]) -> Result<Range> {
    let number = |bound: &Obj| match bound {
        Obj::BigInt(huge) => Ok(if huge.is_negative() { -i64::MAX } else { i64::MAX }),
        _ => bound.int(),
    };
    let (length, step) = (length as i64, step.given().map_or(Ok(1), number)?);
    if step == 0 {
        fail!("a slice's step cannot be zero");
    }
    let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let clamp = |bound: &Obj, default| match bound.given().map(number).transpose()? {
        Some(index) => Result::Ok(if index < 0 { index + length } else { index }.clamp(low, high)),
        None => Ok(default),
    };
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    Ok(Range { start: clamp(start, first)?, stop: clamp(stop, last)?, step })
}

pub fn slice(owner: &Obj, bounds: [Obj; 3]) -> Result<Obj> {
    fn pick<T: Clone>(items: &[T], bounds: &[Obj; 3]) -> Result<Vec<T>> {
        let range = selection(items.len(), bounds)?;
        Ok((0..).map_while(|count| range.get(count)).map(|at| items[at as usize].clone()).collect())
    }
    Ok(match owner {
        Obj::List(items) => pick(&items.borrow(), &bounds)?.into(),
        Obj::Tuple(tuple) => Obj::tuple(pick(&tuple.items, &bounds)?),
        Obj::Bytes(bytes) => Obj::Bytes(pick(bytes, &bounds)?.into()),
        Obj::Str(text) | Obj::Markup(text) => {
            let characters = Characters::of(text);
            let range = selection(characters.len(), &bounds)?;
            let picked = (0..).map_while(|count| range.get(count));
            owner.same_kind(String::from_iter(picked.map(|at| characters.at(at as usize))))
        }
        Obj::Range(range) => {
            let part = selection(range.len(), &bounds)?;
            let at = |index: i64| range.start.saturating_add(index.saturating_mul(range.step));
            Obj::Range(Rc::new(Range {
                start: at(part.start),
                stop: at(part.stop),
                step: range.step.saturating_mul(part.step),
            }))
        }
        _ => return Err(owner.mismatch("a list or a string to slice")),
    })
}
