//! The daemon's files, which only its user may read, since they hold keys, arguments and returns.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hostctl_value::Value;
use hostctl_wire::msgpack::{MAX_VALUES, pack, unpack};
use tempfile::NamedTempFile;

use crate::Result;
use crate::error::at;

/// A file with this content, which is ready to be given `path`.
fn staged(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(content).map(|()| file)
}

/// Writes a file that must survive a loss of power, unless it exists.
pub fn write_new(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let file = staged(path, text.as_bytes())?;
        file.as_file().sync_data()?;
        file.persist_noclobber(path).map(drop).map_err(io::Error::from)
    };
    write().or_else(|cause| if path.exists() { Ok(()) } else { Err(at(path)(cause)) })
}

pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    staged(path, content).and_then(|file| Ok(file.persist(path)?)).map(drop).map_err(at(path))
}

/// Tells one version of a file from another, if the file exists.
pub fn version(path: &Path) -> Option<(u64, SystemTime)> {
    let found = path.metadata().ok()?;
    Some((std::os::unix::fs::MetadataExt::ino(&found), found.modified().ok()?))
}

/// A file that holds a value, and that is locked while the process which wrote it is at work on it.
/// The kernel frees the lock however that process ends.
pub struct Record {
    path: PathBuf,
    file: File,
}

impl Record {
    pub fn create(path: PathBuf, value: &Value) -> Result<Record> {
        let write = || {
            let file = staged(&path, &pack(value))?;
            file.as_file().lock()?;
            Ok(file.persist(&path)?)
        };
        Ok(Record { file: write().map_err(at(&path))?, path })
    }

    /// The paths of a folder's records, in order.
    pub fn paths(folder: &Path) -> Vec<PathBuf> {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let whole = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let mut paths = Vec::from_iter(whole.map(|entry| entry.path()));
        paths.sort();
        paths
    }

    /// Opens a record, and says whether its writer is still at work.
    pub fn open(path: PathBuf) -> Option<(Record, bool)> {
        let file = File::open(&path).ok()?;
        let is_held = file.try_lock_shared().is_err();
        // A writer removes its record before it lets go of it.
        path.exists().then_some((Record { path, file }, is_held))
    }

    /// The value, unless a loss of power has damaged it.
    pub fn value(&mut self) -> Option<Value> {
        let mut bytes = Vec::new();
        self.file.read_to_end(&mut bytes).ok()?;
        unpack(&bytes, MAX_VALUES).ok()
    }

    pub fn remove(&self) {
        _ = std::fs::remove_file(&self.path);
    }
}
