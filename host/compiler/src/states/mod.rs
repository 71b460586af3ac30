//! Compiles states: from the top file to highstate, lowstate and the content of managed files.

mod budget;
mod chunks;
mod content;
mod declaration;
mod edits;
mod extend;
pub mod files;
mod graph;
pub mod high;
mod kept;
mod listing;
mod lowering;
mod order;
mod reverse;
mod top;
pub(crate) mod trial;
mod verify;
mod watch;

pub use chunks::Chunk;
pub use content::{Content, locate};
pub use graph::{Graph, requisite_name};
use hostctl_lowstate::{Lowstate, Stage};
use hostctl_sandbox::Problem;
use hostctl_value::{Map, Value, map};
pub(crate) use listing::of_folder as listing;
pub use lowering::Lowered;
pub use order::sort;

use crate::renderer::StateRenderer;
use crate::sls::{self, Sls};
use crate::top::Matches;

/// Compiles states as far as `stage`. `tops` is what `master_tops` gave.
pub fn compile(
    renderer: &StateRenderer,
    names: &[String],
    tops: Matches,
    stage: Stage,
) -> Result<Value, Problem> {
    match stage {
        Stage::Top => Ok(crate::top::shown(&selected(renderer, names, tops)?).into()),
        Stage::Text => texts(renderer, &selected(renderer, names, tops)?).map(Value::from),
        Stage::High => {
            let high = high::render(renderer, &selected(renderer, names, tops)?)?;
            if !names.is_empty() {
                verify::all(&high)?;
            }
            Ok(high.into())
        }
        Stage::Low => {
            Ok(lowstate(renderer, names, tops)?.into_iter().map(|chunk| chunk.data).collect())
        }
        Stage::Graph => {
            let (chunks, Lowstate { steps, listeners, .. }) = for_run(renderer, names, tops, &[])?;
            let edge = |from: usize, to: usize, name: &str| {
                Value::List(vec![from.into(), to.into(), name.into()])
            };
            let runs = steps.iter().filter(|step| !step.is_preview);
            let waits = runs.flat_map(|step| {
                step.waits_for
                    .iter()
                    .map(|(kind, other)| edge(*other, step.chunk, requisite_name(*kind)))
            });
            let edges = waits
                .chain(listeners.iter().map(|(listener, other)| edge(*other, *listener, "listen")));
            let states = chunks.into_iter().map(|chunk| chunk.data);
            Ok(map! { "states" => states.collect::<Value>(), "requisites" => edges.collect::<Value>() }.into())
        }
        Stage::Files => files::render(renderer, &lowstate(renderer, names, tops)?).map(Value::from),
    }
}

pub(crate) fn selected(
    renderer: &StateRenderer,
    names: &[String],
    tops: Matches,
) -> Result<Matches, Problem> {
    match names {
        [] => top::matches(renderer, tops),
        _ => Ok(crate::top::named(renderer.config().name("saltenv").unwrap_or("base"), names)),
    }
}

/// The chunks in run order.
pub fn lowstate(
    renderer: &StateRenderer,
    names: &[String],
    tops: Matches,
) -> Result<Vec<Chunk>, Problem> {
    kept::lowstate(renderer, &selected(renderer, names, tops)?)
}

/// The chunks, and what the executor needs of them. `excluded` adds to the SLS' own `exclude`.
pub fn for_run(
    renderer: &StateRenderer,
    names: &[String],
    tops: Matches,
    excluded: &[Value],
) -> Result<(Vec<Chunk>, Lowstate), Problem> {
    let high = high::render(renderer, &selected(renderer, names, tops)?)?;
    in_run_order(renderer, lower_without(renderer, high, excluded)?)
}

/// As [`for_run`], for the text or the data of one SLS that is not in the tree.
pub fn given_for_run(
    renderer: &StateRenderer,
    given: &Value,
) -> Result<(Vec<Chunk>, Lowstate), Problem> {
    in_run_order(renderer, lower_without(renderer, high::of_given(renderer, given)?, &[])?)
}

fn in_run_order(
    renderer: &StateRenderer,
    lowered: Lowered,
) -> Result<(Vec<Chunk>, Lowstate), Problem> {
    let (graph, order) = sort(lowered.graph)?;
    let listeners =
        graph.listeners(&renderer.config().list("disabled_requisites"), order.iter().copied())?;
    let steps = order.iter().map(|node| graph.step(*node)).collect();
    let chunks = graph.chunks.iter().map(|chunk| chunk.data.clone()).collect();
    Ok((graph.chunks, Lowstate { chunks, steps, listeners, ..Lowstate::default() }))
}

/// Renders the highstate, and turns it into a graph of chunks.
pub fn lower(
    renderer: &StateRenderer,
    names: &[String],
    tops: Matches,
) -> Result<Lowered, Problem> {
    lower_without(renderer, high::render(renderer, &selected(renderer, names, tops)?)?, &[])
}

fn lower_without(
    renderer: &StateRenderer,
    high: high::High,
    excluded: &[Value],
) -> Result<Lowered, Problem> {
    lowering::lower(renderer, high, excluded, watch::reacts(renderer))
}

/// Each SLS's text before it is parsed, by name, with the environment first unless that is `base`.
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
