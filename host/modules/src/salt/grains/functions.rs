//! The execution functions that change grains.

use hostctl_lowstate::{Result, Returned, unsupported};
use hostctl_value::{Map, Value, map};

use super::store::store_grain;
use crate::context::Context;
use crate::signature::Bound;

/// What to store for a value. With `destructive`, null removes the grain.
fn kept(value: &Value, arguments: &Bound) -> Option<Value> {
    (!value.is_null() || !arguments.flag("destructive")).then(|| value.clone())
}

fn store_all(context: &Context, grains: Map, arguments: &Bound) -> Result<Returned> {
    for (name, value) in &grains {
        store_grain(context, &[name.to_string()], kept(value, arguments))?;
    }
    Ok(grains.into())
}

pub fn setvals(context: &Context, arguments: Bound) -> Result<Returned> {
    store_all(context, arguments.get("grains")?, &arguments)
}

pub fn setval(context: &Context, arguments: Bound) -> Result<Returned> {
    store_all(
        context,
        map! { arguments["key"].to_string() => arguments["val"].clone() },
        &arguments,
    )
}

/// The keys that lead to the grain `key`.
fn path_of(arguments: &Bound) -> Result<Vec<String>> {
    let key = arguments["key"].to_string();
    Ok(key.split(arguments.text("delimiter")?).map(String::from).collect())
}

/// Stores a nested grain, and gives the top-level grain that holds it.
pub fn store_at(context: &Context, path: &[String], value: Option<Value>) -> Result<Map> {
    store_grain(context, path, value)?;
    Ok(map! { &path[0] => context.grain(&path[0])? })
}

/// Whether a grain above `path` has a value that storing under it would destroy.
fn is_under_scalar(context: &Context, path: &[String]) -> Result<bool> {
    for depth in 1..path.len() {
        match context.grain(&path[..depth].join(":"))? {
            Some(Value::List(_)) => unsupported!("a grain inside a list cannot be set"),
            Some(Value::Map(_)) | None => {}
            Some(scalar) => return Ok(scalar.as_str() != Some(&path[depth])),
        }
    }
    Ok(false)
}

/// Whether each grain above `path` is a map or is missing, as those above a list must be.
pub fn is_within_maps(context: &Context, path: &[String]) -> Result<bool> {
    if path.len() == 1 {
        return Ok(true);
    }
    let parent = context.grain(&path[..path.len() - 1].join(":"))?;
    Ok(!is_under_scalar(context, path)? && parent.is_none_or(|parent| parent.as_map().is_some()))
}

/// Whether putting `new` at `path`, in the place of `old`, would change the shape of the grains.
pub fn needs_force(
    context: &Context,
    path: &[String],
    old: Option<&Value>,
    new: &Value,
) -> Result<bool> {
    let replaces_structure =
        old.is_some_and(|old| !old.is_null() && (!old.is_scalar() || !new.is_scalar()));
    Ok(is_under_scalar(context, path)? || replaces_structure)
}

/// The function `grains.append`. As in Salt, a refusal is a result in words, and not an error.
pub fn append(context: &Context, arguments: Bound) -> Result<Returned> {
    let (path, key, value) = (path_of(&arguments)?, &arguments["key"], &arguments["val"]);
    let mut items = match context.grain(&path.join(":"))? {
        _ if !is_within_maps(context, &path)? => {
            return Ok(format!("{key} is under a grain that is not a map").into());
        }
        Some(Value::List(items)) => items,
        Some(other) if arguments.flag("convert") => other.one_or_many().into(),
        Some(_) => return Ok(format!("{key} is not a list; convert=True makes it one").into()),
        None => vec![],
    };
    if items.contains(value) {
        return Ok(format!("{key} already has {value}").into());
    }
    items.extend_from_slice(value.as_list().unwrap_or(std::slice::from_ref(value)));
    Ok(store_at(context, &path, Some(items.into()))?.into())
}

/// The function `grains.remove`, whose refusals are results too.
pub fn remove(context: &Context, arguments: Bound) -> Result<Returned> {
    let (path, key, value) = (path_of(&arguments)?, &arguments["key"], &arguments["val"]);
    let Value::List(mut items) = context.grain(&path.join(":"))?.unwrap_or(Value::List(vec![]))
    else {
        return Ok(format!("{key} is not a list").into());
    };
    let Some(index) = items.iter().position(|item| item == value) else {
        return Ok(format!("{key} does not have {value}").into());
    };
    items.remove(index);
    Ok(store_at(context, &path, Some(items.into()))?.into())
}

/// The functions `grains.delval` and `grains.delkey`. The latter is always destructive.
pub fn delete(context: &Context, mut arguments: Bound) -> Result<Returned> {
    arguments.named.extend(map! { "val" => Value::Null, "delimiter" => ":" });
    arguments.named.or_insert("destructive", true);
    set(context, arguments)
}

/// The function `grains.set`. As in Salt, its result has the shape of a state's.
pub fn set(context: &Context, arguments: Bound) -> Result<Returned> {
    let (path, key, value) = (path_of(&arguments)?, &arguments["key"], &arguments["val"]);
    let (old, new) = (context.grain(&path.join(":"))?, kept(value, &arguments));
    let (result, comment, changes) = if old.is_some() && old == new {
        (true, format!("{key} has this value already"), Map::new())
    } else if needs_force(context, &path, old.as_ref(), value)? && !arguments.flag("force") {
        (
            false,
            format!("setting {key} would replace other data, which needs force=True"),
            Map::new(),
        )
    } else {
        (true, String::new(), store_at(context, &path, new)?)
    };
    Ok(map! { "comment" => comment, "changes" => changes, "result" => result }.into())
}
