//! Fetches a `salt://` file, a piece at a time.

use std::io::Write;

use hostctl_lowstate::{PathContext, Request, Result, failure};
use hostctl_system::files::{Content, Mode, Staging};
use hostctl_value::Value;

use crate::arguments::Argument;
use crate::context::Context;

struct Piece {
    bytes: Vec<u8>,
    mode: Option<Mode>,
    /// The size of the whole file.
    size: u64,
}

fn piece(context: &Context, url: &str, offset: u64) -> Result<Option<Piece>> {
    let Value::Map(mut answer) = context.ask(Request::File { url: url.into(), offset })? else {
        return Ok(None);
    };
    let Some(Value::Bytes(bytes)) = answer.remove("content") else { return Ok(None) };
    let size = answer.get("size").and_then(Value::as_int).unwrap_or_default() as u64;
    Ok(Some(Piece { bytes, mode: answer.get("mode").and_then(u32::read).map(Mode), size }))
}

/// A file's content and mode, or `None` if the tree has no such file. Content of more than one
/// piece is kept on disk.
pub fn get(context: &Context, url: &str) -> Result<Option<(Content, Option<Mode>)>> {
    let Some(Piece { mut bytes, mode, size }) = piece(context, url, 0)? else { return Ok(None) };
    if bytes.len() as u64 >= size {
        return Ok(Some((Content::Bytes(bytes), mode)));
    }
    let (mut file, mut offset) = (Staging::unnamed_file(context.files())?, 0);
    loop {
        file.write_all(&bytes).or_cannot("keep a copy of", url)?;
        offset += bytes.len() as u64;
        if offset >= size {
            return Ok(Some((Content::File(file), mode)));
        }
        let next = piece(context, url, offset)?.filter(|next| !next.bytes.is_empty());
        bytes = next.ok_or_else(|| failure!("{url} changed while it was being read"))?.bytes;
    }
}
