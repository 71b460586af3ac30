//! Choosing data by target expression. The matching itself is the host's.

use super::call_host;
use super::minion::overridden;
use crate::builtin::{Args, Registry};
use crate::error::{Result, fail};
use crate::eval::Vm;
use crate::object::{Dict, Obj};

pub const FUNCTIONS: Registry =
    &[("match.filter_by", filter_by), ("match.search_by", search_by), ("match.ifelse", ifelse)];

fn matches(vm: &Vm, target: &Obj, matcher: &Obj, minion: &Obj) -> Result<bool> {
    let arguments: Vec<Obj> = [target].into_iter().chain(minion.given()).cloned().collect();
    call_host(vm, &format!("match.{}", matcher.str_or("compound")?), Args::of(arguments))?.truth()
}

fn filter_by(vm: &Vm, args: Args) -> Result<Obj> {
    let [choices, matcher, minion, overrides, join_lists, default] =
        args.bind(["lookup", "tgt_type?", "minion_id?", "merge?", "merge_lists?", "default?"])?;
    for (target, choice) in choices.dict()?.pairs() {
        if matches(vm, &target, &matcher, &minion)? {
            return overridden(choice, overrides, join_lists.truth()?);
        }
    }
    Ok(choices.dict()?.get(&default.or("default"))?.into())
}

fn search_by(vm: &Vm, args: Args) -> Result<Obj> {
    let [groups, matcher, minion] = args.bind(["lookup", "tgt_type?", "minion_id?"])?;
    let mut names = Vec::new();
    for (name, targets) in groups.dict()?.pairs() {
        for target in targets.items()? {
            names.extend(matches(vm, &target, &matcher, &minion)?.then(|| name.clone()));
        }
    }
    Ok(Some(names).filter(|names| !names.is_empty()).into())
}

/// Takes pairs of a target and a value, and then a default.
pub fn ifelse(vm: &Vm, mut args: Args) -> Result<Obj> {
    let mut values = std::mem::take(&mut args.positional);
    let Some(default) = values.pop().filter(|_| values.len().is_multiple_of(2)) else {
        fail!("ifelse() takes an odd number of arguments");
    };
    let [matcher, minion, overrides, join_lists] =
        args.bind(["tgt_type?", "minion_id?", "merge?", "merge_lists?"])?;
    let target = |given: &Obj| if let Obj::Bool(true) = given { "*".into() } else { given.clone() };
    for (target, choice) in
        Dict::from_pairs(values.chunks(2).map(|pair| (target(&pair[0]), pair[1].clone())))?.pairs()
    {
        if !matches!(target, Obj::Bool(false)) && matches(vm, &target, &matcher, &minion)? {
            return overridden(choice, overrides, join_lists.truth()?);
        }
    }
    Ok(default)
}
