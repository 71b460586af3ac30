//! Reading and listing a root. Each answer is kept, so a compile sees each file in one version.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, MetadataExt, OpenOptions};
use hostctl_sdk::EntryKind;

use crate::listing::Listing;
use crate::resolve::{Entry, Tree};
use crate::{Ignore, ReadError};

#[derive(Debug)]
pub struct File {
    pub content: Vec<u8>,
    /// Under the directory as the operator wrote it.
    pub location: PathBuf,
    pub mode: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    File,
    Directory,
    Neither,
}

/// A handle on one root. Clones share it.
#[derive(Clone)]
pub struct View(Arc<Shared>);

struct Shared {
    tree: Tree,
    ignore: Option<Ignore>,
    max_file_size: u64,
    files: Memo<Option<Arc<File>>>,
    listings: Memo<Arc<[(String, EntryKind)]>>,
}

/// Answers by environment and path.
struct Memo<T>(Mutex<HashMap<(String, String), T>>);

impl<T: Clone> Memo<T> {
    fn forget(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    fn get(
        &self,
        environment: &str,
        path: &str,
        find: impl FnOnce() -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        let key = (environment.to_owned(), path.to_owned());
        let answers = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = answers().get(&key) {
            return Ok(known.clone());
        }
        let found = find()?;
        Ok(answers().entry(key).or_insert(found).clone())
    }
}

impl View {
    pub(crate) fn new(tree: Tree, ignore: Option<Ignore>, max_file_size: u64) -> View {
        View(Arc::new(Shared {
            tree,
            ignore,
            max_file_size,
            files: Memo(Mutex::default()),
            listings: Memo(Mutex::default()),
        }))
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.0.tree
    }

    pub fn environments(&self) -> impl Iterator<Item = &str> {
        self.tree().environments.iter().map(|(name, _)| name.as_str())
    }

    pub fn has_environment(&self, wanted: &str) -> bool {
        self.environments().any(|name| name == wanted)
    }

    pub fn read(&self, environment: &str, path: &str) -> Result<Option<Arc<File>>, ReadError> {
        let plain = self.plain(path)?;
        self.0.files.get(environment, &plain, || {
            for layer in self.tree().layers(environment) {
                let location = layer.given.join(&plain);
                if self.is_ignored(&location.to_string_lossy()) {
                    continue;
                }
                let failed = |cause| ReadError::Io { path: path.into(), cause };
                match self.tree().find(layer, Path::new(&plain)).map_err(failed)? {
                    Entry::File { parent, name } => {
                        let (content, mode) = self.content(&parent, &name, path)?;
                        return Ok(Some(Arc::new(File { content, location, mode })));
                    }
                    Entry::Irregular => return Err(ReadError::Irregular(path.into())),
                    Entry::Stray => {
                        return Err(ReadError::Link { path: path.into(), kind: self.tree().kind });
                    }
                    Entry::Folder(_) | Entry::Missing => {}
                }
            }
            Ok(None)
        })
    }

    /// The sorted paths of the files that start with `prefix`.
    pub fn paths(&self, environment: &str, prefix: &str) -> Result<Vec<String>, ReadError> {
        let entries = self.entries(environment, prefix)?.into_iter();
        Ok(entries.filter(|(_, kind)| *kind == EntryKind::File).map(|(path, _)| path).collect())
    }

