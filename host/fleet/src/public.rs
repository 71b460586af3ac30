//! Tells which text may be shown, by comparing it with that of a compile that had no real secret.
//! A list of encodings cannot do that, since a template can derive anything from a secret.

use std::collections::HashSet;

use hostctl_value::Value;

use crate::mask::{HIDDEN, Mask, map_scalars};

/// The lines of a compile whose secrets were stand-ins.
#[derive(Default)]
pub struct PublicLines {
    /// The lines that hold no stand-in.
    plain: HashSet<String>,
    /// The other lines, with their stand-ins masked.
    masked: HashSet<String>,
}

/// Whether `line` is `masked`, with any text in the place of each mask.
fn fits(masked: &str, line: &str) -> bool {
    let Some((start, rest)) = masked.split_once(HIDDEN) else { return false };
    let (middle, end) = rest.rsplit_once(HIDDEN).unwrap_or(("", rest));
    let between = line.strip_prefix(start).and_then(|line| line.strip_suffix(end));
    let found = |left| {
        middle.split(HIDDEN).try_fold(left, |left: &str, part| Some(left.split_once(part)?.1))
    };
    between.and_then(found).is_some()
}

impl PublicLines {
    pub fn add(&mut self, lines: Vec<String>, stand_ins: &Mask) {
        for line in lines {
            let masked = stand_ins.text(&line);
            if masked == line { &mut self.plain } else { &mut self.masked }.insert(masked);
        }
    }

    /// The text, with each line as [`PublicLines::shown`] gives it.
    pub fn text(&self, text: &str) -> String {
        text.split('\n').map(|line| self.shown(line)).collect::<Vec<_>>().join("\n")
    }

    /// Adds each line of each key and scalar in `value`.
    pub fn add_value(&mut self, value: &Value, stand_ins: &Mask) {
        match value {
            Value::List(items) => items.iter().for_each(|item| self.add_value(item, stand_ins)),
            Value::Map(map) => {
                map.keys().chain(map.values()).for_each(|item| self.add_value(item, stand_ins))
            }
            scalar => {
                self.add(scalar.to_string().split('\n').map(String::from).collect(), stand_ins)
            }
        }
    }

    /// The value, with each line of its keys and scalars as [`PublicLines::shown`] gives it.
    pub fn value(&self, value: &Value) -> Value {
        map_scalars(value, &|scalar| self.text(&scalar.to_string()))
    }

    /// The line itself if it is public, or else the fullest masked line that it fits, or else a
    /// mask alone.
    pub fn shown<'a>(&'a self, line: &'a str) -> &'a str {
        if self.plain.contains(line) {
            return line;
        }
        let fitting = self.masked.iter().filter(|masked| fits(masked, line));
        fitting.max_by_key(|masked| (masked.len(), *masked)).map_or(HIDDEN, String::as_str)
    }
}
