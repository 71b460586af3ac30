//! Gets a minion's pillar and a whole copy of the state root, before any state runs.

use std::collections::BTreeMap;
use std::io::{BufReader, Write};
use std::time::Duration;

use hostctl_minion::MinionData;
use hostctl_roots::{Environments, Layer, Mirror};
use hostctl_store::{Cache, Installed, PluginSource, StoreError};
use hostctl_system::Algorithm;
use hostctl_value::Map;
use sha2::{Digest, Sha256};
use url::Url;

use crate::{Bundle, Client, ClientError, Question};

/// The most of a file that one answer has, when it is asked for from an offset.
pub const FILE_PIECE: u64 = 16 << 20;

const KEPT_UNUSED: Duration = Duration::from_hours(30 * 24);

fn holds(cache: &Cache, digest: &str) -> bool {
    let found = cache.get(digest).map(|file| Algorithm::SHA256.digest(BufReader::new(file)));
    matches!(found, Some(Ok(found)) if found == digest)
}

/// All that a minion needs from its server before a run.
pub struct Download {
    /// The copy of the state root.
    pub states: Environments,
    pub data: MinionData,
    /// The settings that go over the minion's.
    pub settings: Map,
    pub plugins: ServerPlugins,
}

impl Download {
    /// Whether the minion may have grains that it can find only with this.
    pub fn may_add_grains(&self) -> bool {
        let has_grains = |layer: &Layer| matches!(layer, Layer::Mirror(mirror) if mirror.entries.contains_key("_grains"));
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
        let cache = Cache::open("files")?;
        cache.drop_unused(KEPT_UNUSED);
        // A file that changes meanwhile starts it all again, so that no two versions of a tree mix.
        let Bundle { data, settings, files, plugins } = self.retrying(|| {
            let bundle = self.bundle(minion, question)?;
            self.fill(&cache, &bundle).map(|()| bundle)
        })?;
        let mirrored = |(environment, entries)| {
            (
                environment,
                vec![Layer::Mirror(Mirror { entries, contents: cache.path().into() }.into())],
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

    fn fill(&self, cache: &Cache, bundle: &Bundle) -> Result<(), ClientError> {
        for (environment, entries) in &bundle.files {
            for (path, described) in entries {
                let Some((digest, _)) =
                    described.content.as_ref().filter(|(digest, _)| !holds(cache, digest))
                else {
                    continue;
                };
                let mut url = self.url(&["files"]);
                url.query_pairs_mut().extend_pairs([
                    ("environment", environment),
                    ("path", path),
                    ("sha256", digest),
                ]);
                cache.put_with(digest, |file| self.copy(&url, digest, file))?;
            }
        }
        Ok(())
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
