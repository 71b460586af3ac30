//! Gets a minion's pillar and a whole copy of the state root, before any state runs.

use std::io::Read;
use std::time::Duration;

use hostctl_compiler::Delivery;
use hostctl_roots::{Layer, Mirror};
use hostctl_store::{Cache, sha256};
use hostctl_value::Map;
use parking_lot::Mutex;

use crate::{Bundle, Client, ClientError, Data, Question};

const KEPT_UNUSED: Duration = Duration::from_hours(30 * 24);

fn holds(cache: &Cache, digest: &str) -> bool {
    let mut content = Vec::new();
    cache.get(digest).is_some_and(|mut file| file.read_to_end(&mut content).is_ok())
        && sha256(&content) == digest
}

impl Client {
    /// With the settings that go over the minion's.
    pub fn delivery(
        &self,
        minion: &str,
        question: Question,
    ) -> Result<(Delivery, Map), ClientError> {
        let cache = Cache::open("files")?;
        cache.drop_unused(KEPT_UNUSED);
        // A file that changes meanwhile starts it all again, so that no two versions of a tree mix.
        let Bundle { allotment, settings, files } = self.retrying(|| {
            let bundle = self.bundle(minion, &question)?;
            self.fill(&cache, &bundle).map(|()| bundle)
        })?;
        let mirrored = |(environment, entries)| {
            (
                environment,
                vec![Layer::Mirror(Mirror { entries, contents: cache.path().into() }.into())],
            )
        };
        let (states, tops) = (files.into_iter().map(mirrored).collect(), allotment.tops.clone());
        let (client, minion, first) =
            (self.clone(), minion.to_owned(), Mutex::new(Some(allotment)));
        let allot = move |grains: &Map| {
            if let Some(first) = first.lock().take() {
                return Ok(first);
            }
            let question = Question { grains: Data(grains.clone()), ..question.clone() };
            let bundle = client.retrying(|| client.bundle(&minion, &question));
            bundle.map(|bundle| bundle.allotment).map_err(|cause| cause.to_string())
        };
        Ok((Delivery { states, tops, allot: Box::new(allot) }, settings))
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
