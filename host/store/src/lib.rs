//! What hostctl keeps on disk for a user: installed plugins, and caches that nobody else can read.

mod cache;
mod plugins;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use cache::Cache;
pub use plugins::{Installed, Kind, PluginDirectory, StoreError};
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
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode);
    let directory = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(directory)?;
    file.write_all(content)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}
