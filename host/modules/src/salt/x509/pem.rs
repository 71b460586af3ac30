//! PEM text, and arguments that hold it or name a file that does.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_lowstate::{PathContext, Result, failure};

use crate::context::Context;

const WIDTH: usize = 64;

/// What is between one `BEGIN` line and its `END`.
pub struct Block {
    pub label: String,
    /// The header lines of a key that is encrypted in OpenSSL's old way.
    pub headers: Vec<String>,
    pub bytes: Vec<u8>,
}

impl Block {
    pub fn new(label: &str, bytes: Vec<u8>) -> Block {
        Block { label: label.into(), headers: vec![], bytes }
    }

    pub fn text(&self) -> String {
        let (label, body) = (&self.label, BASE64_STANDARD.encode(&self.bytes));
        let blank = (!self.headers.is_empty()).then_some("");
        let rows = (0..body.len()).step_by(WIDTH).map(|at| &body[at..body.len().min(at + WIDTH)]);
        let lines = self.headers.iter().map(String::as_str).chain(blank).chain(rows);
        let lines: String = lines.flat_map(|line| [line, "\n"]).collect();
        format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
    }
}

/// The blocks of a text. YAML and the mine may have folded its lines, or escaped their breaks.
pub fn blocks(text: &[u8]) -> Vec<Block> {
    let parse = |rest: &str| {
        let (label, rest) = rest.split_once("-----")?;
        let lines = rest.split_once("-----END ")?.0.lines().map(str::trim);
        let (headers, rows): (Vec<_>, Vec<_>) = lines.partition(|line| line.contains(':'));
        let bytes =
            BASE64_STANDARD.decode(String::from_iter(rows.concat().split_whitespace())).ok()?;
        Some(Block {
            label: label.into(),
            headers: headers.into_iter().map(String::from).collect(),
            bytes,
        })
    };
    let text = String::from_utf8_lossy(text).replace("\\n", "\n");
    text.split("-----BEGIN ").skip(1).filter_map(parse).collect()
}

/// The DER of each block whose label ends in `ending`, or all the bytes if they are not PEM.
pub fn unwrapped(bytes: &[u8], ending: &str) -> Vec<Vec<u8>> {
    match blocks(bytes) {
        all if all.is_empty() => vec![bytes.into()],
        all => all
            .into_iter()
            .filter(|block| block.label.ends_with(ending))
            .map(|block| block.bytes)
            .collect(),
    }
}

/// The bytes that an argument stands for: a file's, its own PEM, or those of its base64.
pub fn load(context: &Context, argument: &str, given: &str) -> Result<Vec<u8>> {
    if given.contains("-----BEGIN ") {
        Ok(given.into())
    } else if given.starts_with('/') {
        context.files().read(given).or_cannot("read", given)
    } else {
        let decoded = BASE64_STANDARD.decode(given.trim_start_matches("b64:"));
        decoded.map_err(|_| failure!("'{argument}' must be an absolute path, PEM or base64"))
    }
}

/// The first block of an argument, laid out anew.
pub fn first(context: &Context, given: &str, label: Option<&str>) -> Result<String> {
    let mut all = blocks(&load(context, "text", given)?).into_iter();
    let found = all.find(|block| label.is_none_or(|label| block.label == label));
    Ok(found.ok_or_else(|| failure!("the text has no such PEM entry"))?.text())
}
