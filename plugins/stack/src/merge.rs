//! PillarStack's merging. A map picks its strategy under the key `__`; a list, in its first item.

use hostctl_sdk::{Diagnostic, Map, Value};

const MARKER: &str = "__";

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    MergeLast,
    MergeFirst,
    Overwrite,
    Remove,
}

fn strategy(marker: Option<&Value>) -> Result<Strategy, Diagnostic> {
    match marker.map(Value::as_str) {
        None | Some(Some("merge-last")) => Ok(Strategy::MergeLast),
        Some(Some("merge-first")) => Ok(Strategy::MergeFirst),
        Some(Some("overwrite")) => Ok(Strategy::Overwrite),
        Some(Some("remove")) => Ok(Strategy::Remove),
        _ => Err(Diagnostic::new("`__` must be merge-last, merge-first, overwrite or remove")),
    }
}

pub fn maps(mut stack: Map, mut layer: Map) -> Result<Map, Diagnostic> {
    let strategy = strategy(layer.remove(MARKER).as_ref())?;
    match strategy {
        Strategy::Remove => {
            stack.retain(|key, _| layer.get_key(key).is_none());
            return Ok(stack);
        }
        Strategy::Overwrite => stack = Map::new(),
        Strategy::MergeLast | Strategy::MergeFirst => {}
    }
    for (key, new) in layer {
        let merged = match stack.get_key_mut(&key).map(std::mem::take) {
            None => unmarked(new),
            Some(old) if strategy == Strategy::MergeFirst => values(unmarked(new), old)?,
            Some(old) => values(old, new)?,
        };
        stack.insert(key, merged);
    }
    Ok(stack)
}

fn values(lower: Value, upper: Value) -> Result<Value, Diagnostic> {
    Ok(match (lower, upper) {
        (Value::Map(lower), Value::Map(upper)) => maps(lower, upper)?.into(),
        (Value::List(lower), Value::List(upper)) => lists(lower, upper)?.into(),
        (_, upper) => unmarked(upper),
    })
}

fn lists(mut stack: Vec<Value>, mut layer: Vec<Value>) -> Result<Vec<Value>, Diagnostic> {
    Ok(match strategy(take_list_marker(&mut layer).as_ref())? {
        Strategy::MergeLast => [stack, layer].concat(),
        Strategy::MergeFirst => [layer, stack].concat(),
        Strategy::Overwrite => layer,
        Strategy::Remove => {
            stack.retain(|item| !layer.contains(item));
            stack
        }
    })
}

fn take_list_marker(items: &mut Vec<Value>) -> Option<Value> {
    let marker = items.first()?.get(MARKER)?.clone();
    items.remove(0);
    Some(marker)
}

fn unmarked(value: Value) -> Value {
    match value {
        Value::Map(mut map) => {
            map.remove(MARKER);
            Value::Map(map.into_iter().map(|(key, value)| (key, unmarked(value))).collect())
        }
        Value::List(mut items) => {
            take_list_marker(&mut items);
            Value::List(items)
        }
        scalar => scalar,
    }
}
