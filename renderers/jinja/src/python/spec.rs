//! Lays out one value, for both `%` and `str.format`.

use hostctl_sdk::value::python::{float_repr, split_exponent};
use num_traits::Signed;

use super::number::Number;
use super::text;
use crate::error::{Result, fail};

/// Beyond this, a float has only zeros to show, and Rust's formatter gives up.
const MAX_PRECISION: usize = 10_000;

#[derive(Default)]
pub struct Spec {
    pub fill: Option<char>,
    /// One of `<`, `>`, `^` and `=`.
    pub align: Option<char>,
    /// What stands before a number that is not negative.
    pub sign: Option<char>,
    pub alternate: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

impl Spec {
    pub fn text(&self, text: &str) -> String {
        self.pad("", text::split_at_char(text, self.precision.unwrap_or(usize::MAX)).0, '<')
    }

    fn pad(&self, prefix: &str, body: &str, default_align: char) -> String {
        let (gap, fill) = (
            text::shortfall(body, self.width.saturating_sub(prefix.len())),
            self.fill.unwrap_or(' '),
        );
        let left = match self.align.unwrap_or(default_align) {
            '=' => return prefix.to_owned() + &text::pad(body, fill, gap, 0),
            '<' => 0,
            '^' => gap / 2,
            _ => gap,
        };
        text::pad(&format!("{prefix}{body}"), fill, left, gap - left)
    }

    /// The precision, which only `%` allows, is the least number of digits.
    pub fn integer(&self, number: Number) -> Result<String> {
        let (radix, prefix) = match self.kind {
            Some('b') => (2, "0b"),
            Some('o') => (8, "0o"),
            Some('x' | 'X') => (16, "0x"),
            _ => (10, ""),
        };
        let whole = number.whole()?;
        let digits = whole.magnitude().to_str_radix(radix);
        let digits =
            text::pad(&digits, '0', text::shortfall(&digits, self.precision.unwrap_or(0)), 0);
        let prefix = if self.alternate { prefix } else { "" };
        Ok(self.number(whole.is_negative(), prefix, &digits, "", if radix == 10 { 3 } else { 4 }))
    }

    pub fn float(&self, number: f64) -> Result<String> {
        if self.precision.is_some_and(|precision| precision > MAX_PRECISION) {
            fail!("a precision can be at most {MAX_PRECISION}");
        }
        let (kind, places) =
            (self.kind.map(|kind| kind.to_ascii_lowercase()), self.precision.unwrap_or(6));
        let size = number.abs() * if kind == Some('%') { 100.0 } else { 1.0 };
        let mut body = match kind {
            _ if !size.is_finite() => float_repr(size),
            Some('e') => scientific(size, places),
            Some('f' | '%') => format!("{size:.places$}"),
            None if self.precision.is_none() => float_repr(size),
            _ => self.general(size, places.max(1)),
        };
        let digits = body.find(|character: char| !character.is_ascii_digit()).unwrap_or(body.len());
        if self.alternate && size.is_finite() && !body.contains('.') {
            body.insert(digits, '.');
        }
        body.extend(kind.filter(|kind| *kind == '%'));
        Ok(self.number(
            number.is_sign_negative() && !number.is_nan(),
            "",
            &body[..digits],
            &body[digits..],
            3,
        ))
    }

    /// Fixed or scientific, whichever suits the size, without needless zeros.
    fn general(&self, size: f64, digits: usize) -> String {
        let exponent = split_exponent(&format!("{size:.*e}", digits - 1)).1;
        let keeps_point = self.kind.is_none();
        let text = if (-4..digits as i32 - i32::from(keeps_point)).contains(&exponent) {
            format!("{size:.*}", (digits as i32 - 1 - exponent) as usize)
        } else {
            scientific(size, digits - 1)
        };
        let (mantissa, suffix) = text.split_at(text.find('e').unwrap_or(text.len()));
        if self.alternate || !mantissa.contains('.') {
            return text;
        }
        let short = mantissa.trim_end_matches('0').trim_end_matches('.');
        format!(
            "{short}{}",
            if keeps_point && suffix.is_empty() && !short.contains('.') { ".0" } else { suffix }
        )
    }

    fn number(
        &self,
        negative: bool,
        prefix: &str,
        digits: &str,
        rest: &str,
        group: usize,
    ) -> String {
        let sign = if negative { Some('-') } else { self.sign.filter(|sign| *sign != '-') };
        let prefix: String = sign.into_iter().chain(prefix.chars()).collect();
        let mut body = digits.to_owned();
        if let Some(mark) = self.grouping.filter(|_| !digits.is_empty()) {
            // Leading zeros are grouped too.
            let zero_padded = self.fill == Some('0') && self.align == Some('=');
            let room =
                if zero_padded { self.width.saturating_sub(prefix.len() + rest.len()) } else { 0 };
            let count = digits.len().max(room - room.saturating_sub(1) / (group + 1));
            body.clear();
            for (index, digit) in
                text::pad(digits, '0', count - digits.len(), 0).chars().enumerate()
            {
                body.extend(
                    (index > 0 && (count - index).is_multiple_of(group))
                        .then_some(mark)
                        .into_iter()
                        .chain([digit]),
                );
            }
        }
        let cased = |text: &str| {
            if self.kind.is_some_and(char::is_uppercase) {
                text.to_uppercase()
            } else {
                text.into()
            }
        };
        self.pad(&cased(&prefix), &cased(&(body + rest)), '>')
    }
}

fn scientific(size: f64, places: usize) -> String {
    let text = format!("{size:.places$e}");
    let (mantissa, exponent) = split_exponent(&text);
    format!("{mantissa}e{exponent:+03}")
}

/// Takes the first character of `rest` if it is one of `options`.
pub fn take_one_of(rest: &mut &str, options: &str) -> Option<char> {
    let found = rest.chars().next().filter(|first| options.contains(*first))?;
    *rest = &rest[found.len_utf8()..];
    Some(found)
}

pub fn take_number(rest: &mut &str) -> Option<usize> {
    let (digits, after) = rest
        .split_at(rest.find(|character: char| !character.is_ascii_digit()).unwrap_or(rest.len()));
    *rest = after;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}
