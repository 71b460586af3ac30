//! Keeps results, so that a render which would read just what an earlier one did is not run.
//!
//! A render is deterministic: its request fixes its first read, and each answer the next. So the
//! results form a tree, kept here as a chain of digests: that of the request gives the first read,
//! that of the digest and the answer gives the next, and the last gives the result. A minion cannot
//! forge grains that collide with another's, because the digests are SHA-256.

use std::sync::{Arc, OnceLock};

use hostctl_lowstate::Call;
use hostctl_roots::{Granted, Kind, Pillar, States};
use hostctl_sdk::{Document, Table};
use hostctl_value::{Value, cbor};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};

use crate::bindings::hostctl::plugin::types as wit;
use crate::shared::{Shared, size};
use crate::{Location, Outcome, Read, ReadSet};

/// A SHA-256 digest that names one node of the tree of results.
pub type Key = [u8; 32];

/// What an entry costs beside its content.
const OVERHEAD: usize = 200;

/// For the cache's first estimate of how many entries it will hold.
const USUAL_ENTRY: usize = 4096;

/// One site's reusable results. Each kind of root has its own [`Memo`], which no other can be
/// given.
pub struct Memos {
    bytes: usize,
    by_kind: [OnceLock<Arc<Memo>>; 3],
}

/// The reusable results of one kind of root, bounded by their memory.
pub struct Memo(Cache<Key, Node, ByMemory>);

#[derive(Clone)]
enum Node {
    Ask(Arc<Read>),
    /// A result that has been made once. Most such are one minion's own, and would only push
    /// others out, here and in the CPU's caches.
    Seen,
    /// A result, with its size. It lacks its reads, which the way to it gives.
    Done(Arc<Outcome>, usize),
    /// The output of a stage that read nothing.
    Stage(Arc<wit::Rendered>),
}

#[derive(Clone)]
struct ByMemory;

impl Weighter<Key, Node> for ByMemory {
    fn weight(&self, _: &Key, node: &Node) -> u64 {
        let content = match node {
            Node::Ask(read) => read.size(),
            Node::Seen => 0,
            Node::Done(_, bytes) => *bytes,
            Node::Stage(rendered) => {
                let output = match &rendered.output {
                    wit::Document::Text(text) => text.len(),
                    wit::Document::Structured(data) => size(data),
                };
                let notes =
                    rendered.landmarks.len() + rendered.origins.len() + rendered.warnings.len();
                output + rendered.aliases.as_ref().map_or(0, size) + OVERHEAD * notes
            }
        };
        (content + OVERHEAD) as u64
    }
}

/// Roughly how many bytes a value takes in memory.
pub fn memory_of(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Str(text) => text.len() + 8,
            Value::Bytes(bytes) => bytes.len() + 8,
            Value::List(items) => items.iter().map(memory_of).sum(),
            Value::Map(map) => {
                OVERHEAD
                    + map
                        .iter()
                        .map(|(key, value)| 24 + memory_of(key) + memory_of(value))
                        .sum::<usize>()
            }
            _ => 0,
        }
}

/// Hashes a list of parts, so that no two lists give the same input to the hash.
pub fn digest(parts: &[&[u8]]) -> Key {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u32).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

impl Memos {
    /// Empty caches that hold up to `bytes` for each kind of root.
    pub fn new(bytes: usize) -> Memos {
        Memos { bytes, by_kind: Default::default() }
    }

    pub(crate) fn of<K: Kind>(&self) -> Arc<Memo> {
        let names = [States::NAME, Pillar::NAME, Granted::NAME];
        let index = names.iter().position(|name| *name == K::NAME).expect("there are three kinds");
        let new = || Cache::with_weighter(self.bytes / USUAL_ENTRY, self.bytes as u64, ByMemory);
        self.by_kind[index].get_or_init(|| Arc::new(Memo(new()))).clone()
    }
}

