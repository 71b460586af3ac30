//! A frame is a length of four bytes, high byte first, and that much CBOR.

use std::io::{self, Read};

use hostctl_value::cbor;
use minicbor::{Decode, Encode};

/// The limits on one message.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub bytes: usize,
    pub depth: usize,
    pub values: usize,
}

/// Why a frame could not be read.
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

/// Makes the frame for a message.
pub fn encode(message: impl Encode<()>) -> Vec<u8> {
    let body = minicbor::to_vec(message).expect("writing to a Vec cannot fail");
    [&u32::try_from(body.len()).unwrap_or(u32::MAX).to_be_bytes()[..], &body].concat()
}

/// Reads the length that starts a frame, and refuses one beyond `bounds`.
pub fn read_length(input: &mut impl Read, bounds: Bounds) -> Result<usize, FrameError> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > bounds.bytes { Err(FrameError::TooLarge) } else { Ok(length) }
}

/// Reads and decodes the `length` bytes of a frame's message.
pub fn read_body<T: for<'a> Decode<'a, ()>>(
    input: &mut impl Read,
    length: usize,
    bounds: Bounds,
) -> Result<T, FrameError> {
    let mut body = vec![0; length];
    input.read_exact(&mut body)?;
    // The derived decoders have no bounds, so the message is first read as plain data.
    cbor::decode(&body, bounds.depth, bounds.values).map_err(|_| FrameError::Garbled)?;
    minicbor::decode(&body).map_err(|_| FrameError::Garbled)
}
