//! Targets such as `roles:web*`, matched against grains or pillar. Case is ignored in values.

use hostctl_data::glob;
use hostctl_data::traverse::{step, typed_key};
use hostctl_value::{Map, Value};

#[derive(Clone, Copy)]
pub enum Comparison {
    Glob,
    Regex,
    Exact,
}

/// The delimiter may also occur in the value, so each way of splitting the target is tried.
pub fn matches(table: &Map, target: &str, delimiter: &str, comparison: Comparison) -> bool {
    if delimiter.is_empty() {
        return false;
    }
    target.match_indices(delimiter).any(|(at, _)| {
        let (path, pattern) = (&target[..at], &target[at + delimiter.len()..]);
        if path == "*" {
            return !table.is_empty() && comparison.in_map(table, target);
        }
        match follow(table, path, delimiter) {
            None => false,
            Some(Value::Map(map)) => !map.is_empty() && comparison.in_map(map, pattern),
            Some(Value::List(items)) => items.iter().any(|item| {
                item.as_map().is_some_and(|map| comparison.in_map(map, pattern))
                    || comparison.holds(item, pattern)
            }),
            Some(scalar) => comparison.holds(scalar, pattern),
        }
    })
}

pub fn follow<'a>(table: &'a Map, path: &str, delimiter: &str) -> Option<&'a Value> {
    let mut names = path.split(delimiter);
    let first = names.next()?;
    names.try_fold(table.get(first).or_else(|| table.get_key(&typed_key(first)?))?, |here, name| {
        step(&here, &name.into())
    })
}

impl Comparison {
    fn holds(self, value: &Value, pattern: &str) -> bool {
        let (text, pattern) = (value.to_string().to_lowercase(), pattern.to_lowercase());
        match self {
            Comparison::Glob => glob::matches(&pattern, &text),
            Comparison::Regex => super::starts_with_pattern(&pattern, &text).unwrap_or(false),
            Comparison::Exact => text == pattern,
        }
    }

    /// A pattern matches a map by one of its keys; after `*:`, by any value too.
    fn in_map(self, map: &Map, pattern: &str) -> bool {
        let (any_value, pattern) =
            pattern.strip_prefix("*:").map_or((false, pattern), |rest| (true, rest));
        let in_value = |value: &Value| match value {
            Value::Map(inner) => self.in_map(inner, pattern),
            Value::List(items) => items.iter().any(|item| self.holds(item, pattern)),
            scalar => self.holds(scalar, pattern),
        };
        pattern == "*"
            || map.contains(pattern)
            || map.keys().any(|key| self.holds(key, pattern))
            || matches(map, pattern, ":", self)
            || (any_value && map.values().any(in_value))
    }
}
