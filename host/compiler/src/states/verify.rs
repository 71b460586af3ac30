//! Checks the shape of each declaration.

use hostctl_sandbox::Problem;
use hostctl_value::Value;

use super::declaration::{REQUISITES, argument};
use super::high::High;

/// Fails at the first declaration that has the wrong shape.
pub fn all(high: &High) -> Result<(), Problem> {
    for (id, declaration) in &high.states {
        if id.as_str().is_none() {
            return Err(
                declaration.fault(id, format!("has {} as its ID; put the ID in quotes", id.kind()))
            );
        }
        declaration
            .modules()
            .try_for_each(|(module, items)| call(module, items))
            .map_err(|what| declaration.fault(id, what))?;
    }
    Ok(())
}

fn call(module: &str, items: &Value) -> Result<(), String> {
    let items = match items {
        Value::List(items) => items,
        Value::Null => {
            return Err(format!(
                "has '{module}:' with no arguments; leave out the colon, or write '{module}: []'"
            ));
        }
        other => {
            return Err(format!(
                "must give '{module}' a list, in which each argument starts with '- ', not {}",
                other.kind()
            ));
        }
    };
    let functions: Vec<&str> = items.iter().filter_map(Value::as_str).collect();
    // The words themselves are not shown: an argument that lost its colon may hold a secret.
    if functions.iter().any(|function| function.trim().contains(' ')) {
        return Err(format!(
            "has an item with a space in it under '{module}'; is an argument missing its ': '?"
        ));
    }
    match functions.len() {
        0 => return Err(format!("names no function of '{module}'")),
        1 => {}
        _ => {
            return Err(format!(
                "names more than one function of '{module}'; is an argument missing its ': '?"
            ));
        }
    }
    for item in items {
        if item.as_map().is_some_and(|map| map.is_empty()) {
            return Err(format!("has an empty map among the arguments of '{module}'"));
        }
        let Some((key, value)) =
            argument(item).filter(|(key, _)| *key == "names" || REQUISITES.contains(key))
        else {
            continue;
        };
        let entries = value
            .as_list()
            .ok_or_else(|| format!("must give '{key}' a list, not {}", value.kind()))?;
        if key == "names" {
            continue;
        }
        entries.iter().try_for_each(|entry| requisite(key, entry))?;
        if item.as_map().is_some_and(|map| map.len() > 1) {
            return Err(format!(
                "has other keys beside '{key}' in one argument; is a '- ' missing?"
            ));
        }
    }
    Ok(())
}

fn requisite(key: &str, entry: &Value) -> Result<(), String> {
    if entry.as_str().is_some() {
        return Ok(());
    }
    match argument(entry).filter(|_| entry.as_map().is_some_and(|map| map.len() == 1)) {
        Some((module, _)) if module.contains('.') => Err(dotted(key, module)),
        Some((_, target)) if target.is_scalar() => Ok(()),
        _ => Err(format!("must list IDs or `module: ID` pairs under '{key}'")),
    }
}

/// The message for a requisite that names a function where only its module belongs.
pub fn dotted(key: &str, call: &str) -> String {
    format!(
        "names '{call}' under '{key}', where only the module belongs; write '{}'",
        call.split('.').next().unwrap_or(call)
    )
}
