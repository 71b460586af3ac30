//! Puts chunks in Salt's run order. Of those whose requisites are met, the lowest `order` goes
//! first, and a chunk borrows the order of one that waits for it if that is lower.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hostctl_sandbox::{Problem, ProblemKind};
use hostctl_value::Value;
use indexmap::IndexSet;

use super::graph::Graph;

/// How far after the numbered chunks `order: last` is.
const LAST: i64 = 1_000_000;

/// Gives the graph back, with the indexes of its nodes in run order. A cycle is an error.
pub fn sort(graph: Graph) -> Result<(Graph, Vec<usize>), Problem> {
    let mut unnumbered = 1;
    for order in graph.chunks.iter().filter_map(|chunk| chunk.data.get("order")?.as_int()) {
        if order >= unnumbered {
            unnumbered = order.saturating_add(100);
        }
    }
    let mut waiting: Vec<usize> = graph.nodes.iter().map(|node| node.before.len()).collect();
    let mut sorter = Sorter { graph, unnumbered };
    let mut ready: BinaryHeap<_> = (0..waiting.len())
        .filter(|node| waiting[*node] == 0)
        .map(|node| sorter.key(node))
        .collect();
    let mut sorted = Vec::new();
    while let Some(Reverse((.., node))) = ready.pop() {
        sorted.push(node);
        for later in sorter.graph.nodes[node].after.keys().copied().collect::<Vec<_>>() {
            waiting[later] -= 1;
            if waiting[later] == 0 {
                ready.push(sorter.key(later));
            }
        }
    }
    if sorted.len() < waiting.len() {
        return Err(cycle(&sorter.graph, &waiting));
    }
    Ok((sorter.graph, sorted))
}

struct Sorter {
    graph: Graph,
    /// The order of a chunk that has none.
    unnumbered: i64,
}

/// An integer that sorts as the float does.
fn sortable(number: f64) -> i64 {
    let bits = (number + 0.0).to_bits() as i64;
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

impl Sorter {
    /// A node's key in the queue of ready nodes. This also settles its chunk's own `order`.
    fn key(&mut self, node: usize) -> Reverse<(i64, i64, String, String, usize)> {
        let index = self.graph.nodes[node].chunk;
        let mut own = self.number(index);
        let chunk = &mut self.graph.chunks[index];
        let name_number = std::mem::take(&mut chunk.name_number);
        if name_number > 0 {
            own += name_number as f64 / 10_000.0;
            chunk.data.insert("order", own);
        }
        if own < 0.0 {
            own += self.unnumbered.saturating_add(LAST) as f64;
            let is_whole = chunk.data.get("order").and_then(Value::as_int).is_some();
            chunk.data.insert("order", if is_whole { Value::Int(own as i64) } else { own.into() });
        }
        let label = chunk.joined(["state", "name", "fun"], "");

        // Salt skips a waiting chunk whose requisite ranks below one that it has already seen.
        let (mut lowest, mut highest_rank) = (own, 0);
        for position in 0..self.graph.nodes[node].after.len() {
            let (&later, ranks) =
                self.graph.nodes[node].after.get_index(position).expect("it is in range");
            if let Some(rank) = ranks.iter().max().filter(|rank| *rank >= highest_rank) {
                highest_rank = rank;
                lowest = lowest.min(self.number(self.graph.nodes[later].chunk));
            }
        }
        Reverse((sortable(lowest), sortable(own), label, self.graph.nodes[node].tag.clone(), node))
    }

    /// Replaces `first`, `last` and a missing order with a number.
    fn number(&mut self, chunk: usize) -> f64 {
        let order = self.graph.chunks[chunk].data.or_insert("order", Value::Null);
        match order {
            Value::Bool(flag) => return f64::from(*flag),
            Value::Str(word) if word == "first" => *order = Value::Int(0),
            Value::Str(word) if word == "last" => {
                *order = Value::Int(self.unnumbered.saturating_add(LAST))
            }
            _ if order.as_float().is_none() => *order = Value::Int(self.unnumbered),
            _ => {}
        }
        order.as_float().unwrap_or_default()
    }
}

/// The error that names a cycle. Every node that is still waiting waits for another, so walking
/// back must come round.
fn cycle(graph: &Graph, waiting: &[usize]) -> Problem {
    let mut path = IndexSet::new();
    let mut next = waiting.iter().position(|count| *count > 0);
    while let Some(node) = next.filter(|node| path.insert(*node)) {
        next = graph.nodes[node].before.keys().copied().find(|earlier| waiting[*earlier] > 0);
    }
    let members: Vec<_> = path
        .iter()
        .skip_while(|node| Some(**node) != next)
        .map(|node| &graph.chunks[graph.nodes[*node].chunk])
        .collect();
    let names = members
        .iter()
        .chain(members.first())
        .map(|chunk| format!("{}: {}", chunk.field("state"), chunk.field("__id__")));
    let message = format!(
        "requisites form a cycle, in which each state waits for the next: {}",
        names.collect::<Vec<_>>().join(" -> ")
    );
    Problem::new(message)
        .of_kind(ProblemKind::Cycle)
        .at(members.iter().map(|chunk| chunk.place.clone()))
}
