//! Changes a file without replacing it, so that its other hard links and its open writers keep it.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;

use rustix::fs::{self, OFlags};

use super::place::Place;

/// A file that is open for writing.
pub struct InPlace(File);

impl InPlace {
    /// Opens the file. `None` means that it can only be replaced: it is read-only or running, or
    /// writing to it could change a file that another user chose.
    pub fn open(place: &Place) -> Option<InPlace> {
        let known = place.metadata().filter(|old| old.is_file() && !place.may_be_planted())?;
        let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(
            fs::openat(&place.folder.handle, &place.name, flags, fs::Mode::empty()).ok()?,
        );
        let opened = file.metadata().ok()?;
        ((opened.dev(), opened.ino()) == (known.dev(), known.ino())).then_some(InPlace(file))
    }

    /// Adds bytes after whatever the file holds by now. A failure leaves none of them.
    pub fn append(mut self, bytes: &[u8]) -> io::Result<()> {
        fs::fcntl_setfl(&self.0, OFlags::APPEND)?;
        self.extend(bytes)?;
        self.0.sync_all()
    }

    /// Gives the file new content. It grows first, so that a full disk leaves it as it was.
    pub fn overwrite(mut self, bytes: &[u8]) -> io::Result<()> {
        let old_length = usize::try_from(self.0.seek(SeekFrom::End(0))?).unwrap_or(usize::MAX);
        let (head, tail) = bytes.split_at(old_length.min(bytes.len()));
        self.extend(tail)?;
        self.0.rewind()?;
        self.0.write_all(head)?;
        self.0.set_len(bytes.len() as u64)?;
        self.0.sync_all()
    }

    fn extend(&mut self, bytes: &[u8]) -> io::Result<()> {
        let length = self.0.metadata()?.len();
        self.0.write_all(bytes).inspect_err(|_| _ = self.0.set_len(length))
    }
}
