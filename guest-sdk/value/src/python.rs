//! Python's way of printing, parsing and ordering plain values. Salt's results depend on it.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use crate::{BigInt, Value};

/// Python refuses longer decimal integers, because converting them takes quadratic time.
pub const MAX_INT_DIGITS: usize = 4300;

/// Parses an optional sign and digits.
pub fn parse_int(text: &str, radix: u32) -> Option<Value> {
    if let Ok(number) = i64::from_str_radix(text, radix) {
        return Some(Value::Int(number));
    }
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if digits.len() > MAX_INT_DIGITS || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return None;
    }
    BigInt::parse_bytes(text.as_bytes(), radix).map(Value::from)
}

/// The shortest text that reads back as `number`, with an exponent outside 0.0001 to 1e16.
pub fn float_repr(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    let scientific = format!("{number:e}");
    let (mantissa, exponent) = split_exponent(&scientific);
    match exponent {
        -4..16 if number.fract() == 0.0 => format!("{number}.0"),
        -4..16 => number.to_string(),
        _ => format!("{mantissa}e{exponent:+03}"),
    }
}

/// Splits what Rust's `{:e}` prints for a finite number.
pub fn split_exponent(scientific: &str) -> (&str, i32) {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    (mantissa, exponent.parse().unwrap_or(0))
}

pub fn is_printable(character: char) -> bool {
    // The standard library shows its table only through this, and treats a first character apart.
    match character {
        ' '..='~' => true,
        _ => String::from_iter([' ', character]).escape_debug().nth(1) == Some(character),
    }
}

/// Appends `character` as a `\x`, `\u` or `\U` escape.
pub fn push_escape(out: &mut String, character: char) {
    _ = match u32::from(character) {
        code @ ..=0xff => write!(out, "\\x{code:02x}"),
        code @ ..=0xffff => write!(out, "\\u{code:04x}"),
        code => write!(out, "\\U{code:08x}"),
    };
}

pub fn str_repr(text: &str) -> String {
    quoted(text, is_printable)
}

pub fn bytes_repr(bytes: &[u8]) -> String {
    let text: String = bytes.iter().copied().map(char::from).collect();
    format!("b{}", quoted(&text, |character| matches!(character, ' '..='~')))
}

fn quoted(text: &str, printable: fn(char) -> bool) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut out = String::with_capacity(text.len() + 2);
    out.push(quote);
    for character in text.chars() {
        match character {
            '\n' | '\r' | '\t' | '\\' => out.extend(character.escape_default()),
            _ if character == quote => out.extend(['\\', quote]),
            _ if printable(character) => out.push(character),
            _ => push_escape(&mut out, character),
        }
    }
    out.push(quote);
    out
}

/// Python's `repr`.
pub fn repr(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str_repr)
}

/// Python's `str`.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => out.pad("None"),
            Value::Bool(flag) => out.pad(if *flag { "True" } else { "False" }),
            Value::Int(number) => number.fmt(out),
            Value::BigInt(number) => number.fmt(out),
            Value::Float(number) => out.pad(&float_repr(*number)),
            Value::Str(text) => out.pad(text),
            Value::Bytes(bytes) => out.pad(&bytes_repr(bytes)),
            Value::List(items) => {
                write!(out, "[{}]", items.iter().map(repr).collect::<Vec<_>>().join(", "))
            }
            Value::Map(map) => {
                let entries =
                    map.iter().map(|(key, value)| format!("{}: {}", repr(key), repr(value)));
                write!(out, "{{{}}}", entries.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// Sorts by a key that is text throughout, bytes throughout or a number throughout. Any other
/// mixture has no order in Python: it gives `None`, and `items` stay as they were.
pub fn sort_by_scalar<T>(items: &mut [T], key: impl Fn(&T) -> &Value) -> Option<()> {
    let number = |value: &Value| value.as_float().or_else(|| value.as_whole()?.as_float());
    let compare = |a: &T, b: &T| match (key(a), key(b)) {
        (Value::Str(a), Value::Str(b)) => Some(a.cmp(b)),
        (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (a, b) => Some(number(a)?.total_cmp(&number(b)?)),
    };
    items.windows(2).try_for_each(|pair| compare(&pair[0], &pair[1]).map(drop))?;
    items.sort_by(|a, b| compare(a, b).unwrap_or(Ordering::Equal));
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_print_as_in_python() {
        let printed =
            [1.0, 0.1, 1e16, 1e15, 0.0001, 0.00001, -1.5e300, f64::NAN, -0.0].map(float_repr);
        let python = "1.0 0.1 1e+16 1000000000000000.0 0.0001 1e-05 -1.5e+300 nan -0.0";
        assert_eq!(printed.join(" "), python);
    }

    #[test]
    fn strings_are_quoted_as_in_python() {
        assert_eq!(str_repr("it's"), "\"it's\"");
        assert_eq!(str_repr("'\"\n\u{7f}é\u{a0}e\u{301}"), "'\\'\"\\n\\x7fé\\xa0e\u{301}'");
    }
}