    /// As [`View::paths`], with folders and with what cannot be read.
    pub fn entries(
        &self,
        environment: &str,
        prefix: &str,
    ) -> Result<Vec<(String, EntryKind)>, ReadError> {
        let folder = self.plain(&prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)])?;
        let all = self.0.listings.get(environment, &folder, || {
            let mut listing = Listing::new(self.tree());
            for layer in self.tree().layers(environment) {
                let start = self.tree().find(layer, Path::new(&folder));
                match start.map_err(|cause| ReadError::Io { path: prefix.into(), cause })? {
                    Entry::Folder(start) if folder.is_empty() => listing.add(&start, "")?,
                    Entry::Folder(start) => listing.add(&start, &format!("{folder}/"))?,
                    Entry::Stray => {
                        _ = listing.entries.insert(format!("{folder}/"), EntryKind::Unreadable)
                    }
                    _ => {}
                }
            }
            Ok(listing.entries.into_iter().filter(|(path, _)| !self.is_ignored(path)).collect())
        })?;
        let first = all.partition_point(|(path, _)| path.as_str() < prefix);
        Ok(all[first..].iter().take_while(|(path, _)| path.starts_with(prefix)).cloned().collect())
    }

    /// The name and the target of each link right in a folder. None is followed.
    pub fn links(
        &self,
        environment: &str,
        folder: &str,
    ) -> Result<Vec<(String, String)>, ReadError> {
        let (plain, mut links) = (self.plain(folder)?, Vec::new());
        let failed = |cause| ReadError::Io { path: folder.into(), cause };
        for layer in self.tree().layers(environment) {
            let Entry::Folder(found) =
                self.tree().find(layer, Path::new(&plain)).map_err(failed)?
            else {
                continue;
            };
            for entry in found.handle.entries().map_err(failed)? {
                let name = entry.map_err(failed)?.file_name();
                let target = found.handle.read_link_contents(&name).ok();
                links.extend(
                    target
                        .and_then(|target| Some((name.to_str()?.into(), target.to_str()?.into()))),
                );
            }
        }
        Ok(links)
    }

    /// Later reads see the files as they are then.
    pub fn forget(&self) {
        self.0.files.forget();
        self.0.listings.forget();
    }

    /// What is at a path of the machine, if that path is under one of the root's directories.
    pub fn presence(&self, absolute: &str) -> Result<Option<Presence>, ReadError> {
        let inside = |layer: &crate::Directory| {
            let rest = [&layer.given, &layer.real]
                .into_iter()
                .find_map(|top| Path::new(absolute).strip_prefix(top).ok())?;
            self.plain(rest.to_str()?).ok()
        };
        let Some((layer, rest)) =
            self.tree().directories().find_map(|layer| Some((layer, inside(layer)?)))
        else {
            return Ok(None);
        };
        match self
            .tree()
            .find(layer, Path::new(&rest))
            .map_err(|cause| ReadError::Io { path: absolute.into(), cause })?
        {
            Entry::File { .. } => Ok(Some(Presence::File)),
            Entry::Folder(_) => Ok(Some(Presence::Directory)),
            Entry::Irregular | Entry::Missing => Ok(Some(Presence::Neither)),
            Entry::Stray => Err(ReadError::Link { path: absolute.into(), kind: self.tree().kind }),
        }
    }

    fn is_ignored(&self, path: &str) -> bool {
        self.0.ignore.as_ref().is_some_and(|ignore| ignore(path))
    }

    /// The path without `.`, `..` or doubled slashes.
    fn plain(&self, path: &str) -> Result<String, ReadError> {
        let outside = || ReadError::Outside { path: path.into(), kind: self.tree().kind };
        if path.starts_with('/') {
            return Err(outside());
        }
        let mut names = Vec::new();
        for name in path.split('/') {
            match name {
                "" | "." => {}
                ".." => _ = names.pop().ok_or_else(outside)?,
                _ => names.push(name),
            }
        }
        Ok(names.join("/"))
    }

    /// With its mode.
    fn content(&self, parent: &Dir, name: &OsStr, path: &str) -> Result<(Vec<u8>, u32), ReadError> {
        let failed = |cause: io::Error| ReadError::Io { path: path.into(), cause };
        // Without blocking, in case a pipe has taken the file's place.
        let file = parent
            .open_with(
                name,
                OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true),
            )
            .map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        let limit = self.0.max_file_size;
        if !metadata.is_file() {
            return Err(ReadError::Irregular(path.into()));
        }
        let mut content = Vec::new();
        if metadata.len() <= limit {
            content.reserve(metadata.len() as usize + 1);
            file.take(limit + 1).read_to_end(&mut content).map_err(failed)?;
        }
        if metadata.len().max(content.len() as u64) > limit {
            return Err(ReadError::TooLarge { path: path.into(), limit });
        }
        Ok((content, metadata.mode() & 0o7777))
    }
}
