//! A copy of one environment of a server's state root.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hostctl_sdk::EntryKind;

/// What a server says of one path.
#[derive(Clone, Debug)]
pub struct Described {
    pub kind: EntryKind,
    /// A file's SHA-256, in hexadecimal, and its mode.
    pub content: Option<(String, u32)>,
    pub link: Option<String>,
}

pub struct Mirror {
    pub entries: BTreeMap<String, Described>,
    /// The folder that holds each content, under its SHA-256.
    pub contents: PathBuf,
}

impl Mirror {
    /// With their paths.
    pub(crate) fn under(&self, folder: &str) -> impl Iterator<Item = (&String, &Described)> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        self.entries.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix))
    }

    /// The name and the target of each link right in a folder.
    pub(crate) fn links(&self, folder: &str) -> impl Iterator<Item = (String, String)> {
        self.under(folder).filter_map(move |(path, described)| {
            let name = path[folder.len()..].trim_start_matches('/');
            Some((name.to_owned(), described.link.clone().filter(|_| !name.contains('/'))?))
        })
    }
}
