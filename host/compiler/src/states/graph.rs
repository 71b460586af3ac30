//! Which chunks must run before which.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use foldhash::fast::RandomState;
use hostctl_data::glob;
use hostctl_lowstate::{Requisite, Step};
use hostctl_sandbox::Problem;
use hostctl_value::Value;
use indexmap::IndexMap;

use super::budget::{LowstateBudget, REQUISITE};
use super::chunks::{Chunk, text_of};
use super::declaration::argument;

/// The requisites that order chunks, in the order that Salt follows them, each with its rank.
const ORDERING: [(&str, Rank, Requisite); 10] = [
    ("require", REQUIRE, Requisite::Require),
    ("require_any", 4, Requisite::RequireAny),
    ("watch", 7, Requisite::Watch),
    ("watch_any", 8, Requisite::WatchAny),
    ("prereq", PREREQ, Requisite::Prereq),
    ("onfail", 0, Requisite::OnFail),
    ("onfail_any", 1, Requisite::OnFailAny),
    ("onfail_all", 2, Requisite::OnFailAll),
    ("onchanges", 5, Requisite::OnChanges),
    ("onchanges_any", 6, Requisite::OnChangesAny),
];

/// A requisite's name, as an SLS spells it.
pub fn requisite_name(requisite: Requisite) -> &'static str {
    ORDERING.iter().find(|(.., kind)| *kind == requisite).map_or("", |(name, ..)| name)
}

/// A kind of requisite, numbered as Salt ranks it when it orders chunks.
pub type Rank = u8;
const REQUIRE: Rank = 3;
const PREREQ: Rank = 9;

/// A set of ranks, with a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Ranks(u16);

impl Ranks {
    fn contains(self, rank: Rank) -> bool {
        self.0 & (1 << rank) != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Rank> {
        (0..=PREREQ).filter(move |rank| self.contains(*rank))
    }
}

type Edges = IndexMap<usize, Ranks, RandomState>;

/// A chunk's run, or the preview of a chunk that a `prereq` points at.
pub struct Node {
    pub chunk: usize,
    pub tag: String,
    pub before: Edges,
    pub after: Edges,
}

/// The chunks of a lowstate, with the requisites between them.
pub struct Graph {
    pub chunks: Vec<Chunk>,
    /// The first nodes are the chunks' own, in the same order.
    pub nodes: Vec<Node>,
    previews: HashMap<usize, usize>,
    index: Index,
}

/// Chunks by the two halves of a requisite: a module, `id` or `sls`, and then a name.
#[derive(Default)]
struct Index(ByName<Names>);

#[derive(Default)]
struct Names {
    nodes: ByName<Vec<usize>>,
    for_globs: OnceCell<glob::Index>,
}

type ByName<T> = IndexMap<String, T, RandomState>;

/// The map's value for `name`, added if it is missing. Unlike `entry`, this copies only a new name.
fn place_of<'a, T: Default>(map: &'a mut ByName<T>, name: &str) -> &'a mut T {
    let known = map.get_index_of(name);
    let index = known.unwrap_or_else(|| map.insert_full(name.into(), T::default()).0);
    &mut map[index]
}

impl Index {
    fn add(&mut self, node: usize, chunk: &Chunk) {
        let mut add = |kind: &str, name: &Value| {
            let nodes = place_of(&mut place_of(&mut self.0, kind).nodes, &text_of(name));
            // Chunks are added in order.
            if nodes.last() != Some(&node) {
                nodes.push(node);
            }
        };
        for name in ["name", "__id__"].into_iter().filter_map(|key| chunk.data.get(key)) {
            add(chunk.data.text("state").unwrap_or_default(), name);
            add("id", name);
        }
        let files =
            ["__sls__", "__sls_included_from__"].into_iter().filter_map(|key| chunk.data.get(key));
        files.flat_map(Value::one_or_many).for_each(|sls| add("sls", sls));
    }

    fn find(&self, kind: &str, target: &str) -> Vec<usize> {
        let Some(Names { nodes, for_globs }) = self.0.get(kind) else { return vec![] };
        if !glob::is_pattern(target) {
            return nodes.get(target).into_iter().flatten().copied().collect();
        }
        let names = for_globs.get_or_init(|| glob::Index::new(nodes.keys().cloned().collect()));
        names.find(target).into_iter().flat_map(|at| &nodes[at]).copied().collect()
    }
}

impl Graph {
    /// Links chunks by their requisites, except the `disabled` ones. `empty_sls` has the SLS that
    /// gave no states, and `missing` is told of each requisite that names no state.
    pub fn build(
        chunks: Vec<Chunk>,
        empty_sls: &HashSet<String>,
        disabled: &[String],
        budget: &LowstateBudget,
        missing: crate::renderer::Tolerate,
    ) -> Result<Graph, Problem> {
        // Of two chunks with one tag, the later takes the place of the earlier.
        let tagged = chunks
            .into_iter()
            .map(|chunk| (chunk.joined(["state", "__id__", "name", "fun"], "_|-"), chunk));
        let (tags, chunks): (Vec<_>, Vec<_>) =
            tagged.collect::<IndexMap<_, _, RandomState>>().into_iter().unzip();
        let mut index = Index::default();
        let empty = empty_sls.iter().map(|name| (name.clone(), vec![]));
        place_of(&mut index.0, "sls").nodes.extend(empty);
        chunks.iter().enumerate().for_each(|(node, chunk)| index.add(node, chunk));
        let nodes =
            tags.into_iter().enumerate().map(|(chunk, tag)| Node::new(chunk, tag)).collect();
        let mut graph = Graph { chunks, nodes, previews: HashMap::new(), index };
        for node in 0..graph.chunks.len() {
            for (requisite, rank, _) in ORDERING
                .into_iter()
                .filter(|(requisite, ..)| disabled.iter().all(|name| name != requisite))
            {
                for entry in graph.chunks[node]
                    .data
                    .get(requisite)
                    .cloned()
                    .unwrap_or_default()
                    .one_or_many()
                {
                    let chunk = &graph.chunks[node];
                    let others = targets(&graph.index, chunk, requisite, entry, budget)
                        .or_else(|problem| missing(problem).map(|()| vec![]))?;
                    budget.spend(REQUISITE * others.len()).map_err(|what| chunk.fault(what))?;
                    for other in others {
                        graph.add_requisite(node, rank, other);
                    }
                }
            }
        }
        Ok(graph)
    }

