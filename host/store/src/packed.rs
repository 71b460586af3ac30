//! The form in which the build embeds the guests and the helper. xz keeps the program 3 MB smaller
//! than deflate would.

use std::io::{self, Read, Write};

use lzma_rust2::{FilterType, XzOptions, XzReader, XzWriter};

/// `is_x86` says that the bytes are machine code whose jumps can be made to repeat.
pub fn pack(bytes: &[u8], is_x86: bool) -> io::Result<Vec<u8>> {
    // A development build has a far larger helper, and its size does not matter.
    let is_optimised = std::env::var("OPT_LEVEL").is_ok_and(|level| level != "0");
    let mut options = XzOptions::with_preset(if is_optimised { 6 } else { 0 });
    if is_x86 {
        options.prepend_pre_filter(FilterType::BcjX86, 0);
    }
    let mut writer = XzWriter::new(Vec::new(), options)?;
    writer.write_all(bytes)?;
    writer.finish()
}

pub fn unpack(packed: &[u8]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    XzReader::new(packed, false).read_to_end(&mut bytes).map(|_| bytes)
}
