//! A file of a root that is open, and is read a piece at a time, whatever its size.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::git::Node;

pub(crate) enum Body {
    OnDisk(std::fs::File),
    /// A blob of git, which can be read only whole, with its content once it has been.
    InGit(Node, Option<Vec<u8>>),
}

/// An open file of a root.
pub struct Stream {
    pub size: u64,
    pub mode: u32,
    pub(crate) location: PathBuf,
    pub(crate) body: Body,
}

impl Stream {
    /// Up to `length` bytes from `offset` on. There are fewer only at the file's end. Pieces must
    /// be asked for in order.
    pub fn piece(&mut self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut piece =
            Vec::with_capacity(self.size.saturating_sub(offset).min(length) as usize + 1);
        match &mut self.body {
            Body::OnDisk(file) => {
                // Most files are read in one piece, which needs no seek.
                if offset > 0 {
                    file.seek(SeekFrom::Start(offset))?;
                }
                file.take(length).read_to_end(&mut piece)?
            }
            Body::InGit(node, content) => {
                let whole = content.take().map_or_else(|| node.content(), Ok)?;
                let rest = content.insert(whole).get(offset as usize..).unwrap_or_default();
                rest.take(length).read_to_end(&mut piece)?
            }
        };
        Ok(piece)
    }

    /// When the content was last written. A blob of git has no such time, since it never changes.
    pub fn modified(&self) -> io::Result<Option<std::time::SystemTime>> {
        match &self.body {
            Body::OnDisk(file) => file.metadata()?.modified().map(Some),
            Body::InGit(..) => Ok(None),
        }
    }

    /// The SHA-256 of the whole content.
    pub fn digest(mut self) -> io::Result<[u8; 32]> {
        const PIECE: usize = 1 << 20;
        let mut hasher = Sha256::new();
        for offset in (0..self.size).step_by(PIECE) {
            hasher.update(self.piece(offset, PIECE as u64)?);
        }
        Ok(hasher.finalize().into())
    }
}
