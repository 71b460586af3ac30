//! Keeps results, so that a render which would read just what an earlier one did is not run.
//!
//! A render is deterministic: its request fixes its first read, and each answer the next. So the
//! results form a tree, kept here as a chain of digests. That of the request gives a run of reads, with
//! which all the renders so far have begun. That of the digest, those reads and their answers gives the
//! next run, and the last gives the result. A minion cannot forge grains that collide with another's,
//! because the digests are SHA-256.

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
    Ask(Arc<Run>),
    /// A result that has been made and not kept, with the work that it has taken so far. Most such
    /// are one minion's own, and would only push others out, here and in the CPU's caches.
    Seen(usize),
    /// A result, with its size. It lacks its reads, which the way to it gives.
    Done(Arc<Outcome>, usize),
    /// The output of a stage that read nothing.
    Stage(Arc<wit::Rendered>),
}

/// Reads that are answered in one go, which is quicker than following the tree after each.
struct Run {
    reads: Box<[Arc<Read>]>,
    /// The digest of the reads themselves.
    digest: Key,
}

#[derive(Clone)]
struct ByMemory;

impl Weighter<Key, Node> for ByMemory {
    fn weight(&self, _: &Key, node: &Node) -> u64 {
        let content = match node {
            Node::Ask(run) => run.reads.iter().map(|read| read.size()).sum(),
            Node::Seen(_) => 0,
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

impl Run {
    fn new(reads: &[Arc<Read>]) -> Arc<Run> {
        let mut hasher = Sha256::new();
        reads.iter().for_each(|read| add(&mut hasher, Some(&read.encode())));
        Arc::new(Run { reads: reads.into(), digest: hasher.finalize().into() })
    }

    /// The next key, from what the reads give now, or `None` if that cannot be relied on.
    fn after(&self, key: &Key, render: &Shared) -> Option<Key> {
        let mut hasher = Sha256::new_with_prefix(key).chain_update(self.digest);
        self.reads.iter().try_for_each(|read| add_answer(&mut hasher, read, render))?;
        Some(hasher.finalize().into())
    }
}

fn add(hasher: &mut Sha256, part: Option<&[u8]>) {
    hasher.update(part.map_or(u64::MAX, |part| part.len() as u64).to_le_bytes());
    hasher.update(part.unwrap_or_default());
}

fn add_answer(hasher: &mut Sha256, read: &Read, render: &Shared) -> Option<()> {
    let mut with = |answer: Option<&[u8]>| add(hasher, answer);
    match read {
        Read::File { environment, path } => {
            with(render.view.read(environment, path).ok()?.as_ref().map(|file| &file.digest()[..]))
        }
        Read::Listing { environment, prefix } => {
            with(Some(&render.view.digest_of_entries(environment, prefix).ok()?))
        }
        Read::Lookup { table, path } => {
            with(render.minion.borrow().encode_at(*table, path).as_deref())
        }
        Read::Outline { path } => with(render.minion.borrow().encode_outline(path).as_deref()),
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
    }
    Some(())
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
                Node::Ask(run) => {
                    key = run.after(&key, render)?;
                    reads.extend_from_slice(&run.reads);
                }
                Node::Done(outcome, _) => {
                    let mut outcome = Outcome::clone(&outcome);
                    outcome.reads.reads = reads;
                    return Some(outcome);
                }
                Node::Seen(_) | Node::Stage(_) => return None,
            }
        }
    }

    /// The run that `reads` begin with: as much as they share with the one that is kept under `key`.
    /// If that is not all of it, the results beyond it are lost, and are made again.
    fn first_run(&self, key: &Key, reads: &[Arc<Read>]) -> Arc<Run> {
        let rest = reads[1..].iter();
        let shared = match self.0.peek(key) {
            Some(Node::Ask(run)) => rest.zip(&run.reads[1..]).take_while(|(a, b)| a == b).count(),
            // A function may be costly, so it is called only where the render is sure to call it.
            _ => rest.take_while(|read| !matches!(***read, Read::Call { .. })).count(),
        };
        Run::new(&reads[..=shared])
    }

    /// Whether what has just been made is worth keeping: it has been made before, or will be again.
    fn is_wanted(&self, key: Key, render: &Shared) -> bool {
        let is_wanted = render.expects_repeat || self.0.contains_key(&key);
        if !is_wanted {
            self.0.insert(key, Node::Seen(0));
        }
        is_wanted
    }

    /// Keeps a result that is not volatile, once it has been made twice or a repeat is expected.
    pub fn keep(&self, mut key: Key, outcome: &Outcome, render: &Shared) -> Option<()> {
        let Outcome { output, landmarks, aliases, warnings, reads, .. } = outcome;
        if reads.volatile {
            return None;
        }
        let varying: Vec<_> = reads.reads.iter().filter(|read| !is_fixed(read)).cloned().collect();
        let (mut way, mut rest) = (Vec::new(), &varying[..]);
        while !rest.is_empty() {
            let run = self.first_run(&key, rest);
            rest = &rest[run.reads.len()..];
            let next = run.after(&key, render)?;
            way.push((std::mem::replace(&mut key, next), run));
        }
        self.is_wanted(key, render).then_some(())?;
        way.into_iter().for_each(|(key, run)| self.0.insert(key, Node::Ask(run)));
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
            is_kept: true,
        };
        self.0.insert(key, Node::Done(kept.into(), bytes));
        Some(())
    }

    pub fn find_stage(&self, key: &Key) -> Option<wit::Rendered> {
        let Node::Stage(rendered) = self.0.get(key)? else { return None };
        Some(wit::Rendered::clone(&rendered))
    }

    /// Keeps a stage's output, as [`Memo::keep`] does a result.
    pub fn offer_stage(&self, key: Key, rendered: &wit::Rendered, render: &Shared) {
        if self.is_wanted(key, render) {
            self.keep_stage(key, rendered);
        }
    }

    /// Adds to the work that has gone into a stage which is not kept, and gives the earlier total.
    pub fn count_work(&self, key: Key, work: usize) -> usize {
        let earlier = match self.0.peek(&key) {
            Some(Node::Seen(earlier)) => earlier,
            Some(_) => return 0,
            None => 0,
        };
        self.0.insert(key, Node::Seen(earlier + work));
        earlier
    }

    pub fn keep_stage(&self, key: Key, rendered: &wit::Rendered) {
        self.0.insert(key, Node::Stage(rendered.clone().into()));
    }
}
