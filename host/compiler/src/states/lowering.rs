//! The steps from a highstate to a lowstate.

use hostctl_sandbox::{Location, Problem, ProblemKind};
use hostctl_value::{Map, Value};

use super::budget::LowstateBudget;
use super::chunks::{self, Chunk};
use super::extend::{self, Lookup};
use super::graph::Graph;
use super::high::High;
use super::order::sort;
use super::{reverse, verify};
use crate::renderer::StateRenderer;

/// A lowstate that is not sorted yet.
pub struct Lowered {
    pub graph: Graph,
    /// What each `extend` names, and where.
    pub extensions: Vec<(String, Location)>,
    /// How many values it counts as, against `limits.lowstate_values`.
    pub(super) weight: usize,
    /// Whether a state was looked for among the values of arguments.
    pub(super) was_searched: bool,
}

/// The globs of the state functions that the minion has turned off.
pub fn disabled_functions<'a>(renderer: &'a StateRenderer) -> &'a [Value] {
    renderer.minion.grains.get("state_runs_disabled").map_or(&[], Value::one_or_many)
}

/// Turns a highstate into a graph of chunks. `excluded` adds to its own `exclude`, and `reacts` says
/// whether a chunk's module has `mod_watch`.
pub fn lower(
    renderer: &StateRenderer,
    mut high: High,
    excluded: &[Value],
    reacts: impl FnMut(&Map) -> bool,
) -> Result<Lowered, Problem> {
    let missing =
        &|problem: Problem| renderer.tolerate(problem.of_kind(ProblemKind::MissingRequisite));
    let disabled = renderer.config().list("disabled_requisites");
    let budget = LowstateBudget::new(
        renderer.config().limits.lowstate_values,
        renderer.compile.supervisor.clone(),
    );
    let extensions = std::mem::take(&mut high.extensions);
    let places = extensions
        .iter()
        .map(|(id, extension)| (id.to_string(), extension.place.clone()))
        .collect();
    extend::apply(&mut high, extensions, Lookup::IdSuffices, &budget, missing)?;
    verify::all(&high)?;
    let reversed = reverse::as_extensions(&high, &disabled, &budget)?;
    extend::apply(&mut high, reversed, Lookup::Exact, &budget, missing)?;
    high.exclusions.get_or_insert_default().extend_from_slice(excluded);
    high.apply_exclusions();
    let chunks = chunks::split(&high, disabled_functions(renderer), &budget, reacts)?;
    let graph = Graph::build(chunks, &high.empty_sls, &disabled, &budget, missing)?;
    Ok(Lowered {
        graph,
        extensions: places,
        weight: budget.spent(),
        was_searched: high.was_searched,
    })
}

/// The chunks in run order.
pub fn in_order(graph: Graph) -> Result<Vec<Chunk>, Problem> {
    let (Graph { chunks, nodes, .. }, order) = sort(graph)?;
    // The target of a `prereq` is listed for its preview too, which comes first.
    let mut chunks: Vec<_> = chunks.into_iter().map(Some).collect();
    let listed = |node: usize| match chunks.get_mut(node) {
        Some(own) => own.take(),
        None => chunks[nodes[node].chunk].clone(),
    };
    Ok(order.into_iter().filter_map(listed).collect())
}
