//! Cuts a stream of bytes into ZeroMQ's frames, or into the values of Salt's TCP. It does no I/O,
//! and takes memory only for bytes that have arrived.

use crate::msgpack::Scanner;
use crate::{Result, WireError};

const MORE: u8 = 1;
const LONG: u8 = 2;
const COMMAND: u8 = 4;
/// A message of Salt's has a body, and at most an id, a topic or a delimiter before it.
const MAX_PARTS: usize = 4;

/// The bytes of a connection that are not yet a whole message.
pub struct Decoder {
    buffer: Vec<u8>,
    /// Where the bytes that are not yet taken begin.
    start: usize,
    /// The frames so far of a message that has more.
    parts: Vec<Vec<u8>>,
    scanner: Scanner,
    limit: usize,
}

impl Decoder {
    /// Makes a decoder that refuses a message of more than `limit` bytes.
    pub fn new(limit: usize) -> Decoder {
        Decoder { buffer: vec![], start: 0, parts: vec![], scanner: Scanner::START, limit }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.start));
        self.buffer.extend_from_slice(bytes);
    }

    /// The bytes that have arrived and are not yet taken.
    pub fn waiting(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Takes exactly `count` bytes, if they have arrived.
    pub fn take(&mut self, count: usize) -> Option<Vec<u8>> {
        let taken = self.waiting().get(..count)?.to_vec();
        self.start += count;
        // Thousands of connections are idle, so they keep no buffer.
        if self.waiting().is_empty() {
            (self.buffer, self.start) = (Vec::new(), 0);
        }
        Some(taken)
    }

    /// Takes the frames of ZeroMQ's next message, and passes over its commands.
    pub fn message(&mut self) -> Result<Option<Vec<Vec<u8>>>> {
        loop {
            let Some(&flags) = self.waiting().first() else { return Ok(None) };
            if flags > MORE | LONG | COMMAND {
                return Err(WireError::Malformed("a frame has unknown flags"));
            }
            let width = if flags & LONG == 0 { 1 } else { 8 };
            let Some(digits) = self.waiting().get(1..=width) else { return Ok(None) };
            let length = digits.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
            let limit = if flags & (MORE | COMMAND) == 0 { self.limit } else { 1024 };
            if length > limit as u64 {
                return Err(WireError::TooLarge { limit, unit: "bytes" });
            }
            if self.waiting().len() <= width + length as usize {
                return Ok(None);
            }
            self.start += 1 + width;
            let body = self.take(length as usize);
            if flags & COMMAND != 0 {
                continue;
            }
            self.parts.extend(body);
            if flags & MORE == 0 {
                return Ok(Some(std::mem::take(&mut self.parts)));
            }
            if self.parts.len() >= MAX_PARTS {
                return Err(WireError::TooLarge { limit: MAX_PARTS, unit: "frames" });
            }
        }
    }

    /// Takes the next MessagePack value, still packed.
    pub fn packed(&mut self) -> Result<Option<Vec<u8>>> {
        let size = self.scanner.advance(&self.buffer[self.start..], self.limit)?;
        Ok(size.and_then(|size| self.take(size)))
    }
}

fn frame(flags: u8, body: &[u8], out: &mut Vec<u8>) {
    match u8::try_from(body.len()) {
        Ok(length) => out.extend([flags, length]),
        Err(_) => out.extend([flags | LONG].into_iter().chain((body.len() as u64).to_be_bytes())),
    }
    out.extend_from_slice(body);
}

/// A ZeroMQ message of the frames `before`, and then `body`.
pub fn message(before: &[impl AsRef<[u8]>], body: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(body.len() + 32);
    before.iter().for_each(|part| frame(MORE, part.as_ref(), &mut out));
    frame(0, body, &mut out);
    out
}

const SIGNATURE: [u8; 10] = [0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0x7f];
pub(crate) const GREETING_3_SIZE: usize = 64;
pub(crate) const GREETING_2_SIZE: usize = 12;

/// The greeting of ZMTP 3.0 with no security, and its READY command.
pub(crate) fn greeting_3(socket_type: &str) -> Vec<u8> {
    let mut out = [&SIGNATURE[..], b"\x03\x00NULL"].concat();
    out.resize(GREETING_3_SIZE, 0);
    let length = (socket_type.len() as u32).to_be_bytes();
    let ready = [b"\x05READY\x0bSocket-Type", &length[..], socket_type.as_bytes()].concat();
    frame(COMMAND, &ready, &mut out);
    out
}

/// The greeting of ZMTP 2.0, which is the last version in which a subscriber names itself.
pub(crate) fn greeting_2(socket_type: u8, identity: &str) -> Vec<u8> {
    let mut out = [&SIGNATURE[..], &[1, socket_type]].concat();
    frame(0, identity.as_bytes(), &mut out);
    out
}
