//! Reading and listing a root. Each answer is kept, so a compile sees each file in one version.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, MetadataExt, OpenOptions};
use foldhash::fast::RandomState;
use hostctl_data::glob;
use hostctl_sdk::EntryKind;
use parking_lot::RwLock;
use sha2::{Digest, Sha256};

use crate::git::{Found, GitLayer};
use crate::listing::Listing;
use crate::mirror::prefix_of;
use crate::resolve::{Entry, Opened, Tree};
use crate::stream::{Body, Stream};
use crate::{Ignore, ReadError};

#[derive(Debug)]
pub struct File {
    pub content: Vec<u8>,
    /// Under the directory as the operator wrote it.
    pub location: PathBuf,
    pub mode: u32,
    digest: OnceLock<[u8; 32]>,
    line_starts: OnceLock<Vec<usize>>,
}

impl File {
    /// The SHA-256 of its content.
    pub fn digest(&self) -> &[u8; 32] {
        self.digest.get_or_init(|| Sha256::digest(&self.content).into())
    }

    /// One line, counted from 0, without its line break.
    pub fn line(&self, index: usize) -> Option<&[u8]> {
        let starts = self.line_starts.get_or_init(|| {
            let breaks = (1..).zip(&self.content).filter(|(_, byte)| **byte == b'\n');
            std::iter::once(0).chain(breaks.map(|(after, _)| after)).collect()
        });
        self.content[*starts.get(index)?..].split(|byte| *byte == b'\n').next()
    }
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
    digests: Memo<[u8; 32]>,
    listings: Memo<Arc<[(String, EntryKind)]>>,
    sls_names: Memo<Arc<glob::Index>>,
}

/// Answers by environment and path.
struct Memo<T>(RwLock<HashMap<String, HashMap<String, T, RandomState>, RandomState>>);

impl<T: Clone> Memo<T> {
    fn forget(&self) {
        self.0.write().clear();
    }

    fn get(
        &self,
        environment: &str,
        path: &str,
        find: impl FnOnce() -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        if let Some(known) = self.known(environment, path) {
            return Ok(known);
        }
        let found = find()?;
        let mut answers = self.0.write();
        Ok(answers
            .entry(environment.into())
            .or_default()
            .entry(path.into())
            .or_insert(found)
            .clone())
    }

    fn known(&self, environment: &str, path: &str) -> Option<T> {
        self.0.read().get(environment)?.get(path).cloned()
    }
}

impl View {
    pub(crate) fn new(tree: Tree, ignore: Option<Ignore>, max_file_size: u64) -> View {
        View(Arc::new(Shared {
            tree,
            ignore,
            max_file_size,
            files: Memo(RwLock::default()),
            digests: Memo(RwLock::default()),
            listings: Memo(RwLock::default()),
            sls_names: Memo(RwLock::default()),
        }))
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.0.tree
    }

    pub fn environments(&self) -> impl Iterator<Item = &str> {
        self.tree().environments.iter().map(|(name, _)| name.as_str())
    }

    /// The directories that the config names for this root, and that do not exist.
    pub fn missing_directories(&self) -> &[PathBuf] {
        &self.tree().missing
    }

    pub fn has_environment(&self, wanted: &str) -> bool {
        self.environments().any(|name| name == wanted)
    }

    pub fn read(&self, environment: &str, path: &str) -> Result<Option<Arc<File>>, ReadError> {
        if let Some(known) = self.0.files.known(environment, path) {
            return Ok(known);
        }
        let key = if path.starts_with('/') { path.into() } else { self.plain(path)? };
        self.0.files.get(environment, &key, || self.read_once(environment, path))
    }

