//! Everything under a folder.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;

use hostctl_sdk::EntryKind;

use crate::ReadError;
use crate::directory::Identity;
use crate::resolve::{Entry, Folder, Tree};

/// Links can give a small tree exponentially many paths. No real tree links one folder this often.
const MAX_VISITS: usize = 1000;

pub struct Listing<'a> {
    tree: &'a Tree,
    pub entries: BTreeMap<String, EntryKind>,
    ancestors: Vec<Identity>,
    visits: HashMap<Identity, usize>,
}

impl<'a> Listing<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Listing { tree, entries: BTreeMap::new(), ancestors: Vec::new(), visits: HashMap::new() }
    }

    /// `prefix` is the folder's own path with a final slash, or empty.
    pub fn add(&mut self, folder: &Folder, prefix: &str) -> Result<(), ReadError> {
        if self.ancestors.contains(&folder.identity) {
            return Ok(());
        }
        let visits = self.visits.entry(folder.identity).or_default();
        *visits += 1;
        if *visits > MAX_VISITS {
            return Err(ReadError::Tangled(prefix.into()));
        }
        self.ancestors.push(folder.identity);
        let failed = |cause| ReadError::Io { path: prefix.into(), cause };
        let entries = match folder.handle.entries() {
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                self.entries.insert(prefix.into(), EntryKind::Unreadable);
                Vec::new()
            }
            entries => entries.and_then(Iterator::collect).map_err(failed)?,
        };
        for entry in entries {
            let name = entry.file_name();
            let Some(path) = name.to_str().map(|name| format!("{prefix}{name}")) else { continue };
            let file_type = entry.file_type().map_err(failed)?;
            if file_type.is_file() {
                self.entries.insert(path, EntryKind::File);
                continue;
            }
            match self.tree.child(folder, &name) {
                Ok(Entry::File { .. }) => _ = self.entries.insert(path, EntryKind::File),
                Ok(Entry::Folder(inner)) => {
                    let kind = if file_type.is_symlink() {
                        EntryKind::LinkedFolder
                    } else {
                        EntryKind::Folder
                    };
                    self.entries.entry(path.clone()).or_insert(kind);
                    self.add(&inner, &format!("{path}/"))?;
                }
                Ok(Entry::Missing) => {}
                Err(cause) if cause.kind() != ErrorKind::PermissionDenied => {
                    return Err(failed(cause));
                }
                _ => _ = self.entries.entry(path).or_insert(EntryKind::Unreadable),
            }
        }
        self.ancestors.pop();
        Ok(())
    }
}
