//! Calls a function by its name, for the operator, for a state, or for a render.
//!
//! The table's functions that run on the target are called here, unless a plugin takes their place.
//! Any other goes to the [`Tree`], whose sandbox looks it up.

use hostctl_lowstate::{
    Call, Job, JobRequest, Request, Result, Returned, RunnerJob, Settings, Tree, unsupported,
};

use hostctl_system::System;

use crate::context::{Context, RunContext};
use crate::function::{Body, Function, OnTarget, Runner};
use crate::{catalog, compile_inputs, table};

fn on_target(name: &str) -> Option<(&'static Function, OnTarget)> {
    let function = table::function(name)?;
    if let Body::Target(run) = function.body { Some((function, run)) } else { None }
}

/// Whether the table has this function, and it runs on the target.
pub fn runs_on_target(name: &str) -> bool {
    on_target(name).is_some()
}

/// Whether a native function is called with an argument that only Salt's version may have.
pub fn is_for_salt(call: &Call) -> bool {
    let Some((function, _)) = on_target(&call.function) else { return false };
    catalog::may_come_from_salt(function.name) && function.lacking_argument(call).is_some()
}

fn plugin_defines(context: &Context, name: &str) -> Result<bool> {
    Ok(context.ask(Request::Defines { function: name.into() })?.is_truthy())
}

/// Fails unless a state can call this function.
pub fn require(context: &Context, name: &str) -> Result {
    if !table::function_names().any(|known| known == name) && !plugin_defines(context, name)? {
        unsupported!("the function '{name}' is not supported");
    }
    Ok(())
}

/// Calls a function for a state: for `module.run`, or for a condition.
pub fn call(context: &Context, call: Call) -> Result<Returned> {
    let name = call.function.clone();
    let returned = match on_target(&name) {
        Some((function, run)) if !is_for_salt(&call) && !plugin_defines(context, &name)? => {
            function.call(call, |bound| run(context, bound))
        }
        _ => context.ask(Request::Call { call }).map(Returned::from_answer),
    };
    returned.map_err(|cause| cause.during(format_args!("{name} failed")))
}

/// Calls one of the table's functions on this machine, outside any run. The caller has already
/// looked in the tree's own modules.
pub fn call_here(tree: &dyn Tree, settings: &Settings, call: Call) -> Result<Returned> {
    let Some((function, run)) = on_target(&call.function) else {
        unsupported!("it does not run on a target");
    };
    let alone = RunContext::new(System::local(settings.command_limits), tree, settings, &[]);
    function.call(call, |bound| run(&alone.context(None), bound))
}

/// The job that carries out a call which the operator typed, or which an orchestration sends.
pub fn job_for(mut call: Call) -> Result<JobRequest> {
    let Some(function) = table::function(&call.function) else {
        return Ok(Job::Function(call).into());
    };
    let request = match function.body {
        Body::Conductor(build) => function.call(call, build),
        _ if function.takes_compile_inputs => {
            let inputs = compile_inputs::split_off(&mut call.keywords);
            compile_inputs::request(Job::Function(call), &inputs)
        }
        _ => Ok(Job::Function(call).into()),
    };
    request.map_err(|cause| cause.during(format_args!("{} failed", function.name)))
}

/// Gives a call that the operator typed the shell that Salt would give it.
pub fn as_typed_by_operator(call: Call) -> Call {
    with_shell(call, true)
}

/// Settles whether a command goes through a shell, unless the call says.
pub(crate) fn with_shell(mut call: Call, has_shell: bool) -> Call {
    if let Some(function) =
        table::function(&call.function).filter(|function| function.has_shell_for_operator)
        && function
            .signature
            .parameters()
            .iter()
            .take(call.positional.len())
            .all(|parameter| parameter.name != "python_shell")
    {
        call.keywords.or_insert("python_shell", has_shell);
    }
    call
}

/// Fails unless an orchestration can make this call of a runner.
pub fn require_runner(context: &Context, call: Call) -> Result {
    if context.ask(Request::DefinesRunner { function: call.function.clone() })?.is_truthy() {
        return Ok(());
    }
    runner_job(call).map(drop)
}

/// The runner of this name. The error lists those that there are.
fn runner(name: &str) -> Result<&'static Runner> {
    match table::runners().find(|runner| runner.name == name) {
        Some(runner) => Ok(runner),
        None => {
            let known: Vec<_> = table::runners().map(|runner| runner.name).collect();
            unsupported!("the runner '{name}' is not supported; there are {}", known.join(", "))
        }
    }
}

/// The work that a call of a runner stands for.
pub fn runner_job(Call { function, positional, keywords }: Call) -> Result<RunnerJob> {
    let Runner { signature, build, .. } = runner(&function)?;
    let job = signature.bind(positional, keywords).and_then(build);
    job.map_err(|cause| cause.during(format_args!("{function} failed")))
}
