//! The `grains` and `pillar` functions.

use std::rc::Rc;

use hostctl_data::glob;

use super::merge::{joined, update};
use crate::builtin::{Args, Registry};
use crate::error::{Error, Result, error, unsupported};
use crate::eval::Vm;
use crate::filters::salt_data::follow;
use crate::object::{self, Dict, Obj};

pub const FUNCTIONS: Registry = &[
    ("pillar.get", pillar_get),
    ("pillar.fetch", pillar_get),
    ("pillar.item", |vm, args| items(&vm.pillar, own_pillar(vm, args)?)),
    ("pillar.items", pillar_items),
    ("pillar.data", pillar_items),
    ("pillar.ls", |vm, args| pillar_items(vm, args)?.items().map(Obj::from)),
    ("pillar.keys", |vm, args| {
        let [path, delimiter] = own_pillar(vm, args)?.bind(["key", "delimiter?"])?;
        Ok(find(&vm.pillar, &path, &delimiter)?
            .ok_or_else(|| no_pillar_key(&path))?
            .dict()?
            .keys()
            .into())
    }),
    ("pillar.raw", |vm, args| match own_pillar(vm, args)?.bind(["key?"])? {
        [key] if key.truth()? => {
            Ok(vm.pillar.get(&key)?.unwrap_or_else(|| Dict::new(false).into()))
        }
        _ => plain_copy(&vm.pillar),
    }),
    ("pillar.filter_by", |vm, args| filter_by(&vm.pillar, args, "pillar")),
    ("grains.filter_by", |vm, args| filter_by(&vm.grains, args, "grain?")),
    ("grains.get", grains_get),
    ("grains.fetch", grains_get),
    ("grains.item", |vm, args| items(&vm.grains, args)),
    ("grains.items", |vm, args| args.bind([]).and_then(|[]| plain_copy(&vm.grains))),
    ("grains.ls", |vm, args| {
        args.bind([])
            .and_then(|[]| Ok(object::sort(vm.grains.keys(), false, |key| Ok(key.clone()))?.into()))
    }),
    ("grains.has_value", |vm, args| {
        Ok(find(&vm.grains, &args.bind(["key"])?[0], &Obj::None)?.is_some().into())
    }),
    ("grains.equals", |vm, args| {
        let [path, wanted] = args.bind(["key", "value"])?;
        Ok((grains_get(vm, Args::of([path]))?.text()? == wanted.text()?).into())
    }),
];

pub fn find(table: &Rc<Dict>, path: &Obj, delimiter: &Obj) -> Result<Option<Obj>> {
    follow(&table.clone().into(), path, delimiter)
}

fn plain_copy(table: &Dict) -> Result<Obj> {
    Dict::from_pairs(table.pairs()).map(Obj::from)
}

fn no_pillar_key(path: &Obj) -> Error {
    error!("the pillar has no key {}", path.as_key_in_error())
}

/// Takes the arguments with which Salt would compile another pillar, and refuses them if they
/// differ from ours.
fn own_pillar(vm: &Vm, mut args: Args) -> Result<Args> {
    args.keyword("unmask");
    for name in ["pillarenv", "saltenv"] {
        if let Some(wanted) = args.keyword(name).given()
            && !wanted.equals(&vm.opts.get_text("pillarenv").into())?
        {
            unsupported!(
                "{}() cannot compile the pillar of another environment: its '{name}' argument is \
                    not supported",
                args.callee
            );
        }
    }
    Ok(args)
}

fn pillar_get(vm: &Vm, args: Args) -> Result<Obj> {
    let [path, default, merge, join_lists, delimiter] = own_pillar(vm, args)?.bind([
        "key",
        "default?",
        "merge?",
        "merge_nested_lists?",
        "delimiter?",
    ])?;
    let is_set = |option| vm.opts.get_text(option).unwrap_or_default().truth();
    let merge = merge.truth()?;
    Ok(match (find(&vm.pillar, &path, &delimiter)?, &default) {
        (None, Obj::Dict(_) | Obj::List(_)) if merge => default.deep_copy(),
        (Some(Obj::Dict(found)), Obj::Dict(_)) if merge => {
            let (merged, join_lists) = (
                default.deep_copy(),
                join_lists.given().map_or_else(|| is_set("pillar_merge_lists"), Obj::truth)?,
            );
            update(merged.dict()?, &found, join_lists).map(|()| merged)?
        }
        (Some(found @ Obj::List(_)), Obj::List(_)) if merge => joined(&default, &found)?,
        (Some(found), _) => found,
        (None, Obj::Absent) if is_set("pillar_raise_on_missing")? => {
            return Err(no_pillar_key(&path));
        }
        (None, _) => default.or(""),
    })
}

fn pillar_items(vm: &Vm, args: Args) -> Result<Obj> {
    let args = own_pillar(vm, args)?;
    if args.positional.is_empty() {
        args.bind([]).map(|[]| Obj::from(vm.pillar.clone()).deep_copy())
    } else {
        items(&vm.pillar, args)
    }
}

fn grains_get(vm: &Vm, args: Args) -> Result<Obj> {
    let [path, default, delimiter, _] = args.bind(["key", "default?", "delimiter?", "ordered?"])?;
    Ok(find(&vm.grains, &path, &delimiter)?.unwrap_or(default.or("")))
}

fn items(table: &Rc<Dict>, mut args: Args) -> Result<Obj> {
    let (default, delimiter) = (args.keyword("default").or(""), args.keyword("delimiter"));
    let pair = |path: Obj| {
        Ok((path.clone(), find(table, &path, &delimiter)?.unwrap_or_else(|| default.clone())))
    };
    Ok(Dict::from_pairs(args.rest()?.into_iter().map(pair).collect::<Result<Vec<_>>>()?)?.into())
}

/// Picks the entry whose key is a glob for the table's value, and lays it between a base and
/// overrides.
fn filter_by(table: &Rc<Dict>, args: Args, parameter: &str) -> Result<Obj> {
    let [choices, path, overrides, default, base] =
        args.bind(["lookup_dict", parameter, "merge?", "default?", "base?"])?;
    let choices = choices.dict()?;
    let values = match find(table, &path.or("os_family"), &Obj::None)? {
        Some(Obj::List(values)) => values.borrow().clone(),
        value => Vec::from_iter(value),
    };
    let patterns = choices
        .pairs()
        .into_iter()
        .map(|(key, choice)| Ok((key.text()?, choice)))
        .collect::<Result<Vec<_>>>()?;
    let texts = values.iter().map(Obj::text).collect::<Result<Vec<_>>>()?;
    let matching = texts.iter().find_map(|text| {
        patterns.iter().find(|(pattern, _)| glob::matches(pattern, text))?.1.given().cloned()
    });
    let mut chosen =
        matching.map_or_else(|| choices.get(&default.or("default")).map(Obj::from), Ok)?;
    match if base.truth()? { choices.get(&base)? } else { None } {
        Some(base) if chosen.is_none() => chosen = base,
        Some(base @ Obj::Dict(_)) => {
            let upper = std::mem::replace(&mut chosen, base.deep_copy());
            update(chosen.dict()?, upper.dict()?, false)?;
        }
        _ => {}
    }
    overridden(chosen, overrides, false)
}

pub fn overridden(chosen: Obj, overrides: Obj, join_lists: bool) -> Result<Obj> {
    match &chosen {
        _ if !overrides.truth()? => Ok(chosen),
        Obj::None => overrides.dict().cloned().map(Obj::from),
        _ => update(chosen.dict()?, overrides.deep_copy().dict()?, join_lists).map(|()| chosen),
    }
}
