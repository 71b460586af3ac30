//! Answers one executor from one session.

use std::sync::atomic::{AtomicBool, Ordering};

use hostctl_compiler::{Hook, Session};
use hostctl_lowstate::{
    Call, Failure, Fault, Lowstate, Progress, Request, Returned, RunResult, Settings, Tree,
};
use hostctl_modules::remote_step::RemoteStep;
use hostctl_modules::{Body, dispatch, table};
use hostctl_system::System;
use hostctl_value::{Map, Value};
use parking_lot::{Mutex, MutexGuard};

use crate::Conductor;
use crate::machines::{FOR_MODULES, Remote};
use crate::reply::{Finished, JobError, Reply, Result};

/// The [`Tree`] of one run, which may be on this machine or on a target.
pub struct Link<'a, 'b> {
    conductor: &'a Conductor,
    /// The minion's session, at which parallel states take turns.
    session: Mutex<&'a mut Session<'b>>,
    remote: Option<&'a Remote<'a>>,
    lowstate: &'a Lowstate,
    settings: Settings,
}

impl<'a, 'b> Link<'a, 'b> {
    pub fn new(
        conductor: &'a Conductor,
        session: &'a mut Session<'b>,
        remote: Option<&'a Remote<'a>>,
        lowstate: &'a Lowstate,
    ) -> Link<'a, 'b> {
        let opts = session.opts();
        let own_opts =
            || opts.clone().into_iter().chain(conductor.site.config().proxy_settings()).collect();
        let settings = Settings {
            test: opts.flag("test"),
            queue: opts.flag("state_queue"),
            is_orchestration: conductor.master.is_some(),
            is_nested: conductor.is_in_run,
            command_limits: None,
            opts: remote.map_or_else(own_opts, |remote| remote.opts(opts, &FOR_MODULES)),
        };
        Link { conductor, session: Mutex::new(session), remote, lowstate, settings }
    }

    fn session(&self) -> MutexGuard<'_, &'a mut Session<'b>> {
        self.session.lock()
    }

    fn host(&self) -> Option<&str> {
        self.remote.map(|remote| &*remote.host.name)
    }

    fn run(&self) -> Result<RunResult> {
        let Link { lowstate, settings, .. } = self;
        if let Some(remote) = self.remote {
            return Ok(remote.connection.apply(lowstate, self, settings, self)?);
        }
        let system = self.conductor.locked.clone().unwrap_or_else(|| System::local(None));
        hostctl_executor::apply(system, lowstate, self, settings, self).map_err(JobError::other)
    }

    /// Runs the states. `holds_lock` is set while the run has the machine's lock.
    pub fn apply(self, holds_lock: &AtomicBool) -> Result<Finished> {
        let observer = &self.conductor.observer;
        if observer.is_interrupted() {
            return Err(JobError::NotStarted);
        }
        observer.defer_interrupts();
        holds_lock.store(!self.settings.test && !self.settings.is_orchestration, Ordering::Relaxed);
        let applied = self.run();
        observer.progress(self.host(), None);
        let (states, not_started) = match applied? {
            RunResult::Ran { states, not_started } => (states, not_started),
            RunResult::Refused(faults) => {
                let explain = |fault| self.session().explain(fault).to_string();
                let reports: Vec<_> = faults.into_iter().map(explain).collect();
                let all = reports.join("\nerror: ");
                return Err(JobError::Other(format!("{all}\nNo state was run.")));
            }
        };
        let was_interrupted = self.is_interrupted();
        if was_interrupted || not_started > 0 {
            let cause = if was_interrupted {
                "the run was interrupted"
            } else {
                "a state failed, and failhard ended the run"
            };
            observer
                .warn(self.host(), &format!("{cause}; {not_started} of its states did not start"));
        }
        let finished = Finished { states, was_interrupted, public_names: vec![] };
        let ids = finished.failed_states().map(|state| state.get("__id__").map(Value::to_string));
        let public_names =
            ids.map(|id| self.session().public_name(&id.unwrap_or_default())).collect();
        Ok(Finished { public_names, ..finished })
    }

    /// Calls one function for the operator.
    pub fn call(self, call: Call) -> Result<Reply> {
        let name = call.function.clone();
        let is_defined_by_tree = self.session().tree_defines(&name)?;
        if !is_defined_by_tree && !table::function_names().any(|known| known == name) {
            let help = hostctl_data::suggestion(&name, table::function_names());
            let help = help.map(|help| format!("; {help}")).unwrap_or_default();
            return Err(JobError::NoSuchFunction(format!(
                "the function '{name}' is not supported{help}"
            )));
        }
        let returned = if is_defined_by_tree || !dispatch::runs_on_target(&name) {
            self.answer(None, Request::Call { call }).map(Returned::from_answer)
        } else {
            let call = dispatch::as_typed_by_operator(call);
            match self.remote {
                Some(remote) => remote.connection.call(call, &self, &self.settings, Some(&self))?,
                None => dispatch::call_here(&self, &self.settings, call),
            }
        };
        let Returned { value, status } =
            returned.map_err(|cause| JobError::Other(format!("{name} failed: {cause}")))?;
        Ok(Reply::Data { value, status })
    }

    /// The hook that runs a function such as `state.sls`, or `None` for any other call. A state
    /// needs no grant for such a function, so its call bypasses the sandbox.
    fn nested_job(&self, call: &Call) -> Option<Hook> {
        let is_job = matches!(table::function(&call.function)?.body, Body::Conductor(_));
        let session = self.session();
        session
            .compile()
            .jobs
            .clone()
            .filter(|_| is_job && session.tree_defines(&call.function) == Ok(false))
    }
}

