//! The only use of ambient authority: opening the directories that the operator named.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsStr;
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

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// Opens directories, and reads each link on their paths only once. A link such as `current` may be
/// swapped meanwhile, and every root must be of the same release.
#[derive(Default)]
pub struct Opener {
    /// What each path that has been looked at is a link to, if it is one.
    links: RefCell<HashMap<PathBuf, Option<PathBuf>>>,
}

/// The path with its links resolved. Each must end under the folder that holds it, so that whoever
/// may write there gains nothing by making one.
pub fn confined(path: &Path) -> io::Result<PathBuf> {
    Opener::default().resolve(path, true, 0)
}

impl Opener {
    fn link_at(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let mut links = self.links.borrow_mut();
        if let Some(known) = links.get(path) {
            return Ok(known.clone());
        }
        let target = match path.read_link() {
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => None,
            target => Some(target?),
        };
        Ok(links.entry(path.into()).or_insert(target).clone())
    }

    fn resolve(&self, path: &Path, is_confined: bool, depth: usize) -> io::Result<PathBuf> {
        if depth > MAX_LINKS {
            return Err(io::Error::other("its links form a loop"));
        }
        let step = |folder: PathBuf, name: &OsStr| {
            if name == ".." {
                return Ok(folder.parent().unwrap_or(&folder).into());
            }
            let next = folder.join(name);
            let Some(target) = self.link_at(&next)? else { return Ok(next) };
            match self.resolve(&folder.join(target), false, depth + 1)? {
                end if !is_confined || end.starts_with(&folder) => Ok(end),
                _ => Err(io::Error::other(format!(
                    "'{}' is a link that leaves its folder, which a tenant's directory may not be behind",
                    name.display()
                ))),
            }
        };
        std::path::absolute(Path::new(".").join(path))?.iter().skip(1).try_fold("/".into(), step)
    }

    /// Leaves out those that do not exist, as Salt does.
    pub fn open_all<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a PathBuf>,
        is_confined: bool,
    ) -> Result<Vec<Directory>, OpenError> {
        let open = |path: &PathBuf| match self.open(path, is_confined) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            opened => {
                Some(opened.map_err(|cause| OpenError::Unreadable { path: path.clone(), cause }))
            }
        };
        paths.into_iter().filter_map(open).collect()
    }

    fn open(&self, given: &Path, is_confined: bool) -> io::Result<Directory> {
        let open = |path: &Path| Dir::open_ambient_dir(path, cap_std::ambient_authority());
        let real = self.resolve(given, is_confined, 0)?;
        let handle = if is_confined {
            // A link that has appeared since then makes this fail.
            real.iter()
                .skip(1)
                .try_fold(open(Path::new("/"))?, |folder, name| folder.open_dir_nofollow(name))?
        } else {
            open(&real)?
        };
        Ok(Directory {
            given: given.into(),
            identity: identity(&handle.dir_metadata()?),
            real,
            handle: handle.into(),
        })
    }
}
