//! A frame is a length of four bytes, high byte first, and that much CBOR.

use std::io::{self, Read};

use hostctl_value::cbor;

use crate::Wire;

#[derive(Clone, Copy)]
pub struct Bounds {
    pub bytes: usize,
    pub depth: usize,
    pub values: usize,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FrameError {
    #[error("the connection closed")]
    Closed(#[from] io::Error),
    #[error("a message that is garbled, or larger than limits.output_mb")]
    TooLarge,
    #[error("a message that is garbled, or past limits.depth or limits.values")]
    Garbled,
}

pub fn encode(message: impl Wire) -> Vec<u8> {
    let body = cbor::encode(&message.pack());
    [&u32::try_from(body.len()).unwrap_or(u32::MAX).to_be_bytes()[..], &body].concat()
}

pub fn read_length(input: &mut impl Read, bounds: Bounds) -> Result<usize, FrameError> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > bounds.bytes { Err(FrameError::TooLarge) } else { Ok(length) }
}

pub fn read_body<T: Wire>(
    input: &mut impl Read,
    length: usize,
    bounds: Bounds,
) -> Result<T, FrameError> {
    let mut body = vec![0; length];
    input.read_exact(&mut body)?;
    let value = cbor::decode(&body, bounds.depth, bounds.values).ok();
    value.and_then(T::unpack).ok_or(FrameError::Garbled)
}