    /// A node as a step for the executor, with the chunks that it waits for.
    pub fn step(&self, node: usize) -> Step {
        let edges = self.nodes[node].before.iter().flat_map(|(earlier, ranks)| {
            let kinds = ORDERING.into_iter().filter(|(_, rank, _)| ranks.contains(*rank));
            kinds.map(|(.., kind)| (kind, self.nodes[*earlier].chunk))
        });
        Step {
            chunk: self.nodes[node].chunk,
            is_preview: node >= self.chunks.len(),
            waits_for: edges.collect(),
        }
    }

    /// Each chunk that listens, with one that it listens to.
    /// They are in the `order` of the chunks that declare them, as in Salt.
    pub fn listeners(
        &self,
        disabled: &[String],
        order: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<(usize, usize)>, Problem> {
        let (mut pairs, budget) = (Vec::new(), LowstateBudget::new(usize::MAX, None));
        let keys = ["listen", "listen_in"]
            .into_iter()
            .filter(|key| disabled.iter().all(|name| name != key));
        for (own, chunk) in
            order.into_iter().filter_map(|node| Some((node, self.chunks.get(node)?)))
        {
            for key in keys.clone() {
                for entry in chunk.data.get(key).map_or(&[][..], Value::one_or_many) {
                    let others = targets(&self.index, chunk, key, entry, &budget)?.into_iter();
                    pairs.extend(
                        others.map(
                            |other| {
                                if key == "listen" { (own, other) } else { (other, own) }
                            },
                        ),
                    );
                }
            }
        }
        Ok(pairs)
    }

    fn link(&mut self, earlier: usize, later: usize, rank: Rank) {
        self.nodes[earlier].after.entry(later).or_default().0 |= 1 << rank;
        self.nodes[later].before.entry(earlier).or_default().0 |= 1 << rank;
    }

    fn add_requisite(&mut self, node: usize, rank: Rank, other: usize) {
        let mut earlier = other;
        if rank == PREREQ {
            self.chunks[node].data.insert("__prerequiring__", true);
            self.chunks[other].data.insert("__prereq__", true);
            earlier = self.trial_of(other);
            self.link(earlier, node, rank);
            self.link(node, other, REQUIRE);
        }
        if let Some(&preview) = self.previews.get(&node) {
            self.link(earlier, preview, rank);
        }
        self.link(earlier, node, rank);
    }

    /// The node of a chunk's preview, made on first use. It waits for whatever the real run waits
    /// for.
    fn trial_of(&mut self, node: usize) -> usize {
        if let Some(&preview) = self.previews.get(&node) {
            return preview;
        }
        let preview = self.nodes.len();
        self.nodes.push(Node::new(node, format!("{}_|-__prereq_test__", self.nodes[node].tag)));
        self.previews.insert(node, preview);
        for (earlier, ranks) in self.nodes[node].before.clone() {
            ranks
                .iter()
                .filter(|rank| *rank != PREREQ)
                .for_each(|rank| self.link(earlier, preview, rank));
        }
        preview
    }
}

impl Node {
    fn new(chunk: usize, tag: String) -> Node {
        Node { chunk, tag, before: Edges::default(), after: Edges::default() }
    }
}

fn targets(
    index: &Index,
    chunk: &Chunk,
    requisite: &str,
    entry: &Value,
    budget: &LowstateBudget,
) -> Result<Vec<usize>, Problem> {
    let (kind, target) = argument(entry).unwrap_or(("id", entry));
    let kind = kind.split('.').next().unwrap_or(kind);
    let target = match target {
        Value::Null => return Ok(vec![]),
        Value::Str(target) => target,
        other => {
            return Err(chunk.fault(format!(
                "has {} as a target of '{requisite}'; put it in quotes",
                other.kind()
            )));
        }
    };
    let found = index.find(kind, target);
    let may_be_empty =
        kind == "sls" && (glob::is_pattern(target) || index.0[kind].nodes.contains_key(target));
    if found.is_empty() && !may_be_empty {
        let other_module = (kind != "sls" && !index.find("id", target).is_empty())
            .then(|| format!("'{target}' is not a '{kind}' state"));
        let help = other_module.or_else(|| {
            budget
                .suggestion(target, index.0.get(kind).into_iter().flat_map(|all| all.nodes.keys()))
        });
        return Err(chunk
            .fault(format!("has '{requisite}: {kind}: {target}', but there is no such state"))
            .with_help(help));
    }
    Ok(found)
}
