//! Gets a minion's pillar and a whole copy of the state root, before any state runs.

use std::io::{BufReader, Write};
use std::time::Duration;

use hostctl_minion::MinionData;
use hostctl_roots::{Environments, Layer, Mirror};
use hostctl_store::Cache;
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
}

impl Client {
    pub fn download(&self, minion: &str, question: &Question) -> Result<Download, ClientError> {
        let cache = Cache::open("files")?;
        cache.drop_unused(KEPT_UNUSED);
        // A file that changes meanwhile starts it all again, so that no two versions of a tree mix.
        let Bundle { data, settings, files } = self.retrying(|| {
            let bundle = self.bundle(minion, question)?;
            self.fill(&cache, &bundle).map(|()| bundle)
        })?;
        let mirrored = |(environment, entries)| {
            (
                environment,
                vec![Layer::Mirror(Mirror { entries, contents: cache.path().into() }.into())],
            )
        };
        Ok(Download { states: files.into_iter().map(mirrored).collect(), data, settings })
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
