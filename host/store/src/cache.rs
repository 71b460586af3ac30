//! A folder under the user's cache directory. It holds native code and secrets, so it is used only
//! while it is the user's alone.

use std::fs::{DirBuilder, DirEntry, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub struct Cache(PathBuf);

fn is_private(metadata: &std::fs::Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o077 == 0
}

impl Cache {
    pub fn open(purpose: &str) -> io::Result<Cache> {
        let base =
            dirs::cache_dir().ok_or_else(|| io::Error::other("there is no home directory"))?;
        let path = base.join("hostctl").join(purpose);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        match made.and_then(|()| path.metadata()) {
            Ok(metadata) if is_private(&metadata) => Ok(Cache(path)),
            Ok(_) => Err(io::Error::other(format!("{} is open to other users", path.display()))),
            Err(cause) => Err(io::Error::other(format!("cannot make {}: {cause}", path.display()))),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The open file is checked too, since whoever owns a parent could swap the folder.
    pub fn get(&self, name: &str) -> Option<File> {
        let file = File::open(self.0.join(name)).ok()?;
        file.metadata().is_ok_and(|metadata| is_private(&metadata)).then_some(file)
    }

    /// Removes what has been neither read nor written for this long.
    pub fn drop_unused(&self, age: Duration) {
        let last_use = |file: &DirEntry| {
            let metadata = file.metadata().ok()?;
            metadata.accessed().ok().max(metadata.modified().ok())?.elapsed().ok()
        };
        for file in self.0.read_dir().into_iter().flatten().flatten() {
            if last_use(&file).is_some_and(|unused| unused > age) {
                _ = std::fs::remove_file(file.path());
            }
        }
    }

    /// Stores what `write` gives, unless it fails.
    pub fn put_with<E: From<io::Error>>(
        &self,
        name: &str,
        write: impl FnOnce(&mut dyn io::Write) -> Result<(), E>,
    ) -> Result<(), E> {
        crate::replace_file_with(&self.0.join(name), 0o600, write)
    }

    pub fn put(&self, name: &str, content: &[u8]) -> io::Result<()> {
        crate::replace_file(&self.0.join(name), content, 0o600)
    }
}