    /// The file as it is now. It is not kept.
    pub fn read_once(&self, environment: &str, path: &str) -> Result<Option<Arc<File>>, ReadError> {
        let Some(mut stream) = self.open(environment, path)? else { return Ok(None) };
        // A server's copy was held to the server's own limit.
        let is_mirrored = matches!(self.tree().layers(environment), [Opened::Mirror(_)]);
        let limit =
            if is_mirrored { stream.size.max(self.0.max_file_size) } else { self.0.max_file_size };
        let too_large = || ReadError::TooLarge { path: path.into(), limit };
        if stream.size > limit {
            return Err(too_large());
        }
        let content = stream
            .piece(0, limit + 1)
            .map_err(|cause| ReadError::Io { path: path.into(), cause })?;
        if content.len() as u64 > limit {
            return Err(too_large());
        }
        let Stream { location, mode, .. } = stream;
        let (digest, line_starts) = Default::default();
        Ok(Some(Arc::new(File { content, location, mode, digest, line_starts })))
    }

    /// Opens a file of any size. An absolute path must be under one of the root's own directories.
    pub fn open(&self, environment: &str, path: &str) -> Result<Option<Stream>, ReadError> {
        let holding = |layer| Some((layer, self.path_in(layer, path)?));
        if path.starts_with('/')
            && let Some((layer, plain)) = self.tree().all_layers().find_map(holding)
        {
            return self.open_in(layer, &plain, path);
        }
        let (plain, layers) = (self.plain(path)?, self.tree().layers(environment));
        layers.iter().find_map(|layer| self.open_in(layer, &plain, path).transpose()).transpose()
    }

    /// What a layer calls a path of the machine, if that is under it.
    fn path_in(&self, layer: &Opened, absolute: &str) -> Option<String> {
        let under =
            |top: &Path| self.plain(Path::new(absolute).strip_prefix(top).ok()?.to_str()?).ok();
        match layer {
            Opened::Mirror(_) => None,
            Opened::Directory(directory) => {
                under(&directory.given).or_else(|| under(&directory.real))
            }
            Opened::Git(GitLayer { subtree, .. }) => {
                self.plain(&format!("./{}/{}", subtree.mountpoint, under(&subtree.shown)?)).ok()
            }
        }
    }

    /// `path` is `plain` as it was asked for.
    fn open_in(
        &self,
        layer: &Opened,
        plain: &str,
        path: &str,
    ) -> Result<Option<Stream>, ReadError> {
        let location = match layer {
            Opened::Directory(directory) => directory.given.join(plain),
            Opened::Mirror(_) => plain.into(),
            Opened::Git(layer) => {
                let inside = Path::new(plain).strip_prefix(&layer.subtree.mountpoint);
                layer.subtree.shown.join(inside.unwrap_or(Path::new(plain)))
            }
        };
        if self.is_ignored(&location.to_string_lossy()) {
            return Ok(None);
        }
        let failed = |cause| ReadError::Io { path: path.into(), cause };
        let stray = || ReadError::Link { path: path.into(), kind: self.tree().kind };
        let (body, size, mode) = match layer {
            Opened::Directory(directory) => {
                match self.tree().find(directory, Path::new(plain)).map_err(failed)? {
                    Entry::File { parent, name } => open_regular(&parent, &name, path)?,
                    Entry::Irregular => return Err(ReadError::Irregular(path.into())),
                    Entry::Stray => return Err(stray()),
                    Entry::Folder(_) | Entry::Missing => return Ok(None),
                }
            }
            Opened::Mirror(mirror) => {
                let Some((file, mode)) = mirror.open(plain).map_err(failed)? else {
                    return Ok(None);
                };
                let size = file.metadata().map_err(failed)?.len();
                (Body::OnDisk(file), size, mode)
            }
            Opened::Git(layer) => match layer.find(plain).map_err(failed)? {
                Found::File(node) => {
                    let (size, mode) = (node.size().map_err(failed)?, node.permissions());
                    (Body::InGit(node, None), size, mode)
                }
                Found::Stray => return Err(stray()),
                Found::Folder(_) | Found::Missing => return Ok(None),
            },
        };
        Ok(Some(Stream { size, mode, location, body }))
    }

    /// It changes whenever [`View::entries`] does.
    pub fn digest_of_entries(
        &self,
        environment: &str,
        prefix: &str,
    ) -> Result<[u8; 32], ReadError> {
        self.0.digests.get(environment, prefix, || {
            let mut hasher = Sha256::new();
            for (path, kind) in self.entries(environment, prefix)? {
                hasher.update(path);
                hasher.update([0, kind as u8]);
            }
            Ok(hasher.finalize().into())
        })
    }

