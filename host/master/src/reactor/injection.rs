//! Keeps what a minion sends from becoming part of a reactor file's YAML.
//!
//! A template writes an event's text into YAML, where a line break or a quote could start a reaction
//! of the minion's own. So the file is rendered again with each such character made harmless, and
//! the two results may differ only in those characters.

use hostctl_value::{Map, Value};

use crate::Result;
use crate::error::of_tree;

/// The characters that can mean something in YAML at any place in a scalar.
const ANYWHERE: &str = "\"'\\#,[]{}\u{2028}\u{2029}\u{feff}";
/// Those that can only at its start.
const AT_START: &str = "!%&*-?>@`| ";
const STAND_IN: char = '_';

fn harmless(text: &str) -> String {
    let mut characters = text.chars().enumerate().peekable();
    std::iter::from_fn(|| {
        let (index, each) = characters.next()?;
        let ends_a_key =
            each == ':' && characters.peek().is_none_or(|(_, next)| next.is_whitespace());
        let is_syntax = each.is_control()
            || ANYWHERE.contains(each)
            || ends_a_key
            || (index == 0 && AT_START.contains(each));
        Some(if is_syntax { STAND_IN } else { each })
    })
    .collect()
}

/// The text with a stand-in for each character that [`harmless`] might have replaced.
fn blurred(text: &str) -> String {
    text.replace(
        |each: char| {
            each.is_control() || each == ':' || ANYWHERE.contains(each) || AT_START.contains(each)
        },
        "_",
    )
}

fn with_texts(value: &Value, change: fn(&str) -> String) -> Value {
    match value {
        Value::Str(text) => change(text).into(),
        Value::Bytes(bytes) => change(&String::from_utf8_lossy(bytes)).into(),
        Value::List(items) => items.iter().map(|item| with_texts(item, change)).collect(),
        Value::Map(map) => Value::Map(
            map.iter()
                .map(|(key, value)| (with_texts(key, change), with_texts(value, change)))
                .collect(),
        ),
        other => other.clone(),
    }
}

/// Whether two renders have the same structure, and scalars that differ only in YAML's characters.
fn is_alike(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::List(one), Value::List(other)) => {
            one.len() == other.len()
                && one.iter().zip(other).all(|(one, other)| is_alike(one, other))
        }
        (Value::Map(one), Value::Map(other)) => {
            // A template may have sorted the keys, which the stand-ins put in another order.
            let [one, other] = [one, other].map(|map| {
                let mut pairs: Vec<_> =
                    map.iter().map(|(key, value)| (blurred(&key.to_string()), value)).collect();
                pairs.sort_by(|one, other| one.0.cmp(&other.0));
                pairs
            });
            one.len() == other.len()
                && one
                    .iter()
                    .zip(&other)
                    .all(|(one, other)| one.0 == other.0 && is_alike(one.1, other.1))
        }
        _ => {
            one.is_scalar()
                && other.is_scalar()
                && blurred(&one.to_string()) == blurred(&other.to_string())
        }
    }
}

/// Renders with `context`, and fails if its text has been read as anything but text.
pub fn render_as_data(context: Map, render: impl Fn(&Map) -> Result<Value>) -> Result<Value> {
    let rendered = render(&context)?;
    let Value::Map(plain) = with_texts(&context.clone().into(), harmless) else {
        return Ok(rendered);
    };
    let is_sound = !rendered.is_truthy()
        || plain == context
        || render(&plain).is_ok_and(|other| is_alike(&rendered, &other));
    let advice =
        "the event's text changes the file's YAML; write each value that it quotes with `| json`";
    is_sound.then_some(rendered).ok_or_else(|| of_tree(advice))
}
