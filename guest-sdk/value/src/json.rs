//! JSON as Python's `json` module reads and writes it: exact integers, and the same bytes out.

use std::cmp::Ordering;
use std::fmt::Write;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::{Value, python};

#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct ParseError {
    pub problem: String,
    /// The byte of the input at which the problem was found.
    pub offset: usize,
}

impl ParseError {
    /// The line of `text`, counted from 1, that holds the problem.
    pub fn line_in(&self, text: &str) -> usize {
        1 + text.bytes().take(self.offset).filter(|byte| *byte == b'\n').count()
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    #[error("{0} cannot be written as JSON")]
    Unwritable(&'static str),
    #[error("the keys of a map cannot be sorted, because they are of different types")]
    MixedKeys,
}

pub fn parse(text: &str, max_depth: usize) -> Result<Value, ParseError> {
    let reader = Reader { whole: text, max_depth };
    reader.value(reader.piece::<&RawValue>(text)?.get(), 0)
}

/// Takes a document apart one level at a time. Reading it in one go would round large integers.
struct Reader<'a> {
    whole: &'a str,
    max_depth: usize,
}

impl<'a> Reader<'a> {
    fn value(&self, text: &'a str, depth: usize) -> Result<Value, ParseError> {
        Ok(match text.as_bytes()[0] {
            b'{' | b'[' if depth >= self.max_depth => {
                return Err(self.error(
                    text,
                    0,
                    format!("data is nested more than {} deep", self.max_depth),
                ));
            }
            b'{' => {
                let entries: IndexMap<String, &RawValue, RandomState> = self.piece(text)?;
                let entries = entries
                    .into_iter()
                    .map(|(key, raw)| Ok((key, self.value(raw.get(), depth + 1)?)));
                Value::Map(entries.collect::<Result<_, _>>()?)
            }
            b'[' => {
                let items: Vec<&RawValue> = self.piece(text)?;
                items
                    .iter()
                    .map(|raw| self.value(raw.get(), depth + 1))
                    .collect::<Result<_, _>>()?
            }
            b'"' => Value::Str(self.piece(text)?),
            b'n' => Value::Null,
            first @ (b't' | b'f') => Value::Bool(first == b't'),
            _ if text.contains(['.', 'e', 'E']) => Value::Float(self.piece(text)?),
            _ => python::parse_int(text, 10)
                .ok_or_else(|| self.error(text, 0, "a number is too long".into()))?,
        })
    }

    fn piece<T: serde::Deserialize<'a>>(&self, text: &'a str) -> Result<T, ParseError> {
        serde_json::from_str(text).map_err(|error| {
            let lines_before = text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let offset =
                lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            let message = error.to_string();
            let problem =
                message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
            self.error(text, offset, problem.into())
        })
    }

    fn error(&self, piece: &str, offset: usize, problem: String) -> ParseError {
        ParseError { problem, offset: piece.as_ptr().addr() - self.whole.as_ptr().addr() + offset }
    }
}

/// The options of Python's `json.dumps`.
#[derive(Clone, Debug, Default)]
pub struct Style {
    /// One level of indentation. Without it, everything is on one line.
    pub indent: Option<String>,
    /// What goes between items, and between a key and its value.
    pub separators: Option<(String, String)>,
    pub sort_keys: bool,
    pub ascii_only: bool,
    /// JSON has no bytes. With this, Python's literal for them is written, as Salt prints it.
    pub spell_out_bytes: bool,
}

pub fn write(value: &Value, style: &Style) -> Result<String, WriteError> {
    let (between_items, after_key) = match &style.separators {
        Some((between_items, after_key)) => (between_items.as_str(), after_key.as_str()),
        None => (if style.indent.is_some() { "," } else { ", " }, ": "),
    };
    let mut writer = Writer { out: String::new(), style, between_items, after_key };
    writer.value(value, 0)?;
    Ok(writer.out)
}

struct Writer<'a> {
    out: String,
    style: &'a Style,
    between_items: &'a str,
    after_key: &'a str,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<(), WriteError> {
        match value {
            Value::Str(text) => self.string(text),
            Value::List(items) => {
                self.container(['[', ']'], items, depth, |writer, item| {
                    writer.value(item, depth + 1)
                })?;
            }
            Value::Map(map) if self.style.sort_keys => {
                let mut entries: Vec<_> = map.iter().collect();
                python::sort_by_scalar(&mut entries, |entry| entry.0)
                    .ok_or(WriteError::MixedKeys)?;
                self.object(entries, depth)?;
            }
            Value::Map(map) => self.object(map, depth)?,
            Value::Int(number) => _ = write!(self.out, "{number}"),
            Value::Bytes(_) if self.style.spell_out_bytes => self.string(&value.to_string()),
            other => self.out.push_str(&literal(other)?),
        }
        Ok(())
    }

    fn object<'v>(
        &mut self,
        entries: impl IntoIterator<Item = (&'v Value, &'v Value)>,
        depth: usize,
    ) -> Result<(), WriteError> {
        self.container(['{', '}'], entries, depth, |writer, (key, value)| {
            match key {
                Value::Str(text) => writer.string(text),
                other => writer.string(&literal(other)?),
            }
            writer.out.push_str(writer.after_key);
            writer.value(value, depth + 1)
        })
    }

    fn container<T>(
        &mut self,
        [open, close]: [char; 2],
        items: impl IntoIterator<Item = T>,
        depth: usize,
        mut write_item: impl FnMut(&mut Self, T) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        self.out.push(open);
        let mut is_empty = true;
        for item in items {
            if !std::mem::take(&mut is_empty) {
                self.out.push_str(self.between_items);
            }
            self.new_line(depth + 1);
            write_item(self, item)?;
        }
        if !is_empty {
            self.new_line(depth);
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if let Some(indent) = &self.style.indent {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n(indent.as_str(), depth));
        }
    }

    fn string(&mut self, text: &str) {
        let is_plain = |byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\';
        if text.bytes().all(is_plain) {
            return self.out.extend(["\"", text, "\""]);
        }
        let quoted = serde_json::to_string(text).expect("a string is always valid JSON");
        if !self.style.ascii_only {
            return self.out.push_str(&quoted);
        }
        for unit in quoted.encode_utf16() {
            match unit.cmp(&0x7f) {
                Ordering::Less => self.out.push(char::from(unit as u8)),
                _ => _ = write!(self.out, "\\u{unit:04x}"),
            }
        }
    }
}

fn literal(value: &Value) -> Result<String, WriteError> {
    Ok(match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Float(number) if number.is_nan() => "NaN".into(),
        Value::Float(number) if number.is_infinite() => {
            value.to_string().replace("inf", "Infinity")
        }
        Value::Int(_) | Value::BigInt(_) | Value::Float(_) => value.to_string(),
        other => return Err(WriteError::Unwritable(other.kind())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_type_and_every_digit() {
        let text = r#"{"b": 123456789012345678901234567890, "a": [1.0, 1e+22, -0.0, 1]}"#;
        assert_eq!(write(&parse(text, 5).unwrap(), &Style::default()).unwrap(), text);
    }

    #[test]
    fn ascii_output_uses_surrogate_pairs() {
        let style = Style { ascii_only: true, ..Style::default() };
        assert_eq!(write(&"é😀\n".into(), &style).unwrap(), r#""\u00e9\ud83d\ude00\n""#);
    }

    #[test]
    fn an_error_points_at_its_byte() {
        assert_eq!(parse("{\n \"a\": ?}", 5).unwrap_err().offset, 8);
        assert_eq!(parse("[[[1]]]", 2).unwrap_err().offset, 2);
    }
}
