//! Values as CBOR (RFC 8949), the form in which they cross the sandbox's boundary.

use std::convert::Infallible;

use minicbor::data::{IanaTag, Type};
use minicbor::encode::Write;
use minicbor::{Decode, Decoder, Encode, Encoder};
use num_bigint::Sign;

use crate::{BigInt, Map, Value};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    #[error("malformed CBOR: {0}")]
    Malformed(String),
    #[error("data is nested more than {0} deep")]
    TooDeep(usize),
    #[error("data holds more than {0} values")]
    TooMany(usize),
}

impl From<minicbor::decode::Error> for DecodeError {
    fn from(error: minicbor::decode::Error) -> DecodeError {
        DecodeError::Malformed(error.to_string())
    }
}

pub fn encode(value: &Value) -> Vec<u8> {
    written(|out| write(out, value))
}

pub fn encode_map(map: &Map) -> Vec<u8> {
    written(|out| write_map(out, map))
}

pub(crate) type Written<E = Infallible> = Result<(), minicbor::encode::Error<E>>;

pub(crate) fn written(write: impl FnOnce(&mut Encoder<Vec<u8>>) -> Written) -> Vec<u8> {
    // Most values are small, and would otherwise outgrow several buffers.
    let mut out = Encoder::new(Vec::with_capacity(256));
    write(&mut out).expect("writing to a Vec cannot fail");
    out.into_writer()
}

pub(crate) fn write<W: Write>(out: &mut Encoder<W>, value: &Value) -> Written<W::Error> {
    match value {
        Value::Null => out.null()?,
        Value::Bool(flag) => out.bool(*flag)?,
        Value::Int(number) => out.i64(*number)?,
        Value::BigInt(number) if number.sign() == Sign::Minus => {
            out.tag(IanaTag::NegBignum)?.bytes(&(!number.as_ref()).to_bytes_be().1)?
        }
        Value::BigInt(number) => out.tag(IanaTag::PosBignum)?.bytes(&number.to_bytes_be().1)?,
        Value::Float(number) => out.f64(*number)?,
        Value::Str(text) => out.str(text)?,
        Value::Bytes(bytes) => out.bytes(bytes)?,
        Value::List(items) => {
            out.array(items.len() as u64)?;
            return items.iter().try_for_each(|item| write(out, item));
        }
        Value::Map(map) => return write_map(out, map),
    };
    Ok(())
}

fn write_map<W: Write>(out: &mut Encoder<W>, map: &Map) -> Written<W::Error> {
    out.map(map.len() as u64)?;
    map.iter().try_for_each(|(key, value)| write(out, key).and_then(|()| write(out, value)))
}

/// Reads one value that is at most `max_depth` deep and holds at most `max_values` values.
///
/// A one-byte value takes dozens of bytes once decoded, so the input's size alone is no bound.
pub fn decode(bytes: &[u8], max_depth: usize, max_values: usize) -> Result<Value, DecodeError> {
    let mut reader = Reader { input: Decoder::new(bytes), max_depth, max_values, promised: 0 };
    let value = reader.value(0)?;
    if reader.input.position() < bytes.len() {
        return Err(DecodeError::Malformed("bytes follow the value".into()));
    }
    Ok(value)
}

impl<C> Encode<C> for Value {
    fn encode<W: Write>(&self, out: &mut Encoder<W>, _: &mut C) -> Written<W::Error> {
        write(out, self)
    }
}

impl<C> Encode<C> for Map {
    fn encode<W: Write>(&self, out: &mut Encoder<W>, _: &mut C) -> Written<W::Error> {
        write_map(out, self)
    }
}

/// Only the depth is bounded here, so input that is not trusted must first pass [`decode`].
impl<'a, C> Decode<'a, C> for Value {
    fn decode(input: &mut Decoder<'a>, _: &mut C) -> Result<Value, minicbor::decode::Error> {
        /// Above the largest depth that a config can allow.
        const MAX_DEPTH: usize = 2000;
        let mut reader = Reader {
            input: input.clone(),
            max_depth: MAX_DEPTH,
            max_values: usize::MAX,
            promised: 0,
        };
        let value = reader.value(0).map_err(minicbor::decode::Error::message)?;
        *input = reader.input;
        Ok(value)
    }
}

