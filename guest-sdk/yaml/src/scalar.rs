//! Which type an unquoted scalar has, and the value of a scalar of each type.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use hostctl_value::{BigInt, Value, python};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    /// `<<`
    Merge,
    /// `=`
    Default,
    Str,
    Binary,
}

pub const TAG_PREFIX: &str = "tag:yaml.org,2002:";

impl Type {
    pub fn of_tag(tag: &str) -> Option<Type> {
        Some(match tag.strip_prefix(TAG_PREFIX)? {
            "null" => Type::Null,
            "bool" => Type::Bool,
            "int" => Type::Int,
            "float" => Type::Float,
            "merge" => Type::Merge,
            "binary" => Type::Binary,
            "str" | "timestamp" | "python/unicode" => Type::Str,
            _ => return None,
        })
    }

    pub fn of_plain(text: &str) -> Type {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Type::Null,
            "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Type::Bool,
            "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Type::Bool,
            "<<" => Type::Merge,
            "=" => Type::Default,
            _ if !matches!(text.as_bytes()[0], b'0'..=b'9' | b'+' | b'-' | b'.') => Type::Str,
            _ if is_int(unsigned(text)) => Type::Int,
            _ if is_float(text) => Type::Float,
            _ if is_timestamp(text) => Type::Timestamp,
            _ => Type::Str,
        }
    }

    /// `None` if the text is not of this type.
    pub fn value(self, text: String) -> Option<Value> {
        match self {
            Type::Null => Some(Value::Null),
            Type::Bool => match text.to_lowercase().as_str() {
                "yes" | "true" | "on" => Some(true.into()),
                "no" | "false" | "off" => Some(false.into()),
                _ => None,
            },
            Type::Int => int(&text),
            Type::Float => float(&text).map(Value::Float),
            Type::Str | Type::Timestamp => Some(text.into()),
            Type::Binary => binary(text).map(Value::Bytes),
            Type::Merge | Type::Default => None,
        }
    }
}

/// The value that `text` has when it stands unquoted in a document.
pub fn plain_value(text: &str) -> Value {
    Type::of_plain(text).value(text.into()).unwrap_or_else(|| text.into())
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn grouped_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|digit| digit == '_' || digit.is_digit(radix))
}

fn is_decimal(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit()) && grouped_digits(text, 10)
}

fn digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|digit| digit.is_ascii_digit())
}

/// A decimal number, perhaps with base-60 places after it: `190:20:30`.
fn is_whole_part(text: &str) -> bool {
    let mut places = text.split(':');
    places.next().is_some_and(is_decimal)
        && places.all(|place| digits(place, 1..=2) && (place.len() == 1 || place < "60"))
}

fn is_int(text: &str) -> bool {
    match text.as_bytes() {
        [b'0', b'b', _, ..] => grouped_digits(&text[2..], 2),
        [b'0', b'x', _, ..] => grouped_digits(&text[2..], 16),
        [b'0', ..] => grouped_digits(text, 8),
        _ => is_whole_part(text),
    }
}

fn is_float(text: &str) -> bool {
    if matches!(unsigned(text), ".inf" | ".Inf" | ".INF")
        || matches!(text, ".nan" | ".NaN" | ".NAN")
    {
        return true;
    }
    let Some((whole, rest)) = text.split_once('.') else { return false };
    let fraction = match rest.split_once(['e', 'E']) {
        None => rest,
        Some((fraction, exponent)) => {
            let signed = exponent
                .strip_prefix(['+', '-'])
                .is_some_and(|power| digits(power, 1..=usize::MAX));
            if !signed || whole.contains(':') {
                return false;
            }
            fraction
        }
    };
    if whole.is_empty() {
        is_decimal(fraction)
    } else {
        is_whole_part(unsigned(whole)) && grouped_digits(fraction, 10)
    }
}

/// A timestamp loads as text, but a string that looks like one is quoted when it is written.
fn is_timestamp(text: &str) -> bool {
    let fields = |text: &str, separator, widths: &[(usize, usize)]| {
        text.split(separator).count() == widths.len()
            && text
                .split(separator)
                .zip(widths)
                .all(|(field, (least, most))| digits(field, *least..=*most))
    };
    let Some((date, rest)) = text.split_once(['T', 't', ' ', '\t']) else {
        return fields(text, '-', &[(4, 4), (2, 2), (2, 2)]);
    };
    let spaced = !matches!(text.as_bytes()[date.len()], b'T' | b't');
    let rest = if spaced { rest.trim_start_matches([' ', '\t']) } else { rest };
    let (time, zone) = rest.split_at(rest.find([' ', '\t', 'Z', '+', '-']).unwrap_or(rest.len()));
    let (clock, fraction) = time.split_once('.').unwrap_or((time, ""));
    let offset = zone.trim_start_matches([' ', '\t']);
    let is_offset = |offset| digits(offset, 1..=2) || fields(offset, ':', &[(1, 2), (2, 2)]);
    fields(date, '-', &[(4, 4), (1, 2), (1, 2)])
        && fields(clock, ':', &[(1, 2), (2, 2), (2, 2)])
        && digits(fraction, 0..=usize::MAX)
        && (zone.is_empty()
            || offset == "Z"
            || offset.strip_prefix(['+', '-']).is_some_and(is_offset))
}

fn int(text: &str) -> Option<Value> {
    // Salt drops leading zeros so that a file mode such as 0644 keeps its digits.
    let zero_led = text.starts_with('0') && !text.starts_with("0b") && !text.starts_with("0x");
    let text = if zero_led { text.trim_start_matches('0') } else { text };
    if zero_led && text.is_empty() {
        return Some(Value::Int(0));
    }
    let text = text.replace('_', "");
    let (sign, body) = text.split_at(text.len() - unsigned(&text).len());
    let (radix, body) = match body.as_bytes() {
        [b'0', b'b', ..] => (2, &body[2..]),
        [b'0', b'x', ..] => (16, &body[2..]),
        [b'0', ..] => (8, body),
        _ if body.contains(':') && body.len() <= python::MAX_INT_DIGITS => {
            let add_place =
                |sum: BigInt, place: &str| Some(sum * 60 + place.parse::<BigInt>().ok()?);
            let total = body.split(':').try_fold(BigInt::ZERO, add_place)?;
            return Some(Value::from(if sign == "-" { -total } else { total }));
        }
        _ => (10, body),
    };
    python::parse_int(&format!("{sign}{body}"), radix)
}

fn float(text: &str) -> Option<f64> {
    let text = text.replace('_', "").to_lowercase();
    let size = match unsigned(&text) {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        body => {
            let places = body.rsplit(':').zip(0..);
            places
                .map(|(place, power)| Some(place.parse::<f64>().ok()? * 60f64.powi(power)))
                .sum::<Option<f64>>()?
        }
    };
    Some(if text.starts_with('-') { -size } else { size })
}

fn binary(mut text: String) -> Option<Vec<u8>> {
    let lenient = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    text.retain(|character| !character.is_ascii_whitespace());
    GeneralPurpose::new(&STANDARD, lenient).decode(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_scalars_have_salts_values() {
        let plain = [
            "0644",
            "-010",
            "0x1F",
            "1_000",
            "1:30",
            "089",
            "1e3",
            "1.e+3",
            "-.5",
            "2020-01-02",
            "Off",
            "~",
        ];
        let printed = plain.map(|text| python::repr(&plain_value(text))).join(" ");
        assert_eq!(printed, "644 -8 31 1000 90 '089' '1e3' 1000.0 '-.5' '2020-01-02' False None");
    }
}
