//! Conversions from Rust's own types.

use num_traits::ToPrimitive;

use crate::{BigInt, Map, Value};

macro_rules! wrap {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(inner: $source) -> Value {
                Value::$variant(inner.into())
            }
        }
    )*};
}

wrap!(bool => Bool, i32 => Int, u32 => Int, i64 => Int, f64 => Float, Map => Map);
wrap!(&str => Str, &String => Str, String => Str);

impl From<BigInt> for Value {
    fn from(number: BigInt) -> Value {
        number.to_i64().map_or_else(|| Value::BigInt(Box::new(number)), Value::Int)
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Value {
        BigInt::from(number).into()
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Value {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Value {
        Value::List(items.into_iter().map(Into::into).collect())
    }
}
