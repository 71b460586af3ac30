//! The keys of a map without its values, as the plugin contract's `pillar-outline` gives them.

use minicbor::Encoder;

use crate::cbor::{Written, write, written};
use crate::{Map, Value};

/// The most keys of one map that an outline lists.
pub const MAX_LISTED: usize = 64;

/// The most keys that an outline lists in all, which bounds its cost. The number is arbitrary.
const MAX_KEYS: usize = 256;

/// The outline of the value at the end of a path, as CBOR.
pub fn encode(value: &Value) -> Vec<u8> {
    match value {
        Value::Map(map) => encode_map(map),
        _ => written(|out| write(out.array(1)?, value)),
    }
}

/// The outline of a map, as CBOR: its keys at every depth, or only its length.
pub fn encode_map(map: &Map) -> Vec<u8> {
    written(|out| write_keys(out, map, &mut { MAX_KEYS }))
}

fn write_keys(out: &mut Encoder<Vec<u8>>, map: &Map, keys_left: &mut usize) -> Written {
    if map.len() > MAX_LISTED.min(*keys_left) || map.keys().any(|key| key.as_str().is_none()) {
        return out.u64(map.len() as u64).map(drop);
    }
    *keys_left -= map.len();
    out.map(map.len() as u64)?;
    map.iter().try_for_each(|(key, value)| {
        write(out, key)?;
        match value {
            Value::Map(inner) => write_keys(out, inner, keys_left),
            _ => out.null().map(drop),
        }
    })
}