impl Tree for Link<'_, '_> {
    fn stack_size(&self) -> usize {
        self.session().stack_size()
    }

    fn answer(
        &self,
        chunk: Option<usize>,
        request: Request,
    ) -> std::result::Result<Value, Failure> {
        if let Request::Call { call } = &request
            && let Some(run_job) = self.nested_job(call)
        {
            return run_job(call.clone()).map(Returned::into_answer);
        }
        let (Some(index), Request::RemoteStep { is_preview }) = (chunk, &request) else {
            return self.session().answer(chunk, request);
        };
        let (conductor, is_preview) = (self.conductor, *is_preview);
        let fails_hard = self.settings.opts.flag("failhard");
        let outcome = match RemoteStep::of(&self.lowstate.chunks[index])? {
            RemoteStep::ImagePresent(image) => {
                conductor.image_present(self.remote, image, is_preview)
            }
            RemoteStep::ImageAbsent(image) => {
                conductor.image_absent(self.remote, image, is_preview)
            }
            _ if !self.settings.is_orchestration => {
                Err(JobError::other("this is no orchestration"))
            }
            RemoteStep::States(step) => conductor.run_states(step, is_preview, fails_hard),
            RemoteStep::Function(step) => conductor.run_function(step, is_preview, fails_hard),
            RemoteStep::Runner(step) => conductor.run_runner(step, is_preview),
        };
        outcome.map(Value::from).map_err(Failure::new)
    }
}

impl Progress for Link<'_, '_> {
    fn warn(&self, fault: Fault) {
        self.conductor.observer.warn(self.host(), &self.session().explain(fault).to_string());
    }

    fn starting(&self, done: usize, total: usize, chunk: &Map) {
        let (function, id) = (hostctl_lowstate::function_of(chunk), chunk.text("__id__"));
        let doing = format!("[{}/{total}] {function} {}", done + 1, id.unwrap_or_default());
        self.conductor.observer.progress(self.host(), Some(&doing));
    }

    fn is_interrupted(&self) -> bool {
        self.conductor.observer.is_interrupted()
    }
}
