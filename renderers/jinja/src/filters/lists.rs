//! Filters that take a list as a whole.

use super::{any, keep};
use crate::builtin::{Args, Registry};
use crate::error::{Result, error, fail};
use crate::eval::Vm;
use crate::object::{self, Dict, Key, Members, Obj, View};
use crate::predicates::is_iterable;
use crate::python::arithmetic::Operator;
use crate::python::{sequence, set_methods};

pub const FILTERS: Registry = &[
    ("length", |_, args| args.one()?.len().map(Obj::from)),
    ("count", |_, args| args.one()?.len().map(Obj::from)),
    ("list", |_, args| args.one()?.items().map(Obj::from)),
    ("first", |vm, args| {
        Ok(args
            .one()?
            .cursor()?
            .advance()?
            .unwrap_or_else(|| vm.undefined_because("an empty sequence has no first item")))
    }),
    ("last", |vm, args| {
        let items = args.one()?;
        if matches!(items, Obj::Generator(_) | Obj::Set(_)) {
            return Err(items
                .mismatch("a sequence")
                .with_help(Some("add `| list` before `| last`".into())));
        }
        let last = sequence::index(&items, -1)
            .map_or_else(|| items.items().map(|mut items| items.pop()), |last| Ok(Some(last)))?;
        Ok(last.unwrap_or_else(|| vm.undefined_because("an empty sequence has no last item")))
    }),
    ("reverse", |_, args| match args.one()? {
        text @ (Obj::Str(_) | Obj::Markup(_)) => {
            sequence::slice(&text, [Obj::None, Obj::None, Obj::Int(-1)])
        }
        unordered @ (Obj::Generator(_) | Obj::Set(_)) => {
            Ok(unordered.items()?.into_iter().rev().collect())
        }
        items => Ok(Obj::generator(items.items()?.into_iter().rev().collect())),
    }),
    ("items", |_, args| match args.one()? {
        Obj::Undefined(_) => Ok(Obj::generator(vec![])),
        dict => Obj::View(View::Items, dict.dict()?.clone()).items().map(Obj::generator),
    }),
    ("batch", batch),
    ("slice", columns),
    ("min", |_, args| extreme(args.one()?.items()?, false, |item| Ok(item.clone()))),
    ("max", |_, args| extreme(args.one()?.items()?, true, |item| Ok(item.clone()))),
    ("unique", |_, args| unique(&args.one()?)),
    ("union", |_, args| {
        combine(args, set_methods::union, |a, b| Operator::Add.apply(a, b)?.items())
    }),
    ("intersect", |_, args| {
        combine(args, set_methods::intersection, |a, b| keep(a.items()?, Members::test(b)?))
    }),
    ("difference", |_, args| combine(args, set_methods::difference, only_in_first)),
    ("symmetric_difference", |_, args| {
        combine(args, set_methods::symmetric_difference, |a, b| {
            let (in_first, in_second) = (Members::test(a)?, Members::test(b)?);
            keep(
                Operator::Add.apply(a, b)?.items()?,
                |item| Ok(in_first(item)? != in_second(item)?),
            )
        })
    }),
    ("compare_lists", |_, args| {
        let [old, new] = args.bind(["old", "new"])?;
        let sides = [("new", only_in_first(&new, &old)?), ("old", only_in_first(&old, &new)?)];
        Ok(Dict::from_names(
            sides
                .into_iter()
                .filter(|(_, items)| !items.is_empty())
                .map(|(side, items)| (side, items.into())),
        )
        .into())
    }),
    ("flatten", |_, args| {
        let [items, levels, keep_nulls] = args.bind(["data", "levels?", "preserve_nulls?"])?;
        flatten(&items, levels.int_or(i64::MAX)?, keep_nulls.truth()?).map(Obj::from)
    }),
    ("sequence", |_, args| match args.one()? {
        several @ (Obj::List(_) | Obj::Tuple(_) | Obj::Set(_) | Obj::Dict(_)) => Ok(several),
        one => Ok(vec![one].into()),
    }),
    ("is_list", |_, args| Ok(matches!(args.one()?, Obj::List(_)).into())),
    ("is_iter", |_, args| is_collection(&args.one()?).map(Obj::from)),
    ("sorted_ignorecase", |_, args| {
        Ok(object::sort(args.one()?.items()?, false, |item| Ok(item.str()?.to_lowercase().into()))?
            .into())
    }),
    ("substring_in_list", |_, args| {
        let [wanted, items] = args.bind(["string_to_search_for", "list_to_search"])?;
        any(&items, |item| item.contains(&wanted)).map(Obj::from)
    }),
    ("exactly_n_true", count_true),
    ("exactly_one_true", count_true),
];

