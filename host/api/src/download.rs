//! Gets a minion's pillar and a list of the state root, and then each file that is read.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use hostctl_minion::MinionData;
use hostctl_roots::{Described, EntryKind, Environments, Layer, Mirror};
use hostctl_store::{Installed, PluginSource, StoreError};
use hostctl_system::Algorithm;
use hostctl_value::Map;
use sha2::{Digest, Sha256};
use url::Url;

use crate::{Bundle, Client, ClientError, FileCache, Question};

/// The most of a file that one answer has, when it is asked for from an offset.
pub const FILE_PIECE: u64 = 16 << 20;

/// One environment, as it was when the server listed it.
struct ServerFiles {
    client: Client,
    cache: Arc<FileCache>,
    environment: String,
    entries: BTreeMap<String, Described>,
}

impl ServerFiles {
    fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a String, &'a Described)> {
        self.entries
            .range(prefix.to_owned()..)
            .take_while(move |(path, _)| path.starts_with(prefix))
    }

    fn fetch(&self, path: &str, digest: &str) -> Result<File, ClientError> {
        let mut url = self.client.url(&["files"]);
        url.query_pairs_mut().extend_pairs([
            ("environment", &*self.environment),
            ("path", path),
            ("sha256", digest),
        ]);
        let copy = |file: &mut dyn Write| match self.client.copy(&url, digest, file) {
            // No two versions of a tree may mix.
            Err(ClientError::Refused { status: 409, .. }) => Err(ClientError::Changed),
            other => other,
        };
        self.client.retrying(|| self.cache.open(Algorithm::SHA256, digest, copy))
    }
}

impl Mirror for ServerFiles {
    fn open(&self, path: &str) -> io::Result<Option<(File, u32)>> {
        match self.entries.get(path) {
            Some(Described { content: Some((digest, mode)), .. }) => {
                Ok(Some((self.fetch(path, digest).map_err(io::Error::other)?, *mode)))
            }
            Some(Described { kind: EntryKind::Unreadable, .. }) => {
                Err(io::Error::other("the server cannot read it"))
            }
            _ => Ok(None),
        }
    }

    fn entries(&self, prefix: &str) -> io::Result<Vec<(String, EntryKind)>> {
        Ok(self.under(prefix).map(|(path, each)| (path.clone(), each.kind)).collect())
    }

    fn links(&self, prefix: &str) -> io::Result<Vec<(String, String)>> {
        Ok(self
            .under(prefix)
            .filter_map(|(path, each)| Some((path.clone(), each.link.clone()?)))
            .collect())
    }
}

/// All that a minion needs from its server before a run.
pub struct Download {
    pub states: Environments,
    pub data: MinionData,
    /// The settings that go over the minion's.
    pub settings: Map,
    pub plugins: ServerPlugins,
}

impl Download {
    /// Whether the minion may have grains that it can find only with this.
    pub fn may_add_grains(&self) -> bool {
        let has_grains = |layer: &Layer| matches!(layer, Layer::Mirror(mirror) if mirror.entries("_grains/").is_ok_and(|found| !found.is_empty()));
        self.states.iter().flat_map(|(_, layers)| layers).any(has_grains)
            || self.plugins.pins.values().any(|pin| pin.kind == hostctl_store::Kind::Module)
    }
}

/// A server's renderers and modules. Each is fetched only when it is first used.
pub struct ServerPlugins {
    client: Client,
    pins: BTreeMap<String, Installed>,
}

impl PluginSource for ServerPlugins {
    fn names(&self) -> Result<Vec<String>, StoreError> {
        Ok(self.pins.keys().cloned().collect())
    }

    fn find(&self, name: &str) -> Result<Option<Installed>, StoreError> {
        Ok(self.pins.get(name).cloned())
    }

    fn read(&self, name: &str, pin: &Installed) -> Result<Vec<u8>, StoreError> {
        let fetch = || {
            let mut wasm = Vec::new();
            self.client
                .copy(&self.client.url(&["plugins", name]), &pin.sha256, &mut wasm)
                .map(|()| wasm)
        };
        self.client
            .retrying(fetch)
            .map_err(|cause| StoreError::Fetch { name: name.into(), cause: cause.to_string() })
    }

    /// Native code that was compiled from this digest needs no new copy.
    fn is_intact(&self, _: &str, _: &Installed) -> bool {
        true
    }
}

impl Client {
    pub fn download(&self, minion: &str, question: &Question) -> Result<Download, ClientError> {
        let cache = Arc::new(FileCache::default());
        let Bundle { data, settings, files, plugins } =
            self.retrying(|| self.bundle(minion, question))?;
        let mirrored = |(environment, entries): (String, _)| {
            let (client, cache, name) = (self.clone(), cache.clone(), environment.clone());
            (
                name,
                vec![Layer::Mirror(Arc::new(ServerFiles { client, cache, environment, entries }))],
            )
        };
        let plugins = ServerPlugins { client: self.clone(), pins: plugins };
        Ok(Download { states: files.into_iter().map(mirrored).collect(), data, settings, plugins })
    }

    /// The minion's pillar alone, for a reload during a run.
    pub fn minion_data(
        &self,
        minion: &str,
        question: &Question,
    ) -> Result<MinionData, ClientError> {
        Ok(self.retrying(|| self.bundle(minion, question))?.data)
    }

    fn bundle(&self, minion: &str, question: &Question) -> Result<Bundle, ClientError> {
        Bundle::decode(&self.post(minion, "bundle", question)?).ok_or(ClientError::Damaged)
    }

    /// Asks for one piece of a file after another, until they make up its digest.
    fn copy(&self, url: &Url, digest: &str, file: &mut dyn Write) -> Result<(), ClientError> {
        let (mut hasher, mut offset) = (Sha256::new(), 0);
        while hex::encode(hasher.clone().finalize()) != digest {
            let mut url = url.clone();
            url.query_pairs_mut().append_pair("offset", &offset.to_string());
            let piece = self.send("GET", url, ())?;
            hasher.update(&piece);
            file.write_all(&piece)?;
            offset += piece.len();
            if piece.len() < FILE_PIECE as usize && hex::encode(hasher.clone().finalize()) != digest
            {
                return Err(ClientError::Damaged);
            }
        }
        Ok(())
    }
}
