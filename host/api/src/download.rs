//! Gets a minion's pillar and a whole copy of the state root, before any state runs.

use std::io::Read;
use std::time::Duration;

use hostctl_minion::MinionData;
use hostctl_roots::{Environments, Layer, Mirror};
use hostctl_store::{Cache, sha256};
use hostctl_value::Map;

use crate::{Bundle, Client, ClientError, Question};

const KEPT_UNUSED: Duration = Duration::from_hours(30 * 24);

fn holds(cache: &Cache, digest: &str) -> bool {
    let mut content = Vec::new();
    cache.get(digest).is_some_and(|mut file| file.read_to_end(&mut content).is_ok())
        && sha256(&content) == digest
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
                let content = self.send("GET", url, ())?;
                if sha256(&content) != *digest {
                    return Err(ClientError::Damaged);
                }
                cache.put(digest, &content)?;
            }
        }
        Ok(())
    }
}
