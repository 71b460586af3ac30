//! Finds the faults of a site's trees, one minion at a time.

mod calls;
mod checker;
mod files;
mod rules;
mod targeting;
mod unused;

pub(crate) use calls::{DryRunTree, is_known_to_salt};
use checker::Checker;
use hostctl_compiler::renderer::StateRenderer;
use hostctl_compiler::top::Matches;
use hostctl_compiler::trace::Purpose;
use hostctl_compiler::{Compile, states};
use hostctl_roots::{Kind, States};
use hostctl_sandbox::{Problem, Read};
pub use rules::{Finding, Rule, Severity};
pub use unused::{Used, unused};

/// The result of one minion's check.
pub struct Checked {
    pub findings: Vec<Finding>,
    /// `None` if an SLS did not render, and so may use any other.
    pub used: Option<Used>,
    pub secrets: Vec<String>,
}

/// Checks the trees for one minion. A survey also looks at what the top files give to other
/// minions, and one survey is enough for a fleet.
pub fn check(compile: &Compile, is_survey: bool) -> Checked {
    let compile = compile.traced(Purpose::Check { is_survey });
    let checker = Checker::new(&compile);
    let minion = compile.with_pillar();
    let is_pillar_whole = checker.findings().is_empty();
    targeting::check(&checker, is_survey);
    let stopped = minion.and_then(|minion| {
        compile.states_of(minion, &[], |renderer, tops| {
            // States that fail for want of pillar would only repeat the fault.
            let checked = match is_pillar_whole {
                true => check_states(&checker, renderer, tops),
                false => checker.quietly(|| check_states(&checker, renderer, tops).or(Ok(()))),
            };
            if is_survey {
                survey_state_top(renderer);
            }
            checked
        })
    });
    let mut findings = std::mem::take(&mut *checker.findings());
    findings.extend(stopped.err().map(|report| Finding::new(Rule::RENDER, report)));
    findings.extend(
        compile.take_warnings().into_iter().map(|report| Finding::new(Rule::DOUBTFUL, report)),
    );
    let trace = compile.take_trace();
    let reads = trace
        .renders
        .into_iter()
        .flat_map(|(root, reads)| reads.into_iter().map(move |read| (root, read)));
    let used = reads
        .filter(|(_, read)| matches!(&**read, Read::File { path, .. } if path.ends_with(".sls")));
    let used = (!trace.has_unrendered_sls).then(|| used.collect());
    Checked { findings, used, secrets: trace.secrets }
}

fn check_states(checker: &Checker, renderer: &StateRenderer, tops: Matches) -> Result<(), Problem> {
    let graph = states::lower(renderer, &[], tops)?.graph;
    let disabled = renderer.config().list("disabled_requisites");
    if let Err(problem) = graph.listeners(&disabled, 0..graph.chunks.len()) {
        checker.find(renderer, Rule::MISSING_REQUISITE, problem);
    }
    if checker.findings().iter().any(|found| [Rule::RENDER, Rule::UNCHECKED].contains(&found.rule))
    {
        // The states that such requisites name may be in the SLS that did not render.
        checker.findings().retain(|found| found.rule != Rule::MISSING_REQUISITE);
    }
    calls::check(checker, renderer, &graph);
    files::check(checker, renderer, &graph.chunks);
    // An image's states are used, though no top file gives them.
    for chunk in graph.chunks.iter().filter(|chunk| chunk.is_call_of("docker_image", "present")) {
        let listed =
            chunk.data.get("sls").map_or(&[][..], hostctl_value::Value::one_or_many).iter();
        let names = listed
            .flat_map(|names| names.to_string().split(',').map(String::from).collect::<Vec<_>>());
        visit(renderer, chunk.data.text("saltenv").unwrap_or("base"), &names.collect::<Vec<_>>());
    }
    states::sort(graph).map(drop).or_else(|problem| renderer.tolerate(problem))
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
    _ = renderer.compile.quietly(|| {
        states::high::render(renderer, &hostctl_compiler::top::named(environment, names))
    });
}
