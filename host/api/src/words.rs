//! Arguments as Salt's commands take them: each is YAML if it looks meant to be.

use hostctl_value::{DEFAULT_DEPTH, Map, Value, json};
use hostctl_yaml::Bounds;

/// The positional arguments, and those written `key=value`.
pub fn parse_arguments(words: &[String]) -> (Vec<Value>, Map) {
    let (mut positional, mut keywords) = (Vec::new(), Map::new());
    for word in words {
        match keyword_argument(word) {
            Some((key, value)) => _ = keywords.insert(key, value),
            None => positional.push(value_of(word)),
        }
    }
    (positional, keywords)
}

/// The name and the value of a word that is written `key=value`.
pub fn keyword_argument(word: &str) -> Option<(&str, Value)> {
    let is_key = |key: &str| {
        key.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && key.chars().all(|next| next.is_alphanumeric() || "_.-".contains(next))
    };
    let (key, rest) =
        word.split_once('=').filter(|(key, rest)| is_key(key) && !rest.starts_with('='))?;
    Some((key, value_of(rest)))
}

/// `echo a: b` and `- x` stay text, though YAML would make a map and a list of them.
fn value_of(word: &str) -> Value {
    let read = json::parse(word, DEFAULT_DEPTH).ok().filter(|value| !value.is_scalar());
    let read = read.or_else(|| hostctl_yaml::load(word, Bounds::default()).ok());
    let is_meant = |value: &Value| match value {
        Value::Map(_) | Value::List(_) => word.starts_with(['{', '[']),
        Value::Str(_) => word.starts_with(['"', '\'']) && word.ends_with(['"', '\'']),
        Value::Null => ["null", "~"].contains(&word),
        _ => !word.contains(['#', '_', ' ']),
    };
    if word == "None" { Value::Null } else { read.filter(is_meant).unwrap_or_else(|| word.into()) }
}
