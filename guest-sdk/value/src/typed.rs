//! Reads a [`Value`] into a serde type.

use std::fmt;

use serde::de::value::SeqDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Unexpected, Visitor};

use crate::Value;

/// Names the keys that lead to a value of the wrong shape, but never the value, which may be
/// secret.
#[derive(Debug, thiserror::Error)]
pub struct ShapeError {
    path: Vec<String>,
    problem: String,
}

impl fmt::Display for ShapeError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.path.is_empty() {
            write!(out, "at '{}': ", self.path.join(":"))?;
        }
        out.write_str(&self.problem)
    }
}

impl de::Error for ShapeError {
    fn custom<T: fmt::Display>(problem: T) -> ShapeError {
        ShapeError { path: vec![], problem: problem.to_string() }
    }

    fn invalid_type(_: Unexpected, expected: &dyn de::Expected) -> ShapeError {
        ShapeError::custom(format_args!("expected {expected}"))
    }

    fn invalid_value(found: Unexpected, expected: &dyn de::Expected) -> ShapeError {
        ShapeError::invalid_type(found, expected)
    }

    fn unknown_variant(_: &str, expected: &[&str]) -> ShapeError {
        ShapeError::custom(format_args!("expected one of {}", expected.join(", ")))
    }
}

impl Value {
    /// Null counts as an empty map, and bytes as a sequence of `u8`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ShapeError> {
        T::deserialize(self)
    }
}

impl<'a> IntoDeserializer<'a, ShapeError> for &'a Value {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

type Outcome<T> = Result<T, ShapeError>;

impl<'a> de::Deserializer<'a> for &'a Value {
    type Error = ShapeError;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        match self {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Int(number) => visitor.visit_i64(*number),
            Value::BigInt(number) => match (u64::try_from(&**number), i128::try_from(&**number)) {
                (Ok(number), _) => visitor.visit_u64(number),
                (_, Ok(number)) => visitor.visit_i128(number),
                _ => Err(de::Error::custom("the number is too large")),
            },
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Str(text) => visitor.visit_borrowed_str(text),
            Value::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Value::List(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            Value::Map(map) => visitor.visit_map(Entries { rest: map.iter(), current: None }),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        match self {
            Value::Bytes(bytes) => {
                SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Outcome<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Outcome<V::Value> {
        match self {
            Value::Null => visitor.visit_map(Entries { rest: [].into_iter(), current: None }),
            Value::Map(_) => self.deserialize_any(visitor),
            _ => Err(de::Error::custom("expected a map")),
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Outcome<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Outcome<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Outcome<V::Value> {
        match self {
            Value::Str(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            Value::Map(map) => {
                let entries = Entries { rest: map.iter(), current: None };
                visitor.visit_enum(de::value::MapAccessDeserializer::new(entries))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct tuple_struct identifier ignored_any
    }
}

struct Entries<'a, I> {
    rest: I,
    current: Option<(&'a Value, &'a Value)>,
}

impl<'a, I: Iterator<Item = (&'a Value, &'a Value)>> de::MapAccess<'a> for Entries<'a, I> {
    type Error = ShapeError;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Outcome<Option<K::Value>> {
        self.current = self.rest.next();
        self.current.map(|(key, _)| seed.deserialize(key)).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Outcome<V::Value> {
        let (key, value) = self.current.expect("serde asks for a key before its value");
        seed.deserialize(value).map_err(|mut error| {
            error.path.insert(0, key.to_string());
            error
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use crate::{Value, map};

    #[test]
    fn bytes_fill_an_array_of_their_length() {
        assert_eq!(Value::Bytes(vec![1, 2]).parse::<[u8; 2]>().unwrap(), [1, 2]);
        assert!(Value::Bytes(vec![1, 2, 3]).parse::<[u8; 2]>().is_err());
    }

    #[test]
    fn an_error_has_the_path_and_not_the_value() {
        let data = Value::from(map! { "db" => map! { "port" => "hunter2" } });
        let error = data.parse::<BTreeMap<String, BTreeMap<String, u16>>>().unwrap_err();
        assert_eq!(error.to_string(), "at 'db:port': expected u16");
    }
}
