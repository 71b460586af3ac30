//! A master's file server, as a layer of the state root.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use hostctl_api::FileCache;
use hostctl_roots::{EntryKind, Mirror};
use hostctl_system::Algorithm;
use hostctl_value::{Map, Value, map};
use hostctl_wire::msgpack::{bytes_in, text_in};
use parking_lot::Mutex;

use crate::client::Client;
use crate::{DaemonError, Result};

/// How the folders of a tree's own Python start, such as `_modules`.
pub const CODE_PREFIX: &str = "_";
const USUAL_MODE: u32 = 0o644;

/// A file's algorithm, digest and mode.
type Version = (Algorithm, String, u32);

pub struct MasterFiles {
    pub client: Arc<Client>,
    pub cache: Arc<FileCache>,
    pub environment: String,
    /// The files under [`CODE_PREFIX`]. Each job looks there, and most trees have none.
    pub code: Vec<String>,
    pub versions: Mutex<HashMap<String, Option<Version>>>,
}

pub fn names(answer: &Value) -> Vec<String> {
    answer.as_list().into_iter().flatten().map(Value::to_string).collect()
}

impl MasterFiles {
    fn ask(&self, command: &str, mut fields: Map) -> Result<Value> {
        fields.insert("saltenv", &self.environment);
        self.client.ask(command, fields)
    }

    /// Whether the path is among the tree's own Python, and nothing there starts with it.
    fn is_known_missing(&self, start: &str) -> bool {
        let is_code = start.starts_with(CODE_PREFIX) && start.contains('/');
        is_code && !self.code.iter().any(|path| path.starts_with(start))
    }

    fn version(&self, path: &str) -> Result<Option<Version>> {
        // With the bar, a `?` in the name is not taken for the start of a query.
        let named =
            || map! { "path" => if path.contains('?') { format!("|{path}") } else { path.into() } };
        let hash = self.ask("_file_hash", named())?;
        let Ok(digest) = text_in(&hash, "hsum") else { return Ok(None) };
        let kind = text_in(&hash, "hash_type")?;
        let algorithm = Algorithm::ALL.into_iter().find(|each| each.name == kind);
        let found = self.ask("_file_find", named())?;
        let mode = found.get("stat").and_then(|status| status.as_list()?.first()?.as_int());
        let mode = mode.map_or(USUAL_MODE, |mode| mode as u32 & 0o7777);
        Ok(Some((algorithm.ok_or(DaemonError::Answer("_file_hash"))?, digest.into(), mode)))
    }

    fn download(&self, path: &str, file: &mut dyn Write) -> Result<()> {
        let (path, mut offset) =
            (if path.contains('?') { format!("|{path}") } else { path.into() }, 0);
        loop {
            let answer = self.ask("_serve_file", map! { "path" => &path, "loc" => offset })?;
            let piece = bytes_in(&answer, "data")?;
            if piece.is_empty() {
                return Ok(());
            }
            file.write_all(piece)?;
            offset += piece.len();
        }
    }

    fn fetch(&self, path: &str) -> Result<Option<(File, u32)>> {
        let known = self.versions.lock().get(path).cloned();
        let version = known.map_or_else(|| self.version(path), Ok)?;
        self.versions.lock().insert(path.into(), version.clone());
        let Some((algorithm, digest, mode)) = version else { return Ok(None) };
        Ok(Some((self.cache.open(algorithm, &digest, |file| self.download(path, file))?, mode)))
    }

    fn list(&self, command: &str, prefix: &str) -> io::Result<Value> {
        if self.is_known_missing(prefix) {
            return Ok(Value::Null);
        }
        self.ask(command, map! { "prefix" => prefix }).map_err(io::Error::other)
    }
}

impl Mirror for MasterFiles {
    fn open(&self, path: &str) -> io::Result<Option<(File, u32)>> {
        if path.is_empty() || self.is_known_missing(path) {
            return Ok(None);
        }
        self.fetch(path).map_err(io::Error::other)
    }

    fn entries(&self, prefix: &str) -> io::Result<Vec<(String, EntryKind)>> {
        let mut all = Vec::new();
        for (command, kind) in [("_dir_list", EntryKind::Folder), ("_file_list", EntryKind::File)] {
            // A master drops the slash at the end of a prefix.
            let paths = names(&self.list(command, prefix)?).into_iter();
            all.extend(
                paths
                    .filter(|path| path.starts_with(prefix) && path != ".")
                    .map(|path| (path, kind)),
            );
        }
        Ok(all)
    }

    fn links(&self, prefix: &str) -> io::Result<Vec<(String, String)>> {
        let links = self.list("_symlink_list", prefix)?;
        let all = links.as_map().into_iter().flatten();
        Ok(all.map(|(path, target)| (path.to_string(), target.to_string())).collect())
    }
}
