//! MessagePack as Salt uses it. Salt writes bytes as `str`, so both `str` and `bin` are read as
//! text where they are UTF-8, and as bytes otherwise.

use hostctl_value::{BigInt, DEFAULT_DEPTH, Map, Value};
use rmp::{Marker, encode};

use crate::{Result, WireError};

/// The most values in a message whose sender is known. Each takes 32 bytes or more once it is read.
pub const MAX_VALUES: usize = 2_000_000;
/// The most values in a message that anyone may send.
pub const MAX_CLEAR_VALUES: usize = 4096;

const CUT_SHORT: WireError = WireError::Malformed("it ends too soon");

/// What the first bytes of a value say.
enum Head {
    Scalar(Value),
    /// This many bytes follow, of which the first `skip` are an extension's type.
    Bytes {
        length: usize,
        skip: usize,
    },
    List(usize),
    Map(usize),
}

/// A value's head and its size, or `None` if `input` ends inside it.
fn head(input: &[u8]) -> Result<Option<(Head, usize)>> {
    use Marker::*;
    let Some(marker) = input.first().copied().map(Marker::from_u8) else { return Ok(None) };
    let width = match marker {
        U8 | I8 | Str8 | Bin8 | Ext8 => 1,
        U16 | I16 | Str16 | Bin16 | Ext16 | Array16 | Map16 => 2,
        U32 | I32 | F32 | Str32 | Bin32 | Ext32 | Array32 | Map32 => 4,
        U64 | I64 | F64 => 8,
        _ => 0,
    };
    let Some(digits) = input.get(1..=width) else { return Ok(None) };
    let number = digits.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
    let extension = |length: usize| Head::Bytes { length: length.saturating_add(1), skip: 1 };
    let head = match marker {
        Null => Head::Scalar(Value::Null),
        True | False => Head::Scalar((marker == True).into()),
        FixPos(small) => Head::Scalar(i64::from(small).into()),
        FixNeg(small) => Head::Scalar(i64::from(small).into()),
        U8 | U16 | U32 => Head::Scalar((number as i64).into()),
        U64 => Head::Scalar(BigInt::from(number).into()),
        I8 | I16 | I32 | I64 => {
            let unused = 64 - 8 * width;
            Head::Scalar(((number << unused) as i64 >> unused).into())
        }
        F32 => Head::Scalar(f64::from(f32::from_bits(number as u32)).into()),
        F64 => Head::Scalar(f64::from_bits(number).into()),
        FixStr(length) => Head::Bytes { length: length.into(), skip: 0 },
        Str8 | Str16 | Str32 | Bin8 | Bin16 | Bin32 => {
            Head::Bytes { length: number as usize, skip: 0 }
        }
        FixExt1 => extension(1),
        FixExt2 => extension(2),
        FixExt4 => extension(4),
        FixExt8 => extension(8),
        FixExt16 => extension(16),
        Ext8 | Ext16 | Ext32 => extension(number as usize),
        FixArray(length) => Head::List(length.into()),
        Array16 | Array32 => Head::List(number as usize),
        FixMap(length) => Head::Map(length.into()),
        Map16 | Map32 => Head::Map(number as usize),
        Reserved => return Err(WireError::Malformed("it has a reserved byte")),
    };
    Ok(Some((head, 1 + width)))
}

/// Finds the end of a value in a stream that has no lengths. It looks at each byte only once.
pub(crate) struct Scanner {
    offset: usize,
    awaited: usize,
}

impl Scanner {
    pub const START: Scanner = Scanner { offset: 0, awaited: 1 };

    /// The size of the value that `input` starts with, once all of it is there.
    pub fn advance(&mut self, input: &[u8], limit: usize) -> Result<Option<usize>> {
        while self.awaited > 0 {
            let Some((head, size)) = head(input.get(self.offset..).unwrap_or_default())? else {
                return Ok(None);
            };
            let (bytes, values) = match head {
                Head::Scalar(_) => (0, 0),
                Head::Bytes { length, .. } => (length, 0),
                Head::List(length) => (0, length),
                Head::Map(length) => (0, length.saturating_mul(2)),
            };
            self.offset = (self.offset + size).saturating_add(bytes);
            self.awaited = (self.awaited - 1).saturating_add(values);
            if self.offset.saturating_add(self.awaited) > limit {
                return Err(WireError::TooLarge { limit, unit: "bytes" });
            }
        }
        Ok((self.offset <= input.len()).then(|| std::mem::replace(self, Scanner::START).offset))
    }
}

struct Reader<'a> {
    rest: &'a [u8],
    /// How many values have been read or announced.
    values: usize,
    max_values: usize,
}

