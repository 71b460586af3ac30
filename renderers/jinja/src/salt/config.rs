//! The `config` functions, which look in the settings, the grains and the pillar in turn.

use std::rc::Rc;

use hostctl_data::glob;

use super::merge::merged;
use super::minion::find;
use crate::builtin::{Args, Registry};
use crate::error::Result;
use crate::eval::Vm;
use crate::object::{Dict, Obj};

pub const FUNCTIONS: Registry =
    &[("config.get", get), ("config.option", option), ("config.merge", merge)];

/// The sources in order of precedence, less those whose flag is set: opts, grains, pillar,
/// `pillar.master`.
fn sources<'a>(
    vm: &'a Vm,
    omitted: [&Obj; 4],
) -> Result<impl DoubleEndedIterator<Item = Rc<Dict>> + 'a> {
    let omitted = omitted.iter().map(|flag| flag.truth()).collect::<Result<Vec<_>>>()?;
    Ok((0..4).filter(move |index| !omitted[*index]).filter_map(|index| {
        match [&vm.opts, &vm.grains, &vm.pillar].get(index) {
            Some(table) => Some(Rc::clone(table)),
            None => vm.pillar.get_text("master")?.dict().ok().cloned(),
        }
    }))
}

fn get(vm: &Vm, args: Args) -> Result<Obj> {
    let [path, default, delimiter, strategy, opts, pillar, master, grains] = args.bind([
        "key",
        "default?",
        "delimiter?",
        "merge?",
        "omit_opts?",
        "omit_pillar?",
        "omit_master?",
        "omit_grains?",
    ])?;
    let found = if strategy.is_none() {
        sources(vm, [&opts, &grains, &pillar, &master])?
            .find_map(|source| find(&source, &path, &delimiter).transpose())
            .transpose()?
    } else {
        // Only the first key of the path matters, so the rest of each source is never fetched.
        let top = path.str()?.split(delimiter.str_or(":")?).next().unwrap_or_default();
        let strategy = strategy.as_str().filter(|name| *name == "overwrite").unwrap_or("recurse");
        let mut layers = sources(vm, [&Obj::None; 4])?
            .rev()
            .map(|source| Dict::from_names(source.get_text(top).map(|value| (top, value))));
        find(
            &layers.try_fold(Dict::new(false), |lower, upper| {
                merged(&lower, &upper, strategy, false)
            })?,
            &path,
            &delimiter,
        )?
    };
    if let Some(address) =
        found.as_ref().and_then(Obj::as_str).filter(|text| text.starts_with("sdb://"))
    {
        return Ok(vm.host.call("sdb.get", vec![address.into()], Default::default())?.into());
    }
    Ok(found.unwrap_or(default.or("")))
}

fn option(vm: &Vm, args: Args) -> Result<Obj> {
    let [name, default, opts, grains, pillar, master, all, wildcard] = args.bind([
        "value",
        "default?",
        "omit_opts?",
        "omit_grains?",
        "omit_pillar?",
        "omit_master?",
        "omit_all?",
        "wildcard?",
    ])?;
    let mut sources =
        sources(vm, if all.truth()? { [&all; 4] } else { [&opts, &grains, &pillar, &master] })?;
    let name = name.str()?;
    if !wildcard.truth()? {
        return Ok(sources
            .find_map(|source| source.get_text(name))
            .or(default.given().cloned())
            .unwrap_or("".into()));
    }
    let entries = sources.rev().flat_map(|source| source.pairs());
    let matching = Dict::from_pairs(
        entries.filter(|(key, _)| key.as_str().is_some_and(|key| glob::matches(name, key))),
    )?;
    Ok(default.given().filter(|_| matching.is_empty()).cloned().unwrap_or(matching.into()))
}

fn merge(vm: &Vm, args: Args) -> Result<Obj> {
    let [name, default, opts, master, pillar] =
        args.bind(["value", "default?", "omit_opts?", "omit_master?", "omit_pillar?"])?;
    let (skip, mut result) = (&Obj::Bool(true), Obj::None);
    for source in
        sources(vm, [&opts, skip, skip, &master])?.chain(sources(vm, [skip, skip, &pillar, skip])?)
    {
        result = match (result, source.get(&name)?) {
            (Obj::None, found) => found.into(),
            (Obj::Dict(earlier), Some(Obj::Dict(later))) => {
                Dict::from_pairs([later.pairs(), earlier.pairs()].concat())?.into()
            }
            (Obj::List(earlier), Some(Obj::List(later))) => {
                [&earlier.borrow()[..], &later.borrow()].concat().into()
            }
            (earlier, _) => earlier,
        };
    }
    Ok(if result.is_none() { default.or("") } else { result })
}
