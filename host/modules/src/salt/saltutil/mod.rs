//! The `saltutil` module.

use hostctl_lowstate::{Call, Request, Result, Returned, RunnerJob};
use hostctl_value::{Map, Value};

use crate::arguments::arguments;
use crate::ask::Ask;
use crate::context::Context;
use crate::daemon_request::DaemonRequest;
use crate::function::{Function, Runner, command, of_daemon, pure, runner, runner_call};
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        of_daemon("saltutil.find_job", "jid", |_, arguments| {
            Ok(DaemonRequest::FindJob(arguments.get("jid")?))
        }),
        of_daemon("saltutil.is_running", "fun", |_, arguments| {
            Ok(DaemonRequest::Running(arguments.get("fun")?))
        }),
        of_daemon("saltutil.kill_all_jobs", "", |_, _| {
            Ok(DaemonRequest::Signal { jid: None, signal: KILL })
        }),
        of_daemon("saltutil.kill_job", "jid", |_, arguments| signal(&arguments, KILL)),
        of_daemon("saltutil.running", "", |_, _| Ok(DaemonRequest::Running("*".into()))),
        of_daemon("saltutil.signal_job", "jid, sig", |_, arguments| {
            signal(&arguments, arguments.get::<u32>("sig")? as i32)
        }),
        of_daemon("saltutil.term_all_jobs", "", |_, _| {
            Ok(DaemonRequest::Signal { jid: None, signal: TERMINATE })
        }),
        of_daemon("saltutil.term_job", "jid", |_, arguments| signal(&arguments, TERMINATE)),
        pure("saltutil.refresh_beacons", "", |_, _| Ok(true.into())),
        command("saltutil.refresh_grains", "**kwargs", |context, _| reload(context, true, false))
            .asking(&[Ask::Reload]),
        pure("saltutil.refresh_modules", "**kwargs", |_, _| Ok(true.into())),
        command(
            "saltutil.refresh_pillar",
            "wait=False, timeout=30, clean_cache=True",
            |context, _| reload(context, false, true),
        )
        .asking(&[Ask::Reload]),
        runner_call("saltutil.runner", "name, arg=None, kwarg=None, **kwargs", call_runner),
        // The tree's modules are read where they lie, so there is never anything to copy.
        pure("saltutil.sync_all", SYNC, |_, _| Ok(Map::new().into())),
        sync("saltutil.sync_grains"),
        sync("saltutil.sync_modules"),
        sync("saltutil.sync_pillar"),
        sync("saltutil.sync_renderers"),
        sync("saltutil.sync_states"),
        sync("saltutil.sync_utils"),
    ],
    runners: &[
        runner("saltutil.sync_all", SYNC, |_| Ok(RunnerJob::Done(Map::new().into()))),
        sync_master("saltutil.sync_grains"),
        sync_master("saltutil.sync_modules"),
        sync_master("saltutil.sync_pillar"),
        sync_master("saltutil.sync_renderers"),
        sync_master("saltutil.sync_runners"),
        sync_master("saltutil.sync_states"),
        sync_master("saltutil.sync_utils"),
    ],
    states: &[
        state::<Synced>("saltutil.sync_all"),
        state::<Synced>("saltutil.sync_grains"),
        state::<Synced>("saltutil.sync_modules"),
        state::<Synced>("saltutil.sync_states"),
    ],
};

const SYNC: &str =
    "saltenv=None, refresh=True, extmod_whitelist=None, extmod_blacklist=None, **kwargs";

const KILL: i32 = 9;
const TERMINATE: i32 = 15;

fn signal(arguments: &Bound, signal: i32) -> Result<DaemonRequest> {
    Ok(DaemonRequest::Signal { jid: Some(arguments.get("jid")?), signal })
}

const fn sync(name: &'static str) -> Function {
    pure(name, SYNC, |_, _| Ok(Value::List(vec![]).into()))
}

const fn sync_master(name: &'static str) -> Runner {
    runner(name, SYNC, |_| Ok(RunnerJob::Done(Value::List(vec![]))))
}

fn reload(context: &Context, grains: bool, pillar: bool) -> Result<Returned> {
    context.ask(Request::Reload { grains, pillar }).map(|_| true.into())
}

fn call_runner(arguments: Bound) -> Result<Call> {
    let (function, positional) =
        (arguments["name"].to_string(), arguments["arg"].one_or_many().into());
    let more: Map = arguments.get("kwarg")?;
    Ok(Call { function, positional, keywords: arguments.extra.into_iter().chain(more).collect() })
}

arguments! {
    /// The states `saltutil.sync_all` and its kin.
    pub struct Synced { _refresh: bool }
}

impl State for Synced {
    fn check<'a>(&'a self, _: &'a Context) -> Result<Plan<'a>> {
        Plan::unchanged("The tree's modules are read where they lie")
    }
}