impl Reader<'_> {
    /// Counts a collection's values before any memory is taken for them.
    fn announce(&mut self, count: usize, depth: usize) -> Result<()> {
        self.values = self.values.saturating_add(count);
        match () {
            _ if count > self.rest.len() => Err(CUT_SHORT),
            _ if self.values > self.max_values => {
                Err(WireError::TooLarge { limit: self.max_values, unit: "values" })
            }
            _ if depth >= DEFAULT_DEPTH => {
                Err(WireError::TooLarge { limit: DEFAULT_DEPTH, unit: "levels" })
            }
            _ => Ok(()),
        }
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        let (head, size) = head(self.rest)?.ok_or(CUT_SHORT)?;
        self.rest = &self.rest[size..];
        match head {
            Head::Scalar(value) => Ok(value),
            // Salt's extensions are times and constants, whose bytes are their text.
            Head::Bytes { length, skip } => {
                let bytes = self.rest.split_off(..length).ok_or(CUT_SHORT)?;
                let text = String::from_utf8(bytes[skip..].to_vec());
                Ok(text.map_or_else(|other| Value::Bytes(other.into_bytes()), Value::Str))
            }
            Head::List(length) => {
                self.announce(length, depth)?;
                (0..length).map(|_| self.value(depth + 1)).collect()
            }
            Head::Map(length) => {
                self.announce(length.saturating_mul(2), depth)?;
                let mut map = Map::with_capacity(length);
                for _ in 0..length {
                    let key = Some(self.value(depth + 1)?).filter(Value::is_scalar);
                    let key = key.ok_or(WireError::Malformed("a key is a list or a map"))?;
                    map.insert(key, self.value(depth + 1)?);
                }
                Ok(map.into())
            }
        }
    }
}

/// Reads one value, which must be all of `input`.
pub fn unpack(input: &[u8], max_values: usize) -> Result<Value> {
    let mut reader = Reader { rest: input, values: 1, max_values };
    let value = reader.value(0)?;
    reader.rest.is_empty().then_some(value).ok_or(WireError::Malformed("bytes follow its end"))
}

/// Writes a value. As in Salt, an integer of more than 64 bits becomes text.
pub fn pack(value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    pack_into(value, &mut out);
    out
}

pub(crate) fn pack_into(value: &Value, out: &mut Vec<u8>) {
    // Writing to a Vec cannot fail.
    match value {
        Value::Null => _ = encode::write_nil(out),
        Value::Bool(flag) => _ = encode::write_bool(out, *flag),
        Value::Int(number) => _ = encode::write_sint(out, *number),
        Value::BigInt(number) => match u64::try_from(&**number) {
            Ok(number) => _ = encode::write_uint(out, number),
            Err(_) => _ = encode::write_str(out, &number.to_string()),
        },
        Value::Float(number) => _ = encode::write_f64(out, *number),
        Value::Str(text) => _ = encode::write_str(out, text),
        Value::Bytes(bytes) => _ = encode::write_bin(out, bytes),
        Value::List(items) => {
            _ = encode::write_array_len(out, items.len() as u32);
            items.iter().for_each(|item| pack_into(item, out));
        }
        Value::Map(map) => {
            _ = encode::write_map_len(out, map.len() as u32);
            map.iter().flat_map(|(key, value)| [key, value]).for_each(|each| pack_into(each, out));
        }
    }
}

/// The bytes of a value that was sent as bytes, which are text if they happen to be UTF-8.
pub fn bytes_of(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Bytes(bytes) => Some(bytes),
        other => other.as_str().map(str::as_bytes),
    }
}

/// A field of a message that must hold bytes.
pub fn bytes_in<'a>(message: &'a Value, field: &'static str) -> Result<&'a [u8]> {
    message.get(field).and_then(bytes_of).ok_or(WireError::Field(field))
}

/// A field of a message that must hold text.
pub fn text_in<'a>(message: &'a Value, field: &'static str) -> Result<&'a str> {
    message.get(field).and_then(Value::as_str).ok_or(WireError::Field(field))
}

#[cfg(test)]
mod tests {
    use hostctl_value::map;

    use super::*;

    #[test]
    fn values_keep_their_kinds_and_their_order() {
        let numbers = [0, -1, -33, -129, -40_000, i64::MIN, 255, 70_000, i64::MAX].to_vec();
        let value = Value::from(map! {
            "z" => numbers, 7 => BigInt::from(u64::MAX), "a" => Value::Bytes(vec![0xff]), "f" => 0.5,
        });
        assert_eq!(format!("{:?}", unpack(&pack(&value), 99).unwrap()), format!("{value:?}"));
        assert_eq!(unpack(b"\xa1\xff", 1).unwrap(), Value::Bytes(vec![0xff]));
        assert_eq!(unpack(b"\xd6\x4e2026", 1).unwrap(), "2026".into());
    }

    #[test]
    fn announced_sizes_and_depth_are_refused_before_any_memory_is_taken() {
        let error = |input: &[u8]| unpack(input, 1000).unwrap_err().to_string();
        assert!(error(b"\xdd\xff\xff\xff\xff").contains("ends too soon"));
        assert!(error(&[0x91; 500]).contains("200 levels"));
        assert!(error(&pack(&vec![1; 1000].into())).contains("1000 values"));
        for start in [b"\xdb\x7f\xff\xff\xff", b"\xdf\x7f\xff\xff\xff"] {
            let mut scanner = Scanner::START;
            assert!(matches!(scanner.advance(start, 1 << 20), Err(WireError::TooLarge { .. })));
        }
    }
}
