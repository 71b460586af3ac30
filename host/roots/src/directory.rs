//! The only use of ambient authority: opening the directories that the operator named.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::DirExt;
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
    pub handle: Arc<Dir>,
    pub identity: Identity,
}

/// The path with its links resolved. Each must end under the folder that holds it, so that whoever
/// may write there gains nothing by making one.
pub fn confined(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    if path.canonicalize()? == path {
        return Ok(path);
    }
    path.iter().try_fold(PathBuf::new(), |folder, name| match folder.join(name).canonicalize()? {
        next if name == ".." || next.starts_with(&folder) => Ok(next),
        _ => Err(io::Error::other(format!(
            "'{}' is a link that leaves its folder, which a tenant's directory may not be behind",
            name.display()
        ))),
    })
}

impl Directory {
    /// Leaves out those that do not exist, as Salt does.
    pub fn open_all<'a>(
        paths: impl IntoIterator<Item = &'a PathBuf>,
        is_confined: bool,
    ) -> Result<Vec<Directory>, OpenError> {
        let open = |path: &PathBuf| match Directory::open_ambient(path, is_confined) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            opened => {
                Some(opened.map_err(|cause| OpenError::Unreadable { path: path.clone(), cause }))
            }
        };
        paths.into_iter().filter_map(open).collect()
    }

    fn open_ambient(given: &Path, is_confined: bool) -> io::Result<Directory> {
        let open = |path: &Path| Dir::open_ambient_dir(path, cap_std::ambient_authority());
        let (real, handle);
        if is_confined {
            real = confined(given)?;
            // A link that has appeared since then makes this fail.
            handle = real
                .iter()
                .skip(1)
                .try_fold(open(Path::new("/"))?, |folder, name| folder.open_dir_nofollow(name))?;
        } else {
            real = Path::new(".").join(given).canonicalize()?;
            handle = open(&real)?;
        }
        Ok(Directory {
            given: given.into(),
            identity: identity(&handle.dir_metadata()?),
            real,
            handle: handle.into(),
        })
    }
}
