//! One environment of a server's state root, as a minion reaches it.

use std::fs::File;
use std::io;

use hostctl_sdk::EntryKind;

/// What a server says of one path.
#[derive(Clone, Debug)]
pub struct Described {
    pub kind: EntryKind,
    /// A file's SHA-256, in hexadecimal, and its mode.
    pub content: Option<(String, u32)>,
    pub link: Option<String>,
}

/// Files that are fetched when they are first read. Each path is plain, and starts at the root.
pub trait Mirror: Send + Sync {
    /// A checked copy of a file, and its mode. A path gives the same version each time.
    fn open(&self, path: &str) -> io::Result<Option<(File, u32)>>;

    /// Each file and folder whose path starts with `prefix`.
    fn entries(&self, prefix: &str) -> io::Result<Vec<(String, EntryKind)>>;

    /// The path and the target of each link whose path starts with `prefix`.
    fn links(&self, prefix: &str) -> io::Result<Vec<(String, String)>>;
}

/// How the paths in a folder start.
pub(crate) fn prefix_of(folder: &str) -> String {
    if folder.is_empty() { String::new() } else { format!("{folder}/") }
}
