//! Following a path, one name at a time, without ever leaving the root.
//!
//! Nothing is opened through a link. A link's target is only worked out, and the walk starts again
//! from the directory that holds it, so a link that changes meanwhile can only make the walk fail.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use crate::Mirror;
use crate::directory::{Directory, Identity, identity};
use crate::git::GitLayer;

pub enum Opened {
    Directory(Directory),
    Git(GitLayer),
    Mirror(Arc<dyn Mirror>),
}

pub struct Tree {
    pub kind: &'static str,
    pub environments: Vec<(String, Vec<Opened>)>,
    pub link_targets: Vec<Directory>,
    /// The directories of other roots.
    pub hidden: Vec<Identity>,
    pub missing: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Folder {
    pub handle: Arc<Dir>,
    pub real: PathBuf,
    pub identity: Identity,
}

pub enum Entry {
    Folder(Folder),
    File {
        parent: Arc<Dir>,
        name: OsString,
    },
    Irregular,
    Missing,
    /// A link that ends outside the root, or nowhere. The two look alike, so that a link cannot be
    /// used to learn which files the machine has.
    Stray,
}

impl Tree {
    pub fn layers(&self, environment: &str) -> &[Opened] {
        self.environments
            .iter()
            .find(|(name, _)| name == environment)
            .map_or(&[], |(_, layers)| layers)
    }

    pub fn directories(&self) -> impl Iterator<Item = &Directory> {
        self.all_layers().filter_map(|layer| match layer {
            Opened::Directory(directory) => Some(directory),
            _ => None,
        })
    }

    pub fn all_layers(&self) -> impl Iterator<Item = &Opened> {
        self.environments.iter().flat_map(|(_, layers)| layers)
    }

    /// `path` must hold plain names only.
    pub fn find(&self, layer: &Directory, path: &Path) -> io::Result<Entry> {
        self.walk(layer, path, true)
    }

    pub fn child(&self, folder: &Folder, name: &OsStr) -> io::Result<Entry> {
        self.step(folder, name, true)
    }

    fn walk(&self, start: &Directory, path: &Path, follow_links: bool) -> io::Result<Entry> {
        let handle = start.handle.clone();
        let mut entry =
            Entry::Folder(Folder { handle, real: start.real.clone(), identity: start.identity });
        let mut names = path.iter().peekable();
        while let Some(name) = names.next() {
            entry = match entry {
                // What is not last is nearly always a folder, so opening it spares a look at it.
                Entry::Folder(folder) if names.peek().is_some() => {
                    self.enter(&folder, name).or_else(|_| self.step(&folder, name, follow_links))?
                }
                Entry::Folder(folder) => self.step(&folder, name, follow_links)?,
                Entry::Stray => break,
                _ => return Ok(Entry::Missing),
            };
        }
        Ok(entry)
    }

    fn step(&self, folder: &Folder, name: &OsStr, follow_links: bool) -> io::Result<Entry> {
        let metadata = match folder.handle.symlink_metadata(name) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) =>
            {
                return Ok(Entry::Missing);
            }
            other => other?,
        };
        if metadata.is_symlink() {
            return if follow_links {
                self.follow(&folder.real.join(name))
            } else {
                Ok(Entry::Stray)
            };
        }
        if metadata.is_file() {
            return Ok(Entry::File { parent: folder.handle.clone(), name: name.into() });
        }
        if !metadata.is_dir() {
            return Ok(Entry::Irregular);
        }
        if self.hidden.contains(&identity(&metadata)) {
            return Ok(Entry::Missing);
        }
        self.enter(folder, name)
    }

    fn enter(&self, folder: &Folder, name: &OsStr) -> io::Result<Entry> {
        let handle = folder.handle.open_dir_nofollow(name)?;
        // Asked of the open handle, in case another directory has taken the name.
        let identity = identity(&handle.dir_metadata()?);
        let folder = Folder { handle: Arc::new(handle), real: folder.real.join(name), identity };
        Ok(if self.hidden.contains(&identity) { Entry::Missing } else { Entry::Folder(folder) })
    }

    fn follow(&self, link: &Path) -> io::Result<Entry> {
        let Ok(target) = link.canonicalize() else { return Ok(Entry::Stray) };
        let owners = self.directories().chain(&self.link_targets);
        let owners =
            owners.filter_map(|owner| Some((owner, target.strip_prefix(&owner.real).ok()?)));
        let Some((owner, rest)) = owners.min_by_key(|(_, rest)| rest.as_os_str().len()) else {
            return Ok(Entry::Stray);
        };
        Ok(match self.walk(owner, rest, false)? {
            Entry::Missing => Entry::Stray,
            found => found,
        })
    }
}
