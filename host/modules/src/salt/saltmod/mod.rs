//! The `salt` state module: the steps of an orchestration. The conductor does their work.

use std::time::Duration;

use hostctl_lowstate::{Call, Job, Result, RunnerJob, fail};
use hostctl_value::{Map, Value, map};

use crate::arguments::{Argument, arguments};
use crate::ask::Ask;
use crate::compile_inputs::CompileInputs;
use crate::context::Context;
use crate::dispatch;
use crate::function::runner;
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, plan_remote_step, state};

pub const MODULE: Module = Module {
    states: &[
        state::<RunFunction>("salt.function").concurrent().asking(&[Ask::RemoteStep]),
        state::<RunRunner>("salt.runner").concurrent().asking(&[Ask::RemoteStep]),
        state::<RunStates>("salt.state").concurrent().asking(&[Ask::RemoteStep]),
        state::<WaitForEvent>("salt.wait_for_event").concurrent().asking(&[Ask::RemoteStep]),
    ],
    runners: &[runner("salt.cmd", "fun, *args, with_pillar=False, **kwargs", call_on_master)],
    ..Module::EMPTY
};

/// The runner `salt.cmd`. Unlike the operator's, its commands get no shell.
fn call_on_master(arguments: Bound) -> Result<RunnerJob> {
    let (function, has_pillar) = (arguments["fun"].to_string(), arguments.flag("with_pillar"));
    let call = Call { function, positional: arguments.rest, keywords: arguments.extra };
    let mut request = dispatch::job_for(dispatch::with_shell(call, false))?;
    request.skips_pillar = !has_pillar && matches!(request.job, Job::Function(_));
    Ok(RunnerJob::Function(request))
}

/// How many hosts run at once.
#[derive(Clone, Copy)]
pub enum Batch {
    Count(usize),
    Percent(f64),
}

impl Argument for Batch {
    const WANTED: &str = "a number above 0, or a percentage";

    fn read(value: &Value) -> Option<Batch> {
        value.to_string().parse().ok()
    }
}

impl std::str::FromStr for Batch {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Batch, String> {
        let batch = match text.strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|share| *share > 0.0).map(Batch::Percent),
            None => text.parse().ok().filter(|count| *count > 0).map(Batch::Count),
        };
        batch.ok_or_else(|| format!("it must be {}", Batch::WANTED))
    }
}

impl Batch {
    /// How many of `hosts` run at once, which is at least one.
    pub fn size(self, hosts: usize) -> usize {
        let size = match self {
            Batch::Count(count) => count,
            Batch::Percent(share) => (hosts as f64 * share / 100.0) as usize,
        };
        size.min(hosts).max(1)
    }
}

arguments! {
    /// Which hosts a step reaches, and how many of them may fail.
    pub struct Rollout {
        tgt: Value,
        tgt_type | expr_form: String = "glob".into(),
        allow_fail: u32 = 0,
        batch: Option<Batch>,
        expect_minions: Option<bool>,
        fail_minions: Vec<String>,
        failhard: Option<bool>,
        subset: Option<u32>,
        timeout: Option<Duration>,
    }
    ignoring "roster ssh"
}

arguments! {
    /// The state `salt.state`.
    pub struct RunStates {
        exclude: Vec<Value>,
        highstate: bool,
        queue: bool,
        sls: Vec<String>,
        test: Option<bool>,
    }
    with { rollout: Rollout, inputs: CompileInputs }
    ignoring "concurrent"
}

arguments! {
    /// The state `salt.function`.
    pub struct RunFunction { name: String, arg: Vec<Value>, kwarg: Map }
    with { rollout: Rollout }
}

arguments! {
    /// The state `salt.runner`.
    pub struct RunRunner {
        name: String,
        arg: Vec<Value>,
        kwarg: Map,
        exclude: Option<Value>,
        minion: Option<Value>,
        mods: Option<Value>,
        test: Option<bool>,
    }
    with { inputs: CompileInputs }
}

arguments! {
    /// The state `salt.wait_for_event`.
    pub struct WaitForEvent {
        name: String,
        id_list: Vec<Value>,
        event_id: String = "id".into(),
        timeout: Duration = Duration::from_secs(300),
    }
}

impl RunRunner {
    /// The call of the runner. `extra` has the state's arguments that this struct lacks.
    pub fn call(&self, mut extra: Map) -> Call {
        let RunRunner { name, arg, kwarg, exclude, minion, mods, test, inputs } = self;
        let CompileInputs { pillar, pillarenv, saltenv } = inputs;
        let named = map! {
            "exclude" => exclude.clone(), "minion" => minion.clone(), "mods" => mods.clone(),
            "test" => *test, "pillar" => (!pillar.is_empty()).then(|| pillar.clone()),
            "pillarenv" => pillarenv.clone(), "saltenv" => saltenv.clone(),
        };
        extra.extend(named.into_iter().filter(|(_, value)| !value.is_null()));
        let keywords = kwarg.clone().into_iter().chain(extra).collect();
        Call { function: name.clone(), positional: arg.clone(), keywords }
    }
}

fn require_orchestration(context: &Context) -> Result {
    if !context.run.settings.is_orchestration {
        fail!("it works only under `hostctl orchestrate`");
    }
    Ok(())
}

impl State for RunStates {
    fn validate(&self, context: &Context) -> Result {
        require_orchestration(context)?;
        if !self.highstate && self.sls.is_empty() {
            fail!("it needs 'sls' or 'highstate'");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        plan_remote_step(context)
    }
}

impl State for RunFunction {
    fn validate(&self, context: &Context) -> Result {
        require_orchestration(context)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        plan_remote_step(context)
    }
}

impl State for WaitForEvent {
    fn validate(&self, context: &Context) -> Result {
        if self.id_list.is_empty() {
            fail!("it needs 'id_list'");
        }
        require_orchestration(context)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        plan_remote_step(context)
    }
}

impl State for RunRunner {
    /// Any other argument is one of the runner's.
    fn takes(&self, _: &str) -> bool {
        true
    }

    fn validate(&self, context: &Context) -> Result {
        require_orchestration(context)?;
        if let ("salt.cmd", Some(function)) = (&*self.name, self.arg.first()) {
            dispatch::require(context, &function.to_string())?;
        }
        dispatch::require_runner(context, self.call(context.extra.clone()))
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        plan_remote_step(context)
    }
}
