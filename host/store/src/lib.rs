//! What hostctl keeps on disk for a user: installed plugins, and caches that nobody else can read.

mod cache;
pub mod packed;
mod plugins;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use cache::Cache;
pub use plugins::{Installed, Kind, PluginDirectory, PluginSource, StoreError};
use sha2::{Digest, Sha256};

/// Where the user keeps things of one kind.
pub fn data_directory(kind: &str) -> PathBuf {
    dirs::data_dir().unwrap_or_else(|| "/var/lib".into()).join("hostctl").join(kind)
}

/// In hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A reader sees the old file or the new one, never a part.
fn replace_file(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    replace_file_with(path, mode, |file| file.write_all(content))
}

/// Like [`replace_file`], with content that `write` gives. If that fails, the old file stays.
fn replace_file_with<E: From<io::Error>>(
    path: &Path,
    mode: u32,
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode);
    let directory = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(directory)?;
    write(&mut file)?;
    file.as_file().sync_data()?;
    file.persist(path).map_err(io::Error::from)?;
    Ok(())
}
