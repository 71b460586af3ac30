//! A minion's copies of its master's files, each under its digest.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Seek, Write};
use std::sync::OnceLock;
use std::time::Duration;

use hostctl_store::Cache;
use hostctl_system::Algorithm;
use parking_lot::Mutex;

const KEPT_UNUSED: Duration = Duration::from_hours(30 * 24);

/// The cache, as one process uses it. Its folder is made when the first file is needed.
#[derive(Default)]
pub struct FileCache {
    folder: OnceLock<Cache>,
    /// The digests whose copies have been checked.
    checked: Mutex<HashSet<String>>,
}

impl FileCache {
    fn folder(&self) -> io::Result<&Cache> {
        if let Some(folder) = self.folder.get() {
            return Ok(folder);
        }
        let folder = Cache::open("files")?;
        folder.drop_unused(KEPT_UNUSED);
        Ok(self.folder.get_or_init(|| folder))
    }

    fn intact(&self, algorithm: Algorithm, digest: &str) -> io::Result<Option<File>> {
        let Some(mut file) = self.folder()?.get(digest) else { return Ok(None) };
        if !self.checked.lock().contains(digest) {
            if algorithm.digest(BufReader::new(&file))? != digest {
                return Ok(None);
            }
            file.rewind()?;
            self.checked.lock().insert(digest.into());
        }
        Ok(Some(file))
    }

    /// Opens the copy that has this digest. If there is none, or it is damaged, `fetch` writes one.
    pub fn open<E: From<io::Error>>(
        &self,
        algorithm: Algorithm,
        digest: &str,
        fetch: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<File, E> {
        let wrong = |words| io::Error::new(io::ErrorKind::InvalidData, words);
        // It will be the name of a file.
        if digest.is_empty() || !digest.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(wrong("its hash is not hexadecimal").into());
        }
        if let Some(file) = self.intact(algorithm, digest)? {
            return Ok(file);
        }
        self.folder()?.put_with(digest, fetch)?;
        Ok(self.intact(algorithm, digest)?.ok_or_else(|| wrong("what was sent lacks its hash"))?)
    }
}