    /// The sorted paths of the files that start with `prefix`.
    pub fn paths(&self, environment: &str, prefix: &str) -> Result<Vec<String>, ReadError> {
        let entries = self.entries(environment, prefix)?.into_iter();
        Ok(entries.filter(|(_, kind)| *kind == EntryKind::File).map(|(path, _)| path).collect())
    }

    /// The sorted names of an environment's SLS, such as `a.b` for `a/b/init.sls`.
    pub fn sls_names(&self, environment: &str) -> Result<Arc<glob::Index>, ReadError> {
        let name = |path: &String| {
            Some(path.strip_suffix("/init.sls").or(path.strip_suffix(".sls"))?.replace('/', "."))
        };
        self.0.sls_names.get(environment, "", || {
            let names: BTreeSet<_> = self.paths(environment, "")?.iter().filter_map(name).collect();
            Ok(glob::Index::new(names.into_iter().collect()).into())
        })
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
                let failed = |cause| ReadError::Io { path: prefix.into(), cause };
                let layer = match layer {
                    Opened::Directory(directory) => directory,
                    Opened::Git(layer) => {
                        layer.list(&folder, &mut listing.entries).map_err(failed)?;
                        continue;
                    }
                    Opened::Mirror(mirror) => {
                        listing
                            .entries
                            .extend(mirror.entries(&prefix_of(&folder)).map_err(failed)?);
                        continue;
                    }
                };
                match self.tree().find(layer, Path::new(&folder)).map_err(failed)? {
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
            let layer = match layer {
                Opened::Directory(directory) => directory,
                Opened::Git(layer) => {
                    links.extend(layer.links(&plain).map_err(failed)?);
                    continue;
                }
                Opened::Mirror(mirror) => {
                    let prefix = prefix_of(&plain);
                    let own = |(path, target): (String, String)| {
                        let name = path.strip_prefix(&prefix).filter(|name| !name.contains('/'))?;
                        Some((name.to_owned(), target))
                    };
                    links
                        .extend(mirror.links(&prefix).map_err(failed)?.into_iter().filter_map(own));
                    continue;
                }
            };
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
        self.0.sls_names.forget();
        self.0.digests.forget();
    }

    /// What is at a path of the machine, if that path is under one of the root's directories.
    pub fn presence(&self, absolute: &str) -> Result<Option<Presence>, ReadError> {
        let failed = |cause| ReadError::Io { path: absolute.into(), cause };
        let stray = || ReadError::Link { path: absolute.into(), kind: self.tree().kind };
        for layer in self.tree().all_layers() {
            let Some(path) = self.path_in(layer, absolute) else { continue };
            return Ok(Some(match layer {
                Opened::Mirror(_) => continue,
                Opened::Directory(directory) => {
                    match self.tree().find(directory, Path::new(&path)).map_err(failed)? {
                        Entry::File { .. } => Presence::File,
                        Entry::Folder(_) => Presence::Directory,
                        Entry::Irregular | Entry::Missing => Presence::Neither,
                        Entry::Stray => return Err(stray()),
                    }
                }
                Opened::Git(layer) => match layer.find(&path).map_err(failed)? {
                    Found::File(_) => Presence::File,
                    Found::Folder(_) => Presence::Directory,
                    Found::Missing => Presence::Neither,
                    Found::Stray => return Err(stray()),
                },
            }));
        }
        Ok(None)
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
}

/// Opens a file, and gives its size and its mode too.
fn open_regular(parent: &Dir, name: &OsStr, path: &str) -> Result<(Body, u64, u32), ReadError> {
    let failed = |cause: io::Error| ReadError::Io { path: path.into(), cause };
    // Without blocking, in case a pipe has taken the file's place.
    let file = parent
        .open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))
        .map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    if !metadata.is_file() {
        return Err(ReadError::Irregular(path.into()));
    }
    Ok((Body::OnDisk(file.into_std()), metadata.len(), metadata.mode() & 0o7777))
}
