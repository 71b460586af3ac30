//! Python's operators.

use std::rc::Rc;

use hostctl_sdk::value::BigInt;
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};

use super::number::Number;
use super::percent;
use crate::error::{Error, Result, error, fail};
use crate::object::Obj;

/// Far above any real need, and low enough that a power is refused instead of running for minutes.
const MAX_POWER_BITS: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
}

use Operator::{Add, Divide, FloorDivide, Modulo, Multiply, Power, Subtract};

impl Operator {
    pub fn apply(self, left: &Obj, right: &Obj) -> Result<Obj> {
        if let Some((a, b)) = Number::of(left).zip(Number::of(right)) {
            return self.on_numbers(a, b);
        }
        Ok(match (self, left, right) {
            (Modulo, Obj::Str(_) | Obj::Markup(_), _) => percent::format(left, right)?,
            (_, Obj::Undefined(undefined), _) | (_, _, Obj::Undefined(undefined)) => {
                return Err(undefined.error());
            }
            (Add, Obj::Str(a), Obj::Str(b)) => [&**a, b].concat().into(),
            (Add, Obj::Str(_) | Obj::Markup(_), Obj::Str(_) | Obj::Markup(_)) => {
                Obj::Markup([left.escaped()?, right.escaped()?].concat().into())
            }
            (Add, Obj::Bytes(a), Obj::Bytes(b)) => Obj::Bytes([&**a, b].concat().into()),
            (Add, Obj::List(_), Obj::List(_)) => [left.items()?, right.items()?].concat().into(),
            (Add, Obj::Tuple(a), Obj::Tuple(b)) => Obj::tuple([&*a.items, &b.items].concat()),
            (Multiply, Obj::Int(_) | Obj::Bool(_), _) => {
                return repeat(right, left).unwrap_or_else(|| Err(self.unsupported(left, right)));
            }
            (Multiply, _, Obj::Int(_) | Obj::Bool(_)) => {
                return repeat(left, right).unwrap_or_else(|| Err(self.unsupported(left, right)));
            }
            (Subtract, Obj::Set(_), Obj::Set(_)) => super::set_methods::difference(left, right)?,
            (Subtract, Obj::View(..), _) | (Subtract, _, Obj::View(..))
                if left.is_set_like() || right.is_set_like() =>
            {
                super::set_methods::difference(left, right)?
            }
            _ => return Err(self.unsupported(left, right)),
        })
    }

    fn unsupported(self, left: &Obj, right: &Obj) -> Error {
        let symbol = ["+", "-", "*", "/", "//", "%", "**"][self as usize];
        let joins_text = self == Add && (left.as_str().is_some() || right.as_str().is_some());
        error!("'{symbol}' does not work on '{}' and '{}'", left.type_name(), right.type_name())
            .with_help(joins_text.then(|| "'~' joins any two values as text".into()))
    }

    fn on_numbers(self, left: Number, right: Number) -> Result<Obj> {
        if matches!(self, Divide | FloorDivide | Modulo)
            && right.compare(&Number::Int(0)).is_some_and(|order| order.is_eq())
        {
            fail!("division by zero");
        }
        if let (Number::Int(a), Number::Int(b)) = (left, right) {
            let small = match self {
                Add => a.checked_add(b),
                Subtract => a.checked_sub(b),
                Multiply => a.checked_mul(b),
                FloorDivide | Modulo if b > 0 => {
                    Some(if self == Modulo { a.rem_euclid(b) } else { a.div_euclid(b) })
                }
                _ => None,
            };
            if let Some(result) = small {
                return Ok(result.into());
            }
        }
        if left.is_float() || right.is_float() {
            return self.on_floats(left.float()?, right.float()?).map(Obj::Float);
        }
        let (a, b) = (left.whole()?, right.whole()?);
        Ok(match self {
            Add => (a + b).into(),
            Subtract => (a - b).into(),
            Multiply => (a * b).into(),
            FloorDivide => a.div_floor(&b).into(),
            Modulo => a.mod_floor(&b).into(),
            Divide => ratio(&a, &b)?.into(),
            Power if b.is_negative() => self.on_floats(left.float()?, right.float()?)?.into(),
            Power if a.bits() <= 1 => {
                a.pow(if b.is_zero() { 0 } else { 1 + u32::from(b.is_even()) }).into()
            }
            Power => match b
                .to_u32()
                .filter(|exponent| a.bits() * u64::from(*exponent) <= MAX_POWER_BITS)
            {
                Some(exponent) => a.pow(exponent).into(),
                None => fail!("the result of '**' would have more than {MAX_POWER_BITS} bits"),
            },
        })
    }

    fn on_floats(self, a: f64, b: f64) -> Result<f64> {
        let wraps = || a % b != 0.0 && (a % b < 0.0) != (b < 0.0);
        Ok(match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            Modulo if wraps() => a % b + b,
            Modulo => (a % b).copysign(b),
            FloorDivide => (((a - a % b) / b).round() - f64::from(wraps())).copysign(a / b),
            Power => match a.powf(b) {
                result if result.is_finite() || !a.is_finite() || !b.is_finite() => result,
                _ => fail!("the result of '**' is not a finite real number"),
            },
        })
    }
}

/// Divides before converting, so that large integers lose no precision.
fn ratio(a: &BigInt, b: &BigInt) -> Result<f64> {
    let shift = 66 + b.bits() as i64 - a.bits() as i64;
    let (quotient, remainder) = (a.abs() << shift.max(0)).div_rem(&(b.abs() << (-shift).max(0)));
    let scaled = (quotient | BigInt::from(!remainder.is_zero())).to_f64().unwrap_or(f64::INFINITY);
    let result = scaled * 2f64.powi((-shift / 2) as i32) * 2f64.powi((shift / 2 - shift) as i32);
    if result.is_infinite() {
        fail!("the result of '/' is too large for a float");
    }
    Ok(if a.is_negative() == b.is_negative() { result } else { -result })
}

fn repeat(sequence: &Obj, count: &Obj) -> Option<Result<Obj>> {
    let (count, length) = (count.size_or(0).ok()?, sequence.len().ok()?);
    if length.checked_mul(count).is_none_or(|total| total > i32::MAX as usize / 4) {
        return Some(Err(error!(
            "the result of '*' is too large for the sandbox (limits.memory_mb)"
        )));
    }
    let repeated =
        |items: &[Obj]| items.iter().cycle().take(length * count).cloned().collect::<Vec<_>>();
    Some(Ok(match sequence {
        Obj::Str(text) | Obj::Markup(text) => sequence.same_kind(text.repeat(count)),
        Obj::Bytes(bytes) => Obj::Bytes(Rc::from(bytes.repeat(count))),
        Obj::List(items) => repeated(&items.borrow()).into(),
        Obj::Tuple(tuple) => Obj::tuple(repeated(&tuple.items)),
        _ => return None,
    }))
}

pub fn signed(value: &Obj, negative: bool) -> Result<Obj> {
    match Number::require(value)? {
        Number::Float(number) => Ok(Obj::Float(if negative { -number } else { number })),
        _ => if negative { Subtract } else { Add }.apply(&0.into(), value),
    }
}
