//! What a file holds, or is to hold.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::time::Duration;

use hostctl_lowstate::{PathContext, Result, failure};
use similar::TextDiff;

/// Larger files are compared and copied as streams, and get no diff.
const MAX_DIFF_INPUT: u64 = 8 << 20;

/// The time after which a diff settles for a result that is right but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// A file's content, in memory or in an open file.
pub enum Content {
    Bytes(Vec<u8>),
    File(File),
}

/// A buffered reader that can seek.
pub trait Reader: BufRead + Seek {}

impl<T: BufRead + Seek> Reader for T {}

impl From<String> for Content {
    fn from(text: String) -> Content {
        Content::Bytes(text.into())
    }
}

impl Content {
    /// A reader of the content, from its start.
    pub fn reader(&self) -> io::Result<Box<dyn Reader + '_>> {
        Ok(match self {
            Content::Bytes(bytes) => Box::new(Cursor::new(bytes)),
            Content::File(file) => {
                (&*file).rewind()?;
                Box::new(BufReader::with_capacity(1 << 16, file))
            }
        })
    }

    pub fn size(&self) -> io::Result<u64> {
        match self {
            Content::Bytes(bytes) => Ok(bytes.len() as u64),
            Content::File(file) => Ok(file.metadata()?.len()),
        }
    }

    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader()?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The content as UTF-8 text. `name` is what an error calls it.
    pub fn into_text(self, name: impl AsRef<Path>) -> Result<String> {
        String::from_utf8(self.bytes().or_cannot("read", &name)?)
            .map_err(|_| failure!("{} is not UTF-8 text", name.as_ref().display()))
    }

    pub fn equals(&self, other: &Content) -> io::Result<bool> {
        let (mut left, mut right) = (self.reader()?, other.reader()?);
        loop {
            let (ours, theirs) = (left.fill_buf()?, right.fill_buf()?);
            let length = ours.len().min(theirs.len());
            if length == 0 || ours[..length] != theirs[..length] {
                return Ok(ours.is_empty() && theirs.is_empty());
            }
            left.consume(length);
            right.consume(length);
        }
    }

    /// A unified diff from this content to `new`, with no file names.
    pub fn diff(&self, new: &Content) -> io::Result<String> {
        if self.size()?.max(new.size()?) > MAX_DIFF_INPUT {
            return Ok("<too large for a diff>".into());
        }
        let text = |content: &Content| {
            content
                .bytes()
                .map(|bytes| String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')))
        };
        let (Some(old), Some(new)) = (text(self)?, text(new)?) else {
            return Ok("<binary content>".into());
        };
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
        Ok(diff.unified_diff().header("", "").to_string())
    }
}