/// The next key, from what a read gives now, or `None` if that cannot be relied on.
fn after(key: &Key, read: &Read, render: &Shared) -> Option<Key> {
    let with = |answer: Option<&[u8]>| match answer {
        Some(answer) => digest(&[key, answer]),
        None => digest(&[key]),
    };
    Some(match read {
        Read::File { environment, path } => {
            with(render.view.read(environment, path).ok()?.as_ref().map(|file| &file.digest()[..]))
        }
        Read::Listing { environment, prefix } => {
            with(Some(&render.view.digest_of_entries(environment, prefix).ok()?))
        }
        Read::Lookup { table, path } => {
            with(render.minion.borrow().encode_at(*table, path).as_deref())
        }
        Read::Call { name, arguments, keywords } => {
            let (positional, keywords) =
                (arguments.one_or_many().into(), keywords.as_map()?.clone());
            let answer = render.functions.call_if_pure(Call {
                function: name.clone(),
                positional,
                keywords,
            })?;
            with(Some(&cbor::encode(&answer)))
        }
    })
}

/// Whether a read is the same for all the minions of one config. Of the settings, only the id
/// differs.
fn is_fixed(read: &Read) -> bool {
    matches!(read, Read::Lookup { table: Table::Opts, path }
        if path.first().is_some_and(|key| key != "id" && key != "minion_id"))
}

impl Memo {
    /// The kept result of a request, if each of its reads still gives the same answer.
    pub fn find(&self, mut key: Key, render: &Shared) -> Option<Outcome> {
        let mut reads = Vec::new();
        loop {
            match self.0.get(&key)? {
                Node::Ask(read) => {
                    key = after(&key, &read, render)?;
                    reads.push(read);
                }
                Node::Done(outcome, _) => {
                    let mut outcome = Outcome::clone(&outcome);
                    outcome.reads.reads = reads;
                    return Some(outcome);
                }
                Node::Seen | Node::Stage(_) => return None,
            }
        }
    }

    /// Keeps a result that is not volatile, once it has been made twice or a repeat is expected.
    pub fn keep(&self, mut key: Key, outcome: &Outcome, render: &Shared) -> Option<()> {
        let Outcome { output, landmarks, aliases, warnings, reads } = outcome;
        if reads.volatile {
            return None;
        }
        let mut way = Vec::with_capacity(reads.reads.len());
        for read in reads.reads.iter().filter(|read| !is_fixed(read)) {
            way.push((key, read));
            key = after(&key, read, render)?;
        }
        if !render.expects_repeat && !self.0.contains_key(&key) {
            self.0.insert(key, Node::Seen);
            return None;
        }
        way.into_iter().for_each(|(key, read)| self.0.insert(key, Node::Ask(read.clone())));
        let place = |at: &Location| OVERHEAD / 2 + at.path.len();
        let bytes = memory_of(aliases)
            + landmarks.iter().map(|(key, at)| key.len() + place(at)).sum::<usize>()
            + warnings.iter().map(|warning| OVERHEAD + warning.message.len()).sum::<usize>()
            + reads.secrets.iter().map(String::len).sum::<usize>()
            + match output {
                Document::Text(text) => text.len(),
                Document::Data(data) => memory_of(data),
            };
        let kept = Outcome {
            output: output.clone(),
            landmarks: landmarks.clone(),
            aliases: aliases.clone(),
            warnings: warnings.clone(),
            reads: ReadSet { secrets: reads.secrets.clone(), ..ReadSet::default() },
        };
        self.0.insert(key, Node::Done(kept.into(), bytes));
        Some(())
    }

    pub fn find_stage(&self, key: &Key) -> Option<wit::Rendered> {
        let Node::Stage(rendered) = self.0.get(key)? else { return None };
        Some(wit::Rendered::clone(&rendered))
    }

    pub fn keep_stage(&self, key: Key, rendered: &wit::Rendered) {
        self.0.insert(key, Node::Stage(rendered.clone().into()));
    }
}
