//! The files under a folder. What cannot be read from this root is left out.

use std::collections::{BTreeSet, HashMap};
use std::io::ErrorKind;

use crate::ReadError;
use crate::directory::Identity;
use crate::resolve::{Entry, Folder, Tree};

/// Links can give a small tree exponentially many paths. No real tree links one folder this often.
const MAX_VISITS: usize = 1000;

pub struct Listing<'a> {
    tree: &'a Tree,
    pub paths: BTreeSet<String>,
    ancestors: Vec<Identity>,
    visits: HashMap<Identity, usize>,
}

impl<'a> Listing<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Listing { tree, paths: BTreeSet::new(), ancestors: Vec::new(), visits: HashMap::new() }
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
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => Vec::new(),
            entries => entries.and_then(Iterator::collect).map_err(failed)?,
        };
        for entry in entries {
            let name = entry.file_name();
            let Some(path) = name.to_str().map(|name| format!("{prefix}{name}")) else { continue };
            if entry.file_type().is_ok_and(|kind| kind.is_file()) {
                self.paths.insert(path);
                continue;
            }
            match self.tree.child(folder, &name) {
                Ok(Entry::File { .. }) => _ = self.paths.insert(path),
                Ok(Entry::Folder(inner)) => self.add(&inner, &format!("{path}/"))?,
                Err(cause) if cause.kind() != ErrorKind::PermissionDenied => {
                    return Err(failed(cause));
                }
                _ => {}
            }
        }
        self.ancestors.pop();
        Ok(())
    }
}
