//! Filters that look into each item: by an attribute, a test or another filter.

use std::rc::Rc;

use super::numbers;
use crate::builtin::{Args, Family, Registry};
use crate::error::{Result, fail};
use crate::eval::Vm;
use crate::object::{self, Obj, Tuple, View};

pub const FILTERS: Registry = &[
    ("join", |vm, args| {
        let [items, separator, attribute] = args.bind(["value", "d?", "attribute?"])?;
        vm.join(&separator.or(""), &Selector::new(vm, &attribute).of_each(&items)?)
    }),
    ("sort", sort),
    ("dictsort", dict_sort),
    ("map", map),
    ("select", |vm, args| select(vm, args, false, true)),
    ("reject", |vm, args| select(vm, args, false, false)),
    ("selectattr", |vm, args| select(vm, args, true, true)),
    ("rejectattr", |vm, args| select(vm, args, true, false)),
    ("groupby", group_by),
    ("sum", |vm, args| {
        let [items, attribute, start] = args.bind(["iterable", "attribute?", "start?"])?;
        if start.as_str().is_some() {
            fail!("sum() cannot add strings; use join");
        }
        numbers::total(&Selector::new(vm, &attribute).of_each(&items)?, start.or(0))
    }),
];

/// Follows a dotted path, such as `address.0`, into an item.
struct Selector<'a> {
    vm: &'a Vm,
    path: Vec<Obj>,
    default: Obj,
}

impl<'a> Selector<'a> {
    fn new(vm: &'a Vm, attribute: &Obj) -> Selector<'a> {
        let step = |name: &str| {
            name.parse::<u32>()
                .ok()
                .filter(|_| !name.starts_with('+'))
                .map_or_else(|| name.into(), |index| Obj::Int(index.into()))
        };
        let path = match attribute.as_str() {
            Some(dotted) => dotted.split('.').map(step).collect(),
            None => attribute.given().cloned().into_iter().collect(),
        };
        Selector { vm, path, default: Obj::None }
    }

    fn of(&self, item: &Obj) -> Result<Obj> {
        self.path.iter().try_fold(item.clone(), |here, key| {
            let found = self.vm.item(&here, key)?;
            Ok(self.default.given().filter(|_| found.is_undefined()).cloned().unwrap_or(found))
        })
    }

    fn of_each(&self, items: &Obj) -> Result<Vec<Obj>> {
        items.items()?.iter().map(|item| self.of(item)).collect()
    }
}

fn sort_key(value: Obj, case_sensitive: &Obj) -> Result<Obj> {
    Ok(match value.as_str() {
        Some(text) if !case_sensitive.truth()? => text.to_lowercase().into(),
        _ => value,
    })
}

fn sort(vm: &Vm, args: Args) -> Result<Obj> {
    let [items, reverse, case_sensitive, attribute] =
        args.bind(["value", "reverse?", "case_sensitive?", "attribute?"])?;
    let selectors: Vec<_> = match attribute.as_str() {
        Some(several) => several.split(',').map(|one| Selector::new(vm, &one.into())).collect(),
        None => vec![Selector::new(vm, &attribute)],
    };
    let key = |item: &Obj| {
        selectors.iter().map(|selector| sort_key(selector.of(item)?, &case_sensitive)).collect()
    };
    Ok(object::sort(items.items()?, reverse.truth()?, key)?.into())
}

fn dict_sort(_: &Vm, args: Args) -> Result<Obj> {
    let [dict, case_sensitive, by, reverse] =
        args.bind(["value", "case_sensitive?", "by?", "reverse?"])?;
    let by_value = match by.or("key").str()? {
        "key" => false,
        "value" => true,
        _ => fail!("dictsort() sorts by 'key' or by 'value'"),
    };
    let key = |pair: &Obj| {
        pair.pair()
            .and_then(|(key, value)| sort_key(if by_value { value } else { key }, &case_sensitive))
    };
    Ok(object::sort(Obj::View(View::Items, dict.dict()?.clone()).items()?, reverse.truth()?, key)?
        .into())
}

fn group_by(vm: &Vm, args: Args) -> Result<Obj> {
    let [items, attribute, default, case_sensitive] =
        args.bind(["value", "attribute", "default?", "case_sensitive?"])?;
    let selector = Selector { default, ..Selector::new(vm, &attribute) };
    let key = |item: &Obj| sort_key(selector.of(item)?, &case_sensitive);
    let mut groups: Vec<Vec<Obj>> = Vec::new();
    for item in object::sort(items.items()?, false, key)? {
        match groups.last_mut() {
            Some(group) if key(&group[0])?.equals(&key(&item)?)? => group.push(item),
            _ => groups.push(vec![item]),
        }
    }
    let named = |group: Vec<Obj>| {
        Ok(Obj::Tuple(Rc::new(Tuple {
            items: vec![selector.of(&group[0])?, group.into()],
            fields: &["grouper", "list"],
        })))
    };
    groups.into_iter().map(named).collect()
}

fn map(vm: &Vm, mut args: Args) -> Result<Obj> {
    Ok(vm.lazily(args.positional.remove(0), move |vm, item| {
        let mut args = args.clone();
        if args.positional.is_empty() {
            let [attribute, default] = args.bind(["attribute", "default?"])?;
            return Selector { default, ..Selector::new(vm, &attribute) }.of(&item).map(Some);
        }
        Family::Filter.get(args.positional.remove(0).str()?)?.call_on(vm, item, args).map(Some)
    }))
}

fn select(vm: &Vm, mut args: Args, by_attribute: bool, wanted: bool) -> Result<Obj> {
    let items = args.positional.remove(0);
    let [attribute] = if by_attribute { args.take(["attribute"])? } else { [Obj::None] };
    let [name] = args.take(["test?"])?;
    let test = name.given().and_then(|name| Family::Test.find(name.as_str()?));
    Ok(vm.lazily(items, move |vm, item| {
        let subject = Selector::new(vm, &attribute).of(&item)?;
        let verdict = match test {
            Some(test) => test.call_on(vm, subject, args.clone())?,
            None if name.is_none() => subject,
            None => return Err(Family::Test.unknown(name.str()?)),
        };
        Ok((verdict.truth()? == wanted).then_some(item))
    }))
}
