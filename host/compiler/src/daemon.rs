//! The functions that need a minion's daemon, or its master.

use std::sync::Arc;

use hostctl_lowstate::{Call, Failure, Returned, failure};
use hostctl_modules::{Body, DaemonRequest, Function};
use hostctl_sandbox::{Answer, Minion};
use hostctl_value::Value;

/// Answers a call that needs the conductor.
pub type Hook = Arc<dyn Fn(Call) -> Result<Returned, Failure> + Send + Sync>;

/// The minion that a compile is for, as something that has jobs and may have a master.
pub trait Daemon: Send + Sync {
    fn has_master(&self) -> bool;

    /// `run` calls an execution function with the rights of a state, as the mine must.
    fn answer(&self, request: DaemonRequest, run: &Hook) -> Result<Value, Failure>;
}

/// Whether a call of this function is for [`call`]. Without a master, the site keeps the mine.
pub fn takes(daemon: Option<&dyn Daemon>, function: &Function) -> bool {
    match function.body {
        Body::Daemon(_) => true,
        Body::Mine(_) => daemon.is_some_and(Daemon::has_master),
        _ => false,
    }
}

/// Makes a call that the daemon [`takes`]. The caller has seen to its grant.
pub fn call(
    daemon: Option<&dyn Daemon>,
    jobs: Option<&Hook>,
    minion: &Minion,
    function: &Function,
    call: Call,
) -> Result<Answer, Failure> {
    let request = function.call(call, |bound| match function.body {
        Body::Daemon(build) => build(minion, bound),
        Body::Mine(build) => build(bound).map(DaemonRequest::Mine),
        _ => Err(failure!("it is not the daemon's")),
    })?;
    let volatile = |value| Answer { value, is_volatile: true, ..Answer::default() };
    // Salt sends such an event to a bus on which nothing listens.
    if matches!(request, DaemonRequest::Event(_)) && !daemon.is_some_and(Daemon::has_master) {
        let warning = format!("{} has no effect, since there is no master", function.name);
        return Ok(Answer { warning: Some(warning), ..volatile(true.into()) });
    }
    let both = daemon.zip(jobs);
    let (daemon, jobs) =
        both.ok_or_else(|| failure!("only the states of a minion's own machine have it"))?;
    daemon.answer(request, jobs).map(volatile)
}
