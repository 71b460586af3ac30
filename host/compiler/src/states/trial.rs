//! Tries a run's templates before it starts, to find what hostctl does not support.

use std::collections::HashSet;

use hostctl_sandbox::ProblemKind;

use super::chunks::Chunk;
use super::files::{Accumulator, contents_of};
use crate::renderer::{Renderer, StateRenderer};
use crate::{Machine, Mine, Report, Secrets};

/// Renders each source once, with no machine and no grants, so that a trial has no effect. Any other
/// fault is left for the state's turn, since the states before it may mend that.
pub fn unsupported<'a>(
    renderer: &StateRenderer,
    chunks: impl Iterator<Item = &'a Chunk>,
) -> Vec<Report> {
    let mut compile = renderer.compile.with_secrets(Secrets::Withheld);
    (compile.machine, compile.runners, compile.jobs) = (Machine::Absent, None, None);
    if compile.daemon.take().is_some() || matches!(compile.mine, Mine::Of { .. }) {
        compile.mine = Mine::Empty;
    }
    let trial =
        Renderer { compile: &compile, root: renderer.root, minion: renderer.minion.clone() };
    let mut tried = HashSet::new();
    let is_new = |chunk: &&Chunk| {
        let keys = ["__env__", "template", "source", "contents", "contents_pillar"];
        tried.insert(keys.map(|key| chunk.field(key)))
    };
    let templated = chunks.filter(|chunk| chunk.data.flag("template")).filter(is_new);
    let problems =
        templated.filter_map(|chunk| contents_of(&trial, chunk, &Accumulator::default()).err());
    let is_final = |kind: &ProblemKind| {
        use ProblemKind::{PluginNotBuilt, UnknownFunction, UnknownPlugin, Unsupported};
        matches!(kind, PluginNotBuilt | UnknownFunction(_) | UnknownPlugin(..) | Unsupported)
    };
    problems
        .filter(|problem| is_final(&problem.kind))
        .map(|problem| trial.report(problem))
        .collect()
}