pub fn extreme(items: Vec<Obj>, greatest: bool, key: impl Fn(&Obj) -> Result<Obj>) -> Result<Obj> {
    let mut items = items.into_iter();
    let first =
        items.next().ok_or_else(|| error!("an empty sequence has no least or greatest item"))?;
    items.try_fold(first, |best, item| {
        let (low, high) = if greatest { (&best, &item) } else { (&item, &best) };
        Ok(if key(low)?.is_less(&key(high)?)? { item } else { best })
    })
}

/// Salt gives a set for a subject that Python can hash, such as a tuple or a generator.
fn unique(items: &Obj) -> Result<Obj> {
    if items.is_hashable() {
        return Obj::set(items.items()?);
    }
    let (hashed, mut others, mut kept) = (Dict::new(false), Members::default(), Vec::new());
    for item in items.items()? {
        let is_new = match item.is_hashable().then(|| Key::new(item.clone()).ok()).flatten() {
            Some(key) => hashed.entries_mut().insert(key, Obj::None).is_none(),
            None if others.contains(&item)? => false,
            None => {
                others.add(item.clone());
                true
            }
        };
        kept.extend(is_new.then_some(item));
    }
    Ok(kept.into())
}

fn combine(
    args: Args,
    as_sets: fn(&Obj, &Obj) -> Result<Obj>,
    as_lists: fn(&Obj, &Obj) -> Result<Vec<Obj>>,
) -> Result<Obj> {
    let [first, second] = args.bind(["lst1", "lst2"])?;
    if first.is_hashable() && second.is_hashable() {
        as_sets(&first, &second)
    } else {
        unique(&as_lists(&first, &second)?.into())
    }
}

pub fn only_in_first(first: &Obj, second: &Obj) -> Result<Vec<Obj>> {
    let in_second = Members::test(second)?;
    keep(first.items()?, |item| Ok(!in_second(item)?))
}

fn is_collection(value: &Obj) -> Result<bool> {
    Ok(value.as_str().is_none() && is_iterable(value)?)
}

fn flatten(items: &Obj, levels: i64, keep_nulls: bool) -> Result<Vec<Obj>> {
    let mut flat = Vec::new();
    for item in items.items()? {
        if levels > 0 && is_collection(&item)? {
            flat.extend(flatten(&item, levels - 1, keep_nulls)?);
        } else if keep_nulls || !(item.is_none() || matches!(item.as_str(), Some("None" | "null")))
        {
            flat.push(item);
        }
    }
    Ok(flat)
}

fn count_true(_: &Vm, args: Args) -> Result<Obj> {
    let [items, amount] = args.bind(["iterable", "amount?"])?;
    Ok((keep(items.items()?, Obj::truth)?.len() == amount.size_or(1)?).into())
}

fn padded(items: &[Obj], length: usize, filler: &Obj) -> Obj {
    items
        .iter()
        .chain(filler.given().into_iter().cycle().take(length.saturating_sub(items.len())))
        .cloned()
        .collect()
}

fn batch(_: &Vm, args: Args) -> Result<Obj> {
    let [items, size, filler] = args.bind(["value", "linecount", "fill_with?"])?;
    let size = Some(size.size_or(0)?)
        .filter(|size| *size > 0)
        .ok_or_else(|| error!("batch() needs a size above zero"))?;
    Ok(Obj::generator(
        items.items()?.chunks(size).map(|chunk| padded(chunk, size, &filler)).collect(),
    ))
}

fn columns(_: &Vm, args: Args) -> Result<Obj> {
    let [items, count, filler] = args.bind(["value", "slices", "fill_with?"])?;
    let (items, count) = (items.items()?, count.size_or(0)?);
    if count == 0 {
        fail!("slice() needs a count above zero");
    }
    let (least, longer) = (items.len() / count, items.len() % count);
    let start = |column: usize| column * least + column.min(longer);
    Ok(Obj::generator(
        (0..count)
            .map(|column| padded(&items[start(column)..start(column + 1)], least + 1, &filler))
            .collect(),
    ))
}
