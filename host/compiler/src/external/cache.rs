//! Caches an external pillar's answer for `cache_seconds`. The answer is valid only while the
//! config, the plugin, and the grains and pillar that the source read are all the same.

use std::io::Read as _;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hostctl_sandbox::{Problem, Read, ReadSet, Table};
use hostctl_store::{Cache, sha256};
use hostctl_value::{Map, Value, cbor, map};

use super::Run;

/// The cache entry of one source for one minion.
pub struct Entry<'a> {
    run: &'a Run<'a>,
    lifetime: Duration,
    cache: Cache,
    name: String,
}

fn failed(cause: std::io::Error) -> Problem {
    Problem::new(format!("its cache cannot be used: {cause}"))
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

impl<'a> Entry<'a> {
    /// Opens the entry. Sites are told apart by where their config and their pillar are.
    pub fn open(run: &'a Run, lifetime: Duration) -> Result<Entry<'a>, Problem> {
        let opts = &run.renderer.minion.opts;
        let owner = ["config_dir", "tenant", "pillar_roots", "pillarenv", "id"]
            .map(|key| opts.get(key).cloned());
        let name =
            sha256(&cbor::encode(&vec![Value::from(owner.to_vec()), run.index.into()].into()));
        Ok(Entry { run, lifetime, cache: Cache::open("pillar").map_err(failed)?, name })
    }

    /// The cached answer, or `None` if it is missing or expired, or its inputs have changed.
    pub fn get(&self) -> Option<Map> {
        let mut bytes = Vec::new();
        self.cache.get(&self.name)?.read_to_end(&mut bytes).ok()?;
        let depth = self.run.renderer.config().limits.depth + 1;
        let Value::Map(mut kept) = cbor::decode(&bytes, depth, usize::MAX).ok()? else {
            return None;
        };
        let is_fresh =
            (0.0..self.lifetime.as_secs_f64()).contains(&(now() - kept.get("time")?.as_float()?));
        let is_same =
            kept.text("digest")? == self.digest(&kept.get("inputs")?.parse::<Vec<_>>().ok()?);
        match kept.remove("data")? {
            Value::Map(data) if is_fresh && is_same => Some(data),
            _ => None,
        }
    }

    pub fn put(&self, data: &Map, reads: &ReadSet) -> Result<(), Problem> {
        let mut inputs = Vec::new();
        for read in &reads.reads {
            match &**read {
                Read::Lookup { table: Table::Grains, path } => inputs.push(input("grains", path)),
                Read::Lookup { table: Table::Pillar, path } | Read::Outline { path } => {
                    inputs.push(input("pillar", path))
                }
                // A matcher may have looked at anything.
                Read::Call { name, .. } if name.starts_with("match.") => {
                    inputs.extend([input("grains", &[]), input("pillar", &[])])
                }
                _ => {}
            }
        }
        let kept = map! {
            "time" => now(),
            "digest" => self.digest(&inputs),
            "inputs" => inputs,
            "data" => data.clone(),
        };
        self.cache.put(&self.name, &cbor::encode_map(&kept)).map_err(failed)
    }

    fn digest(&self, inputs: &[Vec<String>]) -> String {
        let (config, minion) = (self.run.renderer.config(), &self.run.renderer.minion);
        let value = |input: &Vec<String>| match (input.first().map(String::as_str), input.get(1)) {
            (Some("grains"), Some(key)) => minion.grains.get(key).cloned().into(),
            (_, Some(key)) => minion.pillar.get(key).cloned().into(),
            // The process's own id is a grain, and would make every run differ.
            (Some("grains"), None) => Value::Map(
                minion
                    .grains
                    .all()
                    .clone()
                    .into_iter()
                    .filter(|(key, _)| key.as_str() != Some("pid"))
                    .collect(),
            ),
            (_, None) => Map::clone(&minion.pillar).into(),
        };
        let site = self.run.renderer.compile.site;
        let installed =
            site.sandbox().digest_of(hostctl_store::Kind::ExtPillar, &self.run.source.name);
        let code = || {
            site.pillar_code(self.run.index).ok().filter(|code| !code.is_empty()).cloned().into()
        };
        let plugin = installed.map_or_else(code, Value::from);
        let fixed = [(&config.digest).into(), plugin, env!("CARGO_PKG_VERSION").into()];
        sha256(&cbor::encode(&inputs.iter().map(value).chain(fixed).collect()))
    }
}

/// Names one input of a source: a table, and perhaps one of its top-level keys.
fn input(table: &str, path: &[String]) -> Vec<String> {
    [table.to_owned()].into_iter().chain(path.first().cloned()).collect()
}
