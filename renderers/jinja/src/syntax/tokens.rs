//! minijinja's tokens, with true line numbers and Python's reading of literals.

use std::borrow::Cow;

use hostctl_sdk::value::BigInt;
use minijinja::machinery::{self, Token};
use minijinja::syntax::SyntaxConfig;

use crate::error::{Error, Result, error, fail};
use crate::object::Obj;

pub enum Kind<'a> {
    Text {
        trimmed_by: Option<u32>,
    },
    Name,
    /// An operator or a bracket; the lexeme's text says which.
    Symbol,
    Literal(Obj),
    Delimiter(Token<'a>),
    End,
}

pub struct Lexeme<'a> {
    pub kind: Kind<'a>,
    pub text: &'a str,
    pub line: u32,
}

/// The source with a plain space for each no-break space, or the like, between the tokens of a tag.
/// Jinja takes those for white space, and minijinja stops at them.
pub fn with_plain_spaces<'a>(source: &'a str, syntax: &SyntaxConfig) -> Cow<'a, str> {
    let is_odd = |character: char| character.is_whitespace() && !character.is_ascii();
    let mut source = Cow::Borrowed(source);
    while !source.is_ascii() && source.contains(is_odd) {
        let tokens =
            machinery::tokenize(&source, false, syntax.clone()).map_while(|token| token.ok());
        let start = tokens.last().map_or(0, |(_, span)| span.end_offset as usize);
        let gap = start..source.len() - source[start..].trim_start().len();
        if !source[gap.clone()].contains(is_odd) {
            break;
        }
        let plain = source[gap.clone()].replace(is_odd, " ");
        source.to_mut().replace_range(gap, &plain);
    }
    source
}

/// On failure, also gives the line.
pub fn lexemes(
    source: &str,
    syntax: SyntaxConfig,
    first_line: u32,
) -> std::result::Result<Vec<Lexeme<'_>>, (Error, u32)> {
    let tag_end = syntax.block_delimiters().1.to_owned();
    let mut all = Vec::with_capacity(source.len() / 6);
    // The lexer's own line numbers stop at 65,535.
    let (mut line, mut counted, mut previous_end) = (first_line, 0, 0);
    for token in machinery::tokenize(source, false, syntax) {
        let (token, span) = token.map_err(|problem| {
            let rest = &source[previous_end..];
            let start = previous_end + rest.len() - rest.trim_start().len();
            let detail = problem.detail().unwrap_or("invalid escape in a string");
            (error!("syntax error: {detail}"), line + breaks(&source[counted..start]))
        })?;
        let (start, end) = (span.start_offset as usize, span.end_offset as usize);
        line += breaks(&source[counted..start]);
        counted = start;
        let (kind, text) = match token {
            Token::TemplateData(_)
                if follows_trimmed_raw_tag(&source[previous_end.min(start)..start], &tag_end) =>
            {
                (Kind::Text { trimmed_by: None }, &source[start - 1..end])
            }
            Token::TemplateData(text) => {
                let skipped = &source[previous_end.min(start)..start];
                let trimmed_breaks = breaks(&skipped[skipped.trim_end().len()..]);
                (
                    Kind::Text { trimmed_by: (trimmed_breaks > 0).then(|| line - trimmed_breaks) },
                    text,
                )
            }
            other => (
                kind(other, &source[start..end]).map_err(|problem| (problem, line))?,
                &source[start..end],
            ),
        };
        all.push(Lexeme { kind, text, line });
        previous_end = end;
    }
    all.push(Lexeme { kind: Kind::End, text: "", line });
    Ok(all)
}

/// Jinja's `trim_blocks` spares the line break after `{% raw %}`, and minijinja's does not.
fn follows_trimmed_raw_tag(skipped: &str, tag_end: &str) -> bool {
    let tag = skipped.strip_suffix('\n').and_then(|tag| tag.strip_suffix(tag_end));
    tag.and_then(|tag| tag.trim_end().strip_suffix("raw"))
        .is_some_and(|start| !start.ends_with("end"))
}

fn breaks(text: &str) -> u32 {
    text.bytes().filter(|byte| *byte == b'\n').count() as u32
}

fn kind<'a>(token: Token<'a>, text: &str) -> Result<Kind<'a>> {
    Ok(match token {
        Token::Ident(_) => Kind::Name,
        Token::Str(content) => Kind::Literal(content.into()),
        Token::String(_) => Kind::Literal(unescape(&text[1..text.len() - 1])?.into()),
        Token::Int(1..) if text.starts_with('0') && text.as_bytes()[1].is_ascii_digit() => {
            fail!("syntax error: a number cannot start with 0; quote it, or write 0o for octal")
        }
        Token::Int(number) => Kind::Literal(
            i64::try_from(number).map_or_else(|_| BigInt::from(number).into(), Obj::Int),
        ),
        Token::Int128(number) => Kind::Literal(BigInt::from(*number).into()),
        Token::Float(_) if text.ends_with('.') => {
            fail!("syntax error: a digit must follow a decimal point")
        }
        Token::Float(number) => Kind::Literal(Obj::Float(number)),
        Token::VariableStart | Token::VariableEnd | Token::BlockStart | Token::BlockEnd => {
            Kind::Delimiter(token)
        }
        _ => Kind::Symbol,
    })
}

fn unescape(content: &str) -> Result<String> {
    let mut out = String::with_capacity(content.len());
    let mut rest = content;
    while let Some((before, escape)) = rest.split_once('\\') {
        out.push_str(before);
        let code = |digits: Option<&str>, radix| {
            let character =
                digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, radix).ok()?));
            character.ok_or_else(|| error!("syntax error: invalid escape in a string"))
        };
        let octal_digits =
            escape.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
        let (character, length) = match escape.chars().next().unwrap_or_default() {
            '\n' => (None, 1),
            'x' => (Some(code(escape.get(1..3), 16)?), 3),
            'u' => (Some(code(escape.get(1..5), 16)?), 5),
            'U' => (Some(code(escape.get(1..9), 16)?), 9),
            'N' => fail!("the escape \\N{{name}} is not supported"),
            '0'..='7' => (Some(code(escape.get(..octal_digits), 8)?), octal_digits),
            letter => match "\\'\"abfnrtv".find(letter) {
                Some(index) => (Some(char::from(b"\\'\"\x07\x08\x0c\n\r\t\x0b"[index])), 1),
                None => (Some('\\'), 0),
            },
        };
        out.extend(character);
        rest = &escape[length..];
    }
    Ok(out + rest)
}
