//! Splits a PostgreSQL query into its statements, and puts each parameter in as a quoted literal.
//!
//! Salt's driver does the same, and queries rely on it: the server cannot bind a parameter in `SET`,
//! in a query of several statements, or where it cannot infer a type, as in `concat($1, 'x')`.

use hostctl_value::Value;
use postgres_protocol::escape::escape_literal;

use crate::{Error, Result};

/// The statements of `script`, without comments. `$1` inside quotes is left as it is.
pub fn statements(script: &str, parameters: &[Value]) -> Result<Vec<String>> {
    let (mut all, mut current, mut rest) = (Vec::new(), String::new(), script);
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_length(rest));
        match token.strip_prefix('$').and_then(|digits| digits.parse::<usize>().ok()) {
            Some(number) => {
                let missing = || Error::Failed(format!("the query has no parameter for ${number}"));
                current += &literal(parameters.get(number.wrapping_sub(1)).ok_or_else(missing)?);
            }
            None if token == ";" => all.push(std::mem::take(&mut current)),
            None if token.starts_with("--") || token.starts_with("/*") => current.push(' '),
            None => current += token,
        }
        rest = after;
    }
    all.push(current);
    all.retain(|statement| !statement.trim().is_empty());
    Ok(all)
}

/// The spaces keep a literal from joining what stands before or after it.
fn literal(value: &Value) -> String {
    match value {
        Value::Null => " NULL ".into(),
        Value::Bytes(bytes) => format!(
            " decode('{}', 'base64') ",
            base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes)
        ),
        text => format!(" {} ", escape_literal(&text.to_string())),
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii()
}

/// The length of the comment, quoted text, name, parameter or single character that `text` starts
/// with. What is not closed runs to the end.
fn token_length(text: &str) -> usize {
    let through = |from: usize, end: &str| {
        text[from..].find(end).map_or(text.len(), |at| from + at + end.len())
    };
    let run = |from: usize, holds: fn(char) -> bool| {
        text.len() - text[from..].trim_start_matches(holds).len()
    };
    match text.as_bytes() {
        [b'-', b'-', ..] => text.find(['\n', '\r']).unwrap_or(text.len()),
        [b'/', b'*', ..] => comment_length(text.as_bytes()),
        [b'\'', ..] => through(1, "'"),
        [b'"', ..] => through(1, "\""),
        [b'e' | b'E', b'\'', ..] => escaped_length(text.as_bytes()),
        [b'$', b'0'..=b'9', ..] => run(1, |next| next.is_ascii_digit()),
        [b'$', ..] => match run(1, is_in_name) {
            tag if text[tag..].starts_with('$') => through(tag + 1, &text[..=tag]),
            _ => 1,
        },
        _ => run(0, |next| is_in_name(next) || next == '$').max(1),
    }
}

/// Comments nest.
fn comment_length(text: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        (at, depth) = match text[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

/// In `E'...'`, a backslash escapes the next character.
fn escaped_length(text: &[u8]) -> usize {
    let mut at = 2;
    while at < text.len() {
        match text[at..] {
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

#[test]
fn parameters_go_only_outside_quotes_and_stay_text() {
    let split = |script| statements(script, &["a'; b\\".into()]).unwrap();
    assert_eq!(split("set x=$1; select 1; -- $2"), [r"set x=  E'a''; b\\' ", " select 1"]);
    for quoted in ["'$1;'", "\"$1;\"", r"E'\'$1;'", "$$$1;$$", "$q$ $$ $1; $q$", "a$1", "'é''$1"] {
        assert_eq!(split(quoted), [quoted]);
    }
    assert_eq!(split("a/* /* */ $1; */b"), ["a b"]);
    assert!(statements("$0", &[]).is_err());
}
