//! Describes a whole environment, so that a minion can copy it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use cap_std::fs::MetadataExt;
use hostctl_sdk::EntryKind;
use parking_lot::{Mutex, MutexGuard};

use crate::git::Found;
use crate::resolve::{Entry, Opened};
use crate::{Described, ReadError, View};

const MAX_REMEMBERED: usize = 200_000;
/// A file's clock is coarse, so one that has just changed could change again and look the same.
const SETTLED_SECONDS: i64 = 2;

/// Tells one version of a file from any other, without reading it.
#[derive(PartialEq, Eq, Hash)]
enum Version {
    OnDisk { device: u64, inode: u64, changed: (i64, i64) },
    InGit(git2::Oid, u32),
}

/// The digests and modes of one tenant's files, from one view to the next.
#[derive(Default)]
pub struct Digests(Mutex<HashMap<Version, (String, u32)>>);

impl Digests {
    fn known(&self) -> MutexGuard<'_, HashMap<Version, (String, u32)>> {
        self.0.lock()
    }
}

/// A repository's history may hold anything that was ever in it.
pub fn is_history(path: &str) -> bool {
    path.split('/').any(|name| name == ".git")
}

impl View {
    pub fn summary(
        &self,
        environment: &str,
        digests: &Digests,
    ) -> Result<BTreeMap<String, Described>, ReadError> {
        let mut entries = self.entries(environment, "")?;
        entries.retain(|(path, _)| !is_history(path));
        let mut links = HashMap::new();
        let is_folder = |kind| matches!(kind, EntryKind::Folder | EntryKind::LinkedFolder);
        let folders = entries.iter().filter(|(_, kind)| is_folder(*kind)).map(|(path, _)| &**path);
        for folder in folders.chain([""]) {
            for (name, target) in self.links(environment, folder)? {
                links.entry(Path::new(folder).join(name)).or_insert(target);
            }
        }
        let describe = |(path, mut kind): (String, EntryKind)| {
            let mut content = None;
            if kind == EntryKind::File {
                match self.content_of(environment, &path, digests) {
                    Ok(found) => content = Some(found?),
                    Err(_) => kind = EntryKind::Unreadable,
                }
            }
            let link = links.remove(Path::new(&path));
            Some((path, Described { kind, content, link }))
        };
        Ok(entries.into_iter().filter_map(describe).collect())
    }

    /// A file's SHA-256, in hex, and its mode. It is read only if `digests` lacks this version.
    pub fn content_of(
        &self,
        environment: &str,
        path: &str,
        digests: &Digests,
    ) -> Result<Option<(String, u32)>, ReadError> {
        let version = self.version(environment, path);
        if let Some(known) =
            version.as_ref().and_then(|version| digests.known().get(version).cloned())
        {
            return Ok(Some(known));
        }
        let Some(file) = self.open(environment, path)? else { return Ok(None) };
        let (mode, failed) = (file.mode, |cause| ReadError::Io { path: path.into(), cause });
        let content = (hex::encode(file.digest().map_err(failed)?), mode);
        let is_unchanged =
            |version: &Version| self.version(environment, path).as_ref() == Some(version);
        if let Some(version) = version.filter(is_unchanged) {
            let mut known = digests.known();
            if known.len() >= MAX_REMEMBERED {
                known.clear();
            }
            known.insert(version, content.clone());
        }
        Ok(Some(content))
    }

    fn version(&self, environment: &str, path: &str) -> Option<Version> {
        for layer in self.tree().layers(environment) {
            match layer {
                Opened::Directory(directory) => {
                    let found = self.tree().find(directory, Path::new(path)).ok()?;
                    let Entry::File { parent, name } = found else { continue };
                    let status = parent.symlink_metadata(name).ok()?;
                    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs() as i64;
                    return (now - status.ctime() > SETTLED_SECONDS).then(|| Version::OnDisk {
                        device: status.dev(),
                        inode: status.ino(),
                        changed: (status.ctime(), status.ctime_nsec()),
                    });
                }
                Opened::Git(layer) => {
                    let Found::File(node) = layer.find(path).ok()? else { continue };
                    return Some(Version::InGit(node.id, node.permissions()));
                }
                Opened::Mirror(_) => break,
            }
        }
        None
    }
}
