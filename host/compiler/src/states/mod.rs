//! Compiles states: from the top file to highstate, lowstate and the content of managed files.

mod allowance;
mod chunks;
mod content;
mod declaration;
mod extend;
mod files;
mod graph;
mod high;
mod order;
mod reverse;
mod top;
mod verify;

use std::collections::HashMap;

pub use chunks::Chunk;
pub use content::Content;
use hostctl_executor::Lowstate;
use hostctl_roots::States;
use hostctl_sandbox::Problem;
use hostctl_value::{Map, Value};

use crate::Stage;
use crate::renderer::Renderer;
use crate::sls::{self, Sls};
use crate::top::Matches;

pub type StateRenderer<'a> = Renderer<'a, States>;

/// `tops` is what `master_tops` gave.
pub fn compile(
    renderer: &StateRenderer,
    names: &[String],
    tops: Matches,
    stage: Stage,
) -> Result<Value, Problem> {
    let matches = selected(renderer, names, tops)?;
    match stage {
        Stage::Top => Ok(crate::top::shown(&matches).into()),
        Stage::Text => texts(renderer, &matches).map(Value::from),
        Stage::High => {
            let high = high::render(renderer, &matches)?;
            if !names.is_empty() {
                verify::all(&high)?;
            }
            Ok(high.into())
        }
        Stage::Low => {
            Ok(lowstate(renderer, &matches)?.into_iter().map(|chunk| chunk.data).collect())
        }
        Stage::Files => files::render(renderer, &lowstate(renderer, &matches)?).map(Value::from),
    }
}

fn selected(renderer: &StateRenderer, names: &[String], tops: Matches) -> Result<Matches, Problem> {
    match names {
        [] => top::matches(renderer, tops),
        _ => Ok(crate::top::named(renderer.config().name("saltenv").unwrap_or("base"), names)),
    }
}

fn lowstate(renderer: &StateRenderer, matches: &Matches) -> Result<Vec<Chunk>, Problem> {
    let (graph, order) = ordered(renderer, matches, &[])?;
    Ok(order.into_iter().map(|node| graph.chunks[graph.nodes[node].chunk].clone()).collect())
}

/// The chunks, and what the executor needs of them. `excluded` adds to the SLS' own `exclude`.
pub fn for_run(
    renderer: &StateRenderer,
    names: &[String],
    tops: Matches,
    excluded: &[Value],
) -> Result<(Vec<Chunk>, Lowstate), Problem> {
    let (graph, order) = ordered(renderer, &selected(renderer, names, tops)?, excluded)?;
    let mut listeners = graph.listeners(&renderer.config().list("disabled_requisites"))?;
    let positions: HashMap<_, _> = order.iter().zip(0usize..).collect();
    listeners.sort_by_key(|(listener, _)| positions[listener]);
    let steps = order.iter().map(|node| graph.step(*node)).collect();
    let chunks = graph.chunks.iter().map(|chunk| chunk.data.clone()).collect();
    Ok((graph.chunks, Lowstate { chunks, steps, listeners }))
}

fn ordered(
    renderer: &StateRenderer,
    matches: &Matches,
    excluded: &[Value],
) -> Result<(graph::Graph, Vec<usize>), Problem> {
    let disabled = renderer.config().list("disabled_requisites");
    let mut high = high::render(renderer, matches)?;
    let extensions = std::mem::take(&mut high.extensions);
    extend::apply(&mut high, extensions, extend::Lookup::IdSuffices)?;
    verify::all(&high)?;
    let allowance = allowance::Allowance::new(renderer.config().limits.lowstate_values);
    let reversed = reverse::as_extensions(&high, &disabled, &allowance)?;
    extend::apply(&mut high, reversed, extend::Lookup::Exact)?;
    high.exclusions.get_or_insert_default().extend_from_slice(excluded);
    high.apply_exclusions();
    let disabled_functions = renderer.minion.grains.get("state_runs_disabled");
    let chunks =
        chunks::split(&high, disabled_functions.map_or(&[], Value::one_or_many), &allowance)?;
    let graph = graph::Graph::build(chunks, &high.hollow, &disabled, &allowance)?;
    order::sort(graph)
}

/// By SLS name, with the environment before it unless that is `base`.
fn texts(renderer: &StateRenderer, matches: &Matches) -> Result<Map, Problem> {
    let mut texts = Map::new();
    for (environment, patterns) in matches {
        for (pattern, place) in patterns {
            for name in sls::expand(renderer.view(), environment, pattern)? {
                let sls = Sls::require(renderer.view(), environment, &name)
                    .map_err(|problem| problem.at(place.clone()))?;
                texts.insert(
                    if environment == "base" { name } else { format!("{environment}:{name}") },
                    renderer.text(&sls)?,
                );
            }
        }
    }
    Ok(texts)
}
