//! Integers and floats as one kind of thing, and their conversions.

use std::cmp::Ordering;

use hostctl_sdk::value::{BigInt, python};
use num_integer::Integer;
use num_traits::{FromPrimitive, Signed, ToPrimitive};

use super::text::{trim, with_ascii_digits};
use crate::builtin::Registry;
use crate::error::{Result, error};
use crate::object::Obj;

pub const INT_METHODS: Registry = &[
    ("bit_length", |_, args| Ok((Number::require(&args.one()?)?.whole()?.bits() as usize).into())),
    ("bit_count", |_, args| {
        Ok((Number::require(&args.one()?)?.whole()?.magnitude().count_ones() as usize).into())
    }),
];

pub const FLOAT_METHODS: Registry =
    &[(
        "is_integer",
        |_, args| Ok((Number::require(&args.one()?)?.float()?.fract() == 0.0).into()),
    )];

#[derive(Clone, Copy)]
pub enum Number<'a> {
    Int(i64),
    Big(&'a BigInt),
    Float(f64),
}

impl<'a> Number<'a> {
    pub fn of(value: &'a Obj) -> Option<Number<'a>> {
        match value {
            Obj::Bool(flag) => Some(Number::Int(i64::from(*flag))),
            Obj::Int(number) => Some(Number::Int(*number)),
            Obj::BigInt(number) => Some(Number::Big(number)),
            Obj::Float(number) => Some(Number::Float(*number)),
            _ => None,
        }
    }

    pub fn require(value: &'a Obj) -> Result<Number<'a>> {
        Number::of(value).ok_or_else(|| value.mismatch("a number"))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Number::Float(_))
    }

    pub fn float(self) -> Result<f64> {
        match self {
            Number::Int(number) => Ok(number as f64),
            Number::Float(number) => Ok(number),
            Number::Big(number) => number
                .to_f64()
                .filter(|float| float.is_finite())
                .ok_or_else(|| error!("an integer is too large for a float")),
        }
    }

    /// Python's `int`, which rounds towards zero.
    pub fn whole(self) -> Result<BigInt> {
        match self {
            Number::Int(number) => Ok(number.into()),
            Number::Big(number) => Ok(number.clone()),
            Number::Float(number) => {
                BigInt::from_f64(number).ok_or_else(|| error!("infinity and NaN are not integers"))
            }
        }
    }

    /// Exact, even between a float and an integer that no float can hold.
    pub fn compare(self, other: &Number) -> Option<Ordering> {
        match (self, *other) {
            (Number::Int(a), Number::Int(b)) => Some(a.cmp(&b)),
            (Number::Float(a), Number::Float(b)) => a.partial_cmp(&b),
            (Number::Float(a), _) if !a.is_finite() => a.partial_cmp(&0.0),
            (Number::Float(a), b) => {
                Some(self.whole().ok()?.cmp(&b.whole().ok()?).then(a.fract().partial_cmp(&0.0)?))
            }
            (_, Number::Float(_)) => other.compare(&self).map(Ordering::reverse),
            (a, b) => Some(a.whole().ok()?.cmp(&b.whole().ok()?)),
        }
    }

    /// Python's `round`: a tie goes to the even neighbour, and the type is kept.
    pub fn round(self, places: i64) -> Result<Obj> {
        let places = places.clamp(-400, 400);
        let unit = BigInt::from(10).pow(places.min(0).unsigned_abs() as u32);
        Ok(match self {
            Number::Float(number) if !number.is_finite() => number.into(),
            Number::Float(number) if places >= 0 => {
                format!("{number:.*}", places as usize).parse().unwrap_or(number).into()
            }
            Number::Float(number) => {
                // Doubling leaves room to mark a fraction, which breaks a tie.
                let marked = self.whole()?.abs() * 2 + u8::from(number.fract() != 0.0);
                Number::Big(&(nearest_multiple(&marked, &(unit * 2)) / 2))
                    .float()?
                    .copysign(number)
                    .into()
            }
            _ => nearest_multiple(&self.whole()?, &unit).into(),
        })
    }
}

fn nearest_multiple(number: &BigInt, unit: &BigInt) -> BigInt {
    let (quotient, remainder) = number.div_mod_floor(unit);
    let twice: BigInt = remainder * 2;
    let up = twice > *unit || (twice == *unit && quotient.is_odd());
    (quotient + u8::from(up)) * unit
}

/// The text without its underscores, each of which must stand between two digits.
fn without_underscores(text: &str, radix: u32) -> Option<String> {
    let is_digit = |character: char| character.is_digit(radix);
    let placed = |(at, _): (usize, &str)| {
        text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit)
    };
    text.match_indices('_').all(placed).then(|| text.replace('_', ""))
}

/// Python's `int(text, base)`. Base zero takes the base from a prefix.
pub fn parse_int(text: &str, base: i64) -> Option<Obj> {
    let text = with_ascii_digits(trim(text)).to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|_| base == 0 || base == radix)?;
        Some((digits.strip_prefix('_').unwrap_or(digits), radix))
    });
    let (digits, radix) = match prefixed {
        None if base == 0
            && unsigned.starts_with('0')
            && !unsigned.trim_matches(['0', '_']).is_empty() =>
        {
            return None;
        }
        found => found.unwrap_or((unsigned, if base == 0 { 10 } else { base })),
    };
    let radix = u32::try_from(radix).ok().filter(|radix| (2..=36).contains(radix))?;
    let digits = without_underscores(digits, radix)
        .filter(|digits| digits.chars().all(|digit| digit.is_digit(radix)))?;
    python::parse_int(&format!("{}{digits}", if text.starts_with('-') { "-" } else { "" }), radix)
        .map(Obj::from)
}

pub fn parse_float(text: &str) -> Option<f64> {
    without_underscores(&with_ascii_digits(trim(text)), 10)?.parse().ok()
}

/// Python's `float`, or `None` where that would refuse the type or the text.
pub fn to_float(value: &Obj) -> Result<Option<f64>> {
    match value {
        Obj::Undefined(undefined) => Err(undefined.error()),
        Obj::Str(text) | Obj::Markup(text) => Ok(parse_float(text)),
        _ => Number::of(value).map(Number::float).transpose(),
    }
}
