//! varstack's merging. A map picks its way under the key `__combine`; a list, in its first item.

use hostctl_sdk::{Map, Value};

const MARKER: &str = "__combine";

/// The way that a value names, which holds for all that is in it, or else the `inherited` one.
fn way<'a>(marked: Option<&'a Value>, inherited: &'a str) -> &'a str {
    let named = marked.and_then(|value| value.get(MARKER)?.as_str());
    named.filter(|name| ["merge", "replace", "remove"].contains(name)).unwrap_or(inherited)
}

/// What takes the place of `old`. As in varstack, nothing does if `new` is of another type.
pub fn merged(old: Value, new: &Value, inherited: &str) -> Option<Value> {
    match (old, new) {
        (Value::Map(mut old), Value::Map(entries)) => match way(Some(new), inherited) {
            "replace" => Some(new.clone()),
            "remove" => None,
            way => {
                for (key, value) in entries {
                    let Some(former) = old.get_key(key).cloned() else {
                        old.insert(key.clone(), value.clone());
                        continue;
                    };
                    // A key that is given an empty or a false value goes too.
                    match merged(former, value, way).filter(Value::is_truthy) {
                        Some(value) => _ = old.insert(key.clone(), value),
                        None => old.retain(|other, _| other != key),
                    }
                }
                Some(old.into())
            }
        },
        (Value::List(_), Value::List(items)) if way(items.first(), inherited) == "replace" => {
            Some(new.clone())
        }
        (Value::List(old), Value::List(items)) => Some([&old[..], items].concat().into()),
        (old, new) => {
            (std::mem::discriminant(&old) == std::mem::discriminant(new)).then(|| new.clone())
        }
    }
}

/// The data without its markers. Those inside a list's items stay.
pub fn unmarked(value: Value) -> Value {
    match value {
        Value::Map(map) => {
            let kept = map.into_iter().filter(|(key, _)| key.as_str() != Some(MARKER));
            Map::from_iter(kept.map(|(key, value)| (key, unmarked(value)))).into()
        }
        Value::List(items) if items.first().is_some_and(|first| first.get(MARKER).is_some()) => {
            items[1..].to_vec().into()
        }
        other => other,
    }
}
