//! The file whose lock lets one run go at a time. It holds that run's process id, and the staging
//! folders that it has made, so that the next run can clear what a killed one left.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hostctl_lowstate::{PathContext, Result, Settings, fail, failure};

use super::place::{Links, Place};

/// The start of the name of every staging folder.
pub const STAGING_PREFIX: &str = ".hostctl-";

/// The locked file of a run. A preview has none.
#[derive(Default)]
pub struct Journal(OnceLock<File>);

/// The directory for what is kept between runs. It is not under /run, since a crash must not lose
/// it.
pub fn state_directory(settings: &Settings) -> Result<PathBuf> {
    let root = settings.path("root_dir", "/");
    if root != Path::new("/") || rustix::process::geteuid().is_root() {
        return Ok(root.join("var/lib/hostctl"));
    }
    let home = std::env::home_dir().ok_or_else(|| failure!("there is no home directory"))?;
    Ok(home.join(".local/state/hostctl"))
}

fn remove_abandoned(path: &Path) {
    let name = path.file_name().unwrap_or_default();
    if name.as_encoded_bytes().starts_with(STAGING_PREFIX.as_bytes())
        && let Ok(Some(staging)) = Place::existing(path, Links::Keep)
    {
        _ = staging.remove();
    }
}

impl Journal {
    /// Takes the run's lock, and removes the staging folders that a killed run left.
    pub fn begin(&self, settings: &Settings) -> Result {
        if self.0.get().is_some() {
            return Ok(());
        }
        let directory = state_directory(settings)?;
        let path = directory.join("run");
        let made = DirBuilder::new().recursive(true).mode(0o755).create(&directory);
        let open =
            |()| File::options().read(true).append(true).create(true).mode(0o600).open(&path);
        let mut file = match made.and_then(open) {
            // No run can hold a file that does not exist.
            Err(cause) if cause.kind() == ErrorKind::StorageFull => {
                tracing::warn!(
                    "this run takes no lock, since {} cannot be made: {cause}",
                    path.display()
                );
                return Ok(());
            }
            opened => opened.or_cannot("open", &path)?,
        };
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if settings.queue => {
                file.lock().or_cannot("lock", &path)?
            }
            Err(TryLockError::WouldBlock) => {
                let holder = fs::read(&path).or_cannot("read", &path)?;
                let pid = holder.split(|byte| *byte == 0).next().unwrap_or_default().escape_ascii();
                fail!("another run is in progress, as process {pid}; pass --queue to wait for it")
            }
            locked => locked.or_cannot("lock", &path)?,
        }
        let mut left = Vec::new();
        file.read_to_end(&mut left).or_cannot("read", &path)?;
        for staging in left.split(|byte| *byte == 0).skip(1) {
            remove_abandoned(Path::new(OsStr::from_bytes(staging)));
        }
        file.set_len(0).or_cannot("empty", &path)?;
        _ = self.0.set(file);
        self.note(std::process::id().to_string().as_ref());
        Ok(())
    }

    /// Appends an entry to the journal, if a run has begun. A failure is ignored, since a full disk
    /// must not stop the states that would free it.
    pub fn note(&self, entry: &OsStr) {
        _ = self.0.get().map(|mut file| file.write_all(&[entry.as_bytes(), b"\0"].concat()));
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        _ = self.0.get().map(|file| file.set_len(0));
    }
}
