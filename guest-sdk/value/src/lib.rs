//! The data that hostctl and its plugins exchange.
//!
//! A [`Value`] holds what Salt's YAML can: maps keep their order, any scalar can be a key, integers
//! have no upper bound, and bytes are not text. Equality is Python's, so `1`, `1.0` and `true` are
//! one key.

pub mod cbor;
mod convert;
pub mod json;
mod map;
pub mod outline;
pub mod python;
mod typed;

use std::hash::{Hash, Hasher};

pub use map::Map;
pub use num_bigint::BigInt;
use num_traits::{FromPrimitive, ToPrimitive};
pub use typed::ShapeError;

/// How deep lists and maps may nest, unless a setting says otherwise.
pub const DEFAULT_DEPTH: usize = 200;

/// Any data of Salt's: a pillar value, a grain, an argument or a function's result.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// Only for integers that do not fit [`Value::Int`]. `Value::from` picks the right one.
    BigInt(Box<BigInt>),
    Float(f64),
    Str(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Map(Map),
}

impl Value {
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Value::Str(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Value::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Value::Int(number) => Some(*number as f64),
            Value::BigInt(number) => number.to_f64(),
            Value::Float(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match self {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The value under `key`, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// A list's items, nothing for null, and any other value as the only item.
    pub fn one_or_many(&self) -> &[Value] {
        match self {
            Value::Null => &[],
            Value::List(items) => items,
            one => std::slice::from_ref(one),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Value::List(_) | Value::Map(_))
    }

    /// Python's truth: null, zero and empty things are false.
    pub fn is_truthy(&self) -> bool {
        match self {
            Value::Null => false,
            Value::Bool(flag) => *flag,
            Value::Int(number) => *number != 0,
            Value::BigInt(_) => true,
            Value::Float(number) => *number != 0.0,
            Value::Str(text) => !text.is_empty(),
            Value::Bytes(bytes) => !bytes.is_empty(),
            Value::List(items) => !items.is_empty(),
            Value::Map(map) => !map.is_empty(),
        }
    }

    /// What to call this value in an error, which must not show the value itself.
    pub fn kind(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::BigInt(_) | Value::Float(_) => "a number",
            Value::Str(_) => "a string",
            Value::Bytes(_) => "bytes",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
        }
    }

    /// The integer that this value equals, if there is one.
    fn as_whole(&self) -> Option<Value> {
        match self {
            Value::Bool(flag) => Some(Value::Int(i64::from(*flag))),
            Value::Int(_) | Value::BigInt(_) => Some(self.clone()),
            Value::Float(number) if number.fract() == 0.0 => {
                BigInt::from_f64(*number).map(Value::from)
            }
            _ => None,
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) => true,
            (Value::Int(a), Value::Int(b)) => a == b,
            (Value::BigInt(a), Value::BigInt(b)) => a == b,
            (Value::Int(_), Value::BigInt(_)) | (Value::BigInt(_), Value::Int(_)) => false,
            // A NaN equals itself, or a map could not find it again.
            (Value::Float(a), Value::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
            (Value::Str(a), Value::Str(b)) => a == b,
            (Value::Bytes(a), Value::Bytes(b)) => a == b,
            (Value::List(a), Value::List(b)) => a == b,
            (Value::Map(a), Value::Map(b)) => a == b,
            _ => matches!((self.as_whole(), other.as_whole()), (Some(a), Some(b)) if a == b),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Str(text) => text.as_str().hash(state),
            Value::Int(number) => number.hash(state),
            Value::BigInt(number) => number.hash(state),
            Value::Bytes(bytes) => bytes.hash(state),
            Value::List(items) => items.hash(state),
            Value::Map(map) => map.hash(state),
            Value::Null => state.write_u8(0),
            Value::Bool(_) | Value::Float(_) => match self.as_whole() {
                Some(whole) => whole.hash(state),
                None => {
                    self.as_float().filter(|number| !number.is_nan()).map(f64::to_bits).hash(state)
                }
            },
        }
    }
}
