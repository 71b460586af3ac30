//! The functions that lay one dict over another. Some change their first argument, and all share
//! parts of their second with the result, which formulas rely on.

use std::rc::Rc;

use crate::builtin::{Args, Registry};
use crate::error::Result;
use crate::eval::Vm;
use crate::object::{Dict, Obj};

pub const FUNCTIONS: Registry = &[
    ("defaults.merge", |_, args| {
        let [target, source, join_lists, in_place, convert_none] =
            args.bind(["dest", "src", "merge_lists?", "in_place?", "convert_none?"])?;
        let convert_none = convert_none.or(true).truth()?;
        let target = if in_place.or(true).truth()? {
            target
        } else {
            or_empty(target, convert_none).deep_copy()
        };
        update(target.dict()?, or_empty(source, convert_none).dict()?, join_lists.truth()?)
            .map(|()| target)
    }),
    ("defaults.update", apply_defaults),
    ("defaults.deepcopy", |_, args| Ok(args.bind(["source"])?[0].deep_copy())),
    ("slsutil.update", |_, args| {
        let [target, source, recursive, join_lists] =
            args.bind(["dest", "upd", "recursive_update?", "merge_lists?"])?;
        if recursive.or(true).truth()? {
            update(target.dict()?, source.dict()?, join_lists.truth()?)?;
        } else {
            source
                .dict()?
                .pairs()
                .into_iter()
                .try_for_each(|(key, value)| target.dict()?.insert(key, value))?;
        }
        Ok(target)
    }),
    ("slsutil.merge", |_, mut args| {
        let [lower, upper] = args.take(["obj_a", "obj_b"])?;
        merge_all(lower, vec![upper], args)
    }),
    ("slsutil.merge_all", |_, mut args| {
        let [layers] = args.take(["lst"])?;
        merge_all(Dict::new(false).into(), layers.items()?, args)
    }),
];

fn or_empty(value: Obj, convert_none: bool) -> Obj {
    if convert_none && value.is_none() { Dict::new(false).into() } else { value }
}

/// Changes `target`, at every depth where both have a dict.
pub fn update(target: &Dict, source: &Dict, join_lists: bool) -> Result<()> {
    target.update(source, join_lists.then_some(joined))
}

/// A copy of `old`, followed by the items that only `new` has.
pub fn joined(old: &Obj, new: &Obj) -> Result<Obj> {
    Ok([old.deep_copy().items()?, crate::filters::lists::only_in_first(new, old)?].concat().into())
}

pub fn merged(
    lower: &Rc<Dict>,
    upper: &Dict,
    strategy: &str,
    join_lists: bool,
) -> Result<Rc<Dict>> {
    for (key, new) in if strategy == "overwrite" { upper.pairs() } else { vec![] } {
        if lower.get(&key)?.is_some() {
            lower.insert(key, new)?;
        }
    }
    match strategy {
        // Without the tags of yamlex, only the top level is aggregated.
        "aggregate" => Dict::from_pairs([lower.pairs(), upper.pairs()].concat()),
        "list" => {
            let pair = |(key, old): (Obj, Obj)| {
                Ok((key.clone(), upper.get(&key)?.map_or(old.clone(), |new| vec![old, new].into())))
            };
            Dict::from_pairs(lower.pairs().into_iter().map(pair).collect::<Result<Vec<_>>>()?)
        }
        _ => {
            let copy = Obj::from(lower.clone()).deep_copy().dict()?.clone();
            update(
                &copy,
                upper,
                join_lists && ["smart", "recurse", "overwrite"].contains(&strategy),
            )
            .map(|()| copy)
        }
    }
}

fn merge_all(lowest: Obj, layers: Vec<Obj>, options: Args) -> Result<Obj> {
    let [strategy, renderer, join_lists] =
        options.bind(["strategy?", "renderer?", "merge_lists?"])?;
    let strategy = match strategy.or("smart").as_str() {
        Some("smart") if renderer.str_or("")?.contains("yamlex") => "aggregate".into(),
        named => named.unwrap_or("none").to_owned(),
    };
    layers.iter().try_fold(lowest, |lower, upper| {
        Ok(merged(lower.dict()?, upper.dict()?, &strategy, join_lists.truth()?)?.into())
    })
}

/// Lays each value of a dict over its own copy of the defaults.
fn apply_defaults(_: &Vm, args: Args) -> Result<Obj> {
    let [nodes, defaults, join_lists, in_place, convert_none] =
        args.bind(["dest", "defaults", "merge_lists?", "in_place?", "convert_none?"])?;
    let (join_lists, convert_none) = (join_lists.or(true).truth()?, convert_none.or(true).truth()?);
    let nodes =
        if in_place.or(true).truth()? { nodes } else { or_empty(nodes, convert_none).deep_copy() };
    for (name, node) in nodes.dict()?.pairs() {
        let filled = or_empty(defaults.deep_copy(), convert_none);
        update(filled.dict()?, or_empty(node, convert_none).dict()?, join_lists)?;
        nodes.dict()?.insert(name, filled)?;
    }
    Ok(nodes)
}