impl<'a, C> Decode<'a, C> for Map {
    fn decode(input: &mut Decoder<'a>, _: &mut C) -> Result<Map, minicbor::decode::Error> {
        match input.decode()? {
            Value::Map(map) => Ok(map),
            _ => Err(minicbor::decode::Error::message("expected a map")),
        }
    }
}

struct Reader<'a> {
    input: Decoder<'a>,
    max_depth: usize,
    max_values: usize,
    /// How many values the lists and maps seen so far say that they hold.
    promised: usize,
}

impl Reader<'_> {
    fn value(&mut self, depth: usize) -> Result<Value, DecodeError> {
        Ok(match self.input.datatype()? {
            Type::Null => self.input.null().map(|()| Value::Null)?,
            Type::Bool => Value::Bool(self.input.bool()?),
            Type::U8 | Type::U16 | Type::U32 | Type::I8 | Type::I16 | Type::I32 => {
                Value::Int(self.input.i64()?)
            }
            Type::U64 | Type::I64 | Type::Int => BigInt::from(i128::from(self.input.int()?)).into(),
            Type::F32 | Type::F64 => Value::Float(self.input.f64()?),
            Type::String => self.input.str()?.into(),
            Type::Bytes => Value::Bytes(self.input.bytes()?.to_vec()),
            Type::Tag => self.big_integer()?.into(),
            Type::Array => {
                let length = self.input.array()?;
                let length = self.admit(length, 1, depth)?;
                let mut items = Vec::with_capacity(length);
                for _ in 0..length {
                    items.push(self.value(depth + 1)?);
                }
                Value::List(items)
            }
            Type::Map => {
                let length = self.input.map()?;
                let length = self.admit(length, 2, depth)?;
                let mut map = Map::with_capacity(length);
                for _ in 0..length {
                    let key = self.value(depth + 1)?;
                    if !key.is_scalar() {
                        return Err(DecodeError::Malformed(format!("a key is {}", key.kind())));
                    }
                    map.insert(key, self.value(depth + 1)?);
                }
                Value::Map(map)
            }
            other => return Err(DecodeError::Malformed(format!("{other} is not supported"))),
        })
    }

    /// Checks a container's stated length before any memory is set aside for it.
    fn admit(
        &mut self,
        length: Option<u64>,
        values_each: usize,
        depth: usize,
    ) -> Result<usize, DecodeError> {
        if depth >= self.max_depth {
            return Err(DecodeError::TooDeep(self.max_depth));
        }
        let length = length.and_then(|length| usize::try_from(length).ok()).unwrap_or(usize::MAX);
        self.promised = self.promised.saturating_add(length.saturating_mul(values_each));
        if self.promised > self.input.input().len() {
            return Err(DecodeError::Malformed("a list or map is cut short".into()));
        }
        if self.promised > self.max_values {
            return Err(DecodeError::TooMany(self.max_values));
        }
        Ok(length)
    }

    fn big_integer(&mut self) -> Result<BigInt, DecodeError> {
        let tag = self.input.tag()?;
        let magnitude = BigInt::from_bytes_be(Sign::Plus, self.input.bytes()?);
        match IanaTag::try_from(tag) {
            Ok(IanaTag::PosBignum) => Ok(magnitude),
            Ok(IanaTag::NegBignum) => Ok(!magnitude),
            _ => Err(DecodeError::Malformed(format!("tag {tag} is not supported"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn order_odd_keys_big_integers_and_bytes_survive() {
        let big: BigInt = "-123456789012345678901234567890".parse().unwrap();
        let value = Value::from(map! {
            "z" => big.clone(), 3 => -big, Value::Null => Value::Bytes(vec![0, 255]), 1.5 => i64::MIN,
        });
        let back = decode(&encode(&value), 2, 8).unwrap();
        assert_eq!(format!("{back:?}"), format!("{value:?}"));
    }

    #[test]
    fn depth_count_and_false_lengths_are_refused() {
        assert!(matches!(decode(&[0x81; 100_000], 50, usize::MAX), Err(DecodeError::TooDeep(50))));
        assert!(matches!(decode(&[0x83, 1, 2, 3], 50, 2), Err(DecodeError::TooMany(2))));
        let huge_list = [0x9b, 0, 0, 0, 255, 255, 255, 255, 255];
        assert!(matches!(decode(&huge_list, 50, usize::MAX), Err(DecodeError::Malformed(_))));
    }
}
