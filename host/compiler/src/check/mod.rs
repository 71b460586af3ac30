//! Finds the faults of a site's trees, one minion at a time.

mod calls;
mod files;
mod targeting;
mod unused;

use std::collections::HashSet;
use std::sync::Arc;

pub(crate) use calls::salt_lists;
use hostctl_roots::{Kind, States};
use hostctl_sandbox::{Problem, Read};
pub(crate) use targeting::survey_pillar_top;

use crate::functions::NO_MACHINE;
use crate::renderer::Renderer;
use crate::states::{self, StateRenderer};
use crate::top::Matches;
use crate::trace::Purpose;
use crate::{Compile, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub name: &'static str,
    pub severity: Severity,
    pub about: &'static str,
}

macro_rules! rules {
    ($($constant:ident: $severity:ident $name:literal $about:literal,)*) => {
        impl Rule {
            $(pub const $constant: Rule = Rule { name: $name, severity: Severity::$severity, about: $about };)*
            pub const ALL: &[Rule] = &[$(Rule::$constant),*];
        }
    };
}

rules! {
    RENDER: Error "render" "A file does not render, or its data has the wrong shape",
    UNKNOWN_FUNCTION: Error "unknown-function" "Neither Salt nor the tree has the state function",
    UNKNOWN_ARGUMENT: Error "unknown-argument" "The state function has no such argument",
    WRONG_ARGUMENT: Error "wrong-argument" "An argument is missing, or of the wrong kind",
    MISSING_REQUISITE: Error "missing-requisite" "A requisite or an extension names no state",
    CYCLE: Error "cycle" "Requisites form a cycle",
    MISSING_SOURCE: Error "missing-source" "A salt:// source does not exist",
    FILE_CONFLICT: Error "file-conflict" "Two states give one file different contents, owners or modes",
    FILE_OVERLAP: Warning "file-overlap" "Two states make different kinds of thing at one path",
    FOLDED_LIST: Warning "folded-list" "Whitespace control folds two list items into one",
    FORGEABLE_TARGET: Warning "forgeable-target" "Secrets are targeted by grains that a minion can forge",
    UNUSED_SLS: Warning "unused-sls" "Nothing uses the SLS file",
    UNCHECKED: Warning "unchecked" "A template needs a machine, or something that only Salt has",
    DOUBTFUL: Warning "doubtful" "Any other warning of a compile",
    UNSUPPORTED: Note "unsupported" "Salt or the tree's _states can run the state, and hostctl cannot",
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    pub report: Report,
    /// False for a fault of the tree that the minion at hand does not meet.
    pub hits_minion: bool,
}

/// The files that were read, each with the kind of its root.
pub type Used = HashSet<(&'static str, Arc<Read>)>;

pub struct Checked {
    pub findings: Vec<Finding>,
    pub used: Used,
    pub secrets: Vec<String>,
}

impl Finding {
    pub(crate) fn new(rule: Rule, report: Report) -> Finding {
        let message = report.message();
        let rule = match rule {
            Rule::RENDER if message.contains(NO_MACHINE) || calls::is_only_in_salt(&report) => {
                Rule::UNCHECKED
            }
            Rule::DOUBTFUL if message.starts_with("whitespace control folds") => Rule::FOLDED_LIST,
            other => other,
        };
        Finding { rule, report, hits_minion: true }
    }

    /// What tells one fault from another. One line can make states of many IDs, and one import can
    /// break many SLS.
    pub fn identity(&self) -> (Rule, Option<(String, u32)>, String) {
        let message = self.report.message();
        let cause = match message.split_once(" in SLS '") {
            Some((_, rest)) if message.starts_with("the state '") => {
                rest.split_once("' ").map(|(_, cause)| cause)
            }
            _ => message
                .strip_prefix("cannot render ")
                .and_then(|rest| Some(rest.split_once("': ")?.1)),
        };
        let place = self.report.place().map(|(file, line)| (file.into(), line));
        (self.rule, place, cause.unwrap_or(message).into())
    }
}

impl<K: Kind> Renderer<'_, K> {
    pub(crate) fn find(&self, rule: Rule, problem: Problem) {
        let finding = Finding::new(rule, self.report(problem));
        self.compile.note(|trace| trace.findings.push(finding));
    }

    /// A check notes the fault and goes on. Any other compile stops.
    pub(crate) fn tolerate(&self, rule: Rule, problem: Problem) -> Result<(), Problem> {
        if self.compile.note(|trace| trace.is_check()) != Some(true) {
            return Err(problem);
        }
        self.find(rule, problem);
        Ok(())
    }
}

