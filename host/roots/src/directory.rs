//! The only use of ambient authority: opening the directories that the operator named.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Metadata, MetadataExt};

use crate::OpenError;

/// A device and an inode, which name a directory however it is reached.
pub type Identity = (u64, u64);

pub fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

pub struct Directory {
    /// As the operator wrote it.
    pub given: PathBuf,
    /// With every link resolved.
    pub real: PathBuf,
    pub handle: Dir,
    pub identity: Identity,
}

impl Directory {
    /// Leaves out those that do not exist, as Salt does.
    pub fn open_all<'a>(
        paths: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Vec<Directory>, OpenError> {
        let open = |path: &PathBuf| match Directory::open_ambient(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            opened => {
                Some(opened.map_err(|cause| OpenError::Unreadable { path: path.clone(), cause }))
            }
        };
        paths.into_iter().filter_map(open).collect()
    }

    fn open_ambient(given: &Path) -> io::Result<Directory> {
        let real = Path::new(".").join(given).canonicalize()?;
        let handle = Dir::open_ambient_dir(&real, cap_std::ambient_authority())?;
        Ok(Directory {
            given: given.into(),
            identity: identity(&handle.dir_metadata()?),
            real,
            handle,
        })
    }
}
