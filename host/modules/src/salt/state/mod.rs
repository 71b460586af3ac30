//! The `state` module, whose functions compile and run states.

use hostctl_lowstate::{Job, JobRequest, Result, RunnerJob, Selection, Stage};

use crate::compile_inputs::{compiling, request, selection};
use crate::function::{job, runner};
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        job("state.apply", compiling!("mods=None, *, exclude=None"), run),
        job("state.high", compiling!("data, *"), run),
        job("state.highstate", compiling!("*, exclude=None"), run),
        job("state.show_highstate", compiling!("*"), |arguments| show(arguments, Stage::High)),
        job("state.show_low_sls", compiling!("mods, *"), |arguments| show(arguments, Stage::Low)),
        job("state.show_lowstate", compiling!("*"), |arguments| show(arguments, Stage::Low)),
        job("state.show_sls", compiling!("mods, *"), |arguments| show(arguments, Stage::High)),
        job("state.show_states", compiling!("*"), |arguments| {
            request(Job::ListSls, &arguments.named)
        }),
        job("state.show_top", compiling!("*"), |arguments| show(arguments, Stage::Top)),
        job("state.single", concat!(compiling!("fun, name, *"), ", **kwargs"), single),
        job("state.sls", SLS, run),
        job("state.sls_id", compiling!("id_, mods, *"), run),
        job("state.template_str", compiling!("tem, *"), run),
        job("state.test", compiling!("mods=None, *, exclude=None"), preview),
    ],
    runners: &[
        runner("state.orch", SLS, orchestrate),
        runner("state.orchestrate", SLS, orchestrate),
        runner("state.sls", SLS, orchestrate),
    ],
    ..Module::EMPTY
};

/// The signature of `state.sls` and the runners like it. Salt would take a second SLS name for
/// `test`, so that and the rest are taken only by name.
const SLS: &str = compiling!("mods, *, exclude=None");

fn run(Bound { named, .. }: Bound) -> Result<JobRequest> {
    request(Job::Run(selection(&named)), &named)
}

fn preview(mut arguments: Bound) -> Result<JobRequest> {
    arguments.named.insert("test", true);
    run(arguments)
}

fn show(Bound { named, .. }: Bound, stage: Stage) -> Result<JobRequest> {
    request(Job::Show(selection(&named).names, stage), &named)
}

fn single(arguments: Bound) -> Result<JobRequest> {
    let mut chunk = arguments.extra.clone();
    chunk.insert("name", arguments["name"].clone());
    let single = Some((arguments["fun"].to_string(), chunk));
    request(Job::Run(Selection { single, ..Selection::default() }), &arguments.named)
}

fn orchestrate(arguments: Bound) -> Result<RunnerJob> {
    run(arguments).map(RunnerJob::Orchestrate)
}