impl Compile<'_> {
    /// A survey also looks at what the top files give to other minions. One is enough for a fleet.
    pub fn check(&self, is_survey: bool) -> Checked {
        let compile = self.traced(Purpose::Check { is_survey });
        let stopped = compile.with_pillar().and_then(|minion| {
            let is_whole = compile.note(|trace| {
                trace.findings.iter().all(|found| found.rule == Rule::FORGEABLE_TARGET)
            });
            compile.states_of(minion, &[], |renderer, tops| {
                // States that fail for want of pillar would only repeat the fault.
                let checked = match is_whole {
                    Some(true) => check_states(renderer, tops),
                    _ => compile.quietly(|| check_states(renderer, tops).or(Ok(()))),
                };
                if is_survey {
                    survey_state_top(renderer);
                }
                checked
            })
        });
        let mut trace = compile.take_trace();
        trace.findings.extend(stopped.err().map(|report| Finding::new(Rule::RENDER, report)));
        let warnings = compile.take_warnings().into_iter();
        trace.findings.extend(warnings.map(|report| Finding::new(Rule::DOUBTFUL, report)));
        let reads = trace
            .renders
            .into_iter()
            .flat_map(|(root, reads)| reads.into_iter().map(move |read| (root, read)));
        let used = reads.filter(
            |(_, read)| matches!(&**read, Read::File { path, .. } if path.ends_with(".sls")),
        );
        Checked { findings: trace.findings, used: used.collect(), secrets: trace.secrets }
    }
}

fn check_states(renderer: &StateRenderer, tops: Matches) -> Result<(), Problem> {
    let count = |rules: &[Rule]| {
        renderer
            .compile
            .note(|trace| trace.findings.iter().filter(|found| rules.contains(&found.rule)).count())
    };
    let graph = states::lower(renderer, &[], tops)?.graph;
    let disabled = renderer.config().list("disabled_requisites");
    graph
        .listeners(&disabled)
        .map(drop)
        .or_else(|problem| renderer.tolerate(Rule::MISSING_REQUISITE, problem))?;
    if count(&[Rule::RENDER, Rule::UNCHECKED]) > Some(0) {
        // What they name may be in the SLS that did not render.
        renderer
            .compile
            .note(|trace| trace.findings.retain(|found| found.rule != Rule::MISSING_REQUISITE));
    }
    calls::check(renderer, &graph);
    files::check(renderer, &graph.chunks);
    // An image's states are used, though no top file gives them.
    for chunk in graph.chunks.iter().filter(|chunk| chunk.is_call_of("docker_image", "present")) {
        let listed =
            chunk.data.get("sls").map_or(&[][..], hostctl_value::Value::one_or_many).iter();
        let names = listed
            .flat_map(|names| names.to_string().split(',').map(String::from).collect::<Vec<_>>());
        visit(renderer, chunk.data.text("saltenv").unwrap_or("base"), &names.collect::<Vec<_>>());
    }
    states::sort(graph).map(drop).or_else(|problem| renderer.tolerate(Rule::CYCLE, problem))
}

fn survey_state_top(renderer: &StateRenderer) {
    let entries = renderer.compile.note(|trace| trace.entries.clone()).unwrap_or_default();
    for entry in entries.iter().filter(|entry| entry.is_pillar == States::SECRET && !entry.is_match)
    {
        visit(renderer, &entry.environment, &entry.names);
    }
}

/// Renders SLS only to learn which files they use.
fn visit(renderer: &StateRenderer, environment: &str, names: &[String]) {
    _ = renderer
        .compile
        .quietly(|| states::high::render(renderer, &crate::top::named(environment, names)));
}
