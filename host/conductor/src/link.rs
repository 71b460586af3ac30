//! Answers one executor from one session.

use hostctl_compiler::Session;
use hostctl_executor::errands::Errand;
use hostctl_executor::{
    Call, Failure, Fault, Lowstate, Progress, Request, RunError, Settings, Tree,
};
use hostctl_helper::Applied;
use hostctl_value::{Map, Value};
use parking_lot::{Mutex, MutexGuard};

use crate::machines::Remote;
use crate::reply::{Finished, JobError, Reply, Result};
use crate::{Conductor, Job};

/// The settings that a target's executor reads.
const FOR_EXECUTOR: [&str; 2] = ["backup_mode", "failhard"];

pub struct Link<'a, 'b> {
    conductor: &'a Conductor,
    /// Parallel states take turns at it.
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
        let settings = Settings {
            test: opts.flag("test"),
            queue: opts.flag("state_queue"),
            is_orchestration: conductor.master.is_some(),
            opts: remote.map_or_else(|| opts.clone(), |remote| remote.opts(opts, &FOR_EXECUTOR)),
        };
        Link { conductor, session: Mutex::new(session), remote, lowstate, settings }
    }

    fn session(&self) -> MutexGuard<'_, &'a mut Session<'b>> {
        self.session.lock()
    }

    fn host(&self) -> Option<&str> {
        self.remote.map(|remote| &*remote.host.name)
    }

    fn applied(&self) -> Result<Applied> {
        let Link { lowstate, settings, .. } = self;
        if let Some(remote) = self.remote {
            return Ok(remote.connection.apply(lowstate, self, settings, self)?);
        }
        match hostctl_executor::apply(lowstate, self, settings, self) {
            Ok(run) => Ok(Applied::Ran { states: run.states, not_started: run.not_started }),
            Err(RunError::Faults(faults)) => Ok(Applied::Refused { faults }),
            Err(other) => Err(JobError::other(other)),
        }
    }

    pub fn apply(self) -> Result<Finished> {
        let watcher = &self.conductor.watcher;
        if watcher.is_interrupted() {
            return Err(JobError::NotStarted);
        }
        watcher.defer_interrupts();
        let applied = self.applied();
        watcher.progress(self.host(), None);
        let (states, not_started) = match applied? {
            Applied::Ran { states, not_started } => (states, not_started),
            Applied::Refused { faults } => {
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
            watcher
                .warn(self.host(), &format!("{cause}; {not_started} of its states did not start"));
        }
        Ok(Finished { states, was_interrupted })
    }

    pub fn call(self, call: Call) -> Result<Reply> {
        let name = call.function.clone();
        let called = match self.remote.filter(|_| hostctl_executor::is_native(&name)) {
            Some(remote) => Some(remote.connection.call(call, &self, &self.settings, &self)?),
            None => hostctl_executor::call(&self, &self.settings, call).map_err(JobError::other)?,
        };
        let called = called.ok_or_else(|| {
            let help = hostctl_data::suggestion(&name, Job::function_names());
            let help = help.map(|help| format!("; {help}")).unwrap_or_default();
            JobError::NoSuchFunction(format!("the function '{name}' is not supported{help}"))
        })?;
        Ok(Reply::Data { value: called.value, status: called.status })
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
        let (Some(index), Request::Errand { is_preview }) = (chunk, &request) else {
            return self.session().answer(chunk, request);
        };
        let (conductor, is_preview) = (self.conductor, *is_preview);
        let fails_hard = self.settings.opts.flag("failhard");
        let outcome = match Errand::of(&self.lowstate.chunks[index])? {
            Errand::ImagePresent(image) => conductor.image_present(self.remote, image, is_preview),
            Errand::ImageAbsent(image) => conductor.image_absent(self.remote, image, is_preview),
            _ if !self.settings.is_orchestration => {
                Err(JobError::other("this is no orchestration"))
            }
            Errand::States(step) => conductor.run_states(step, is_preview, fails_hard),
            Errand::Function(step) => conductor.run_function(step, is_preview, fails_hard),
            Errand::Runner(step) => conductor.run_runner(step, is_preview),
        };
        outcome.map(Value::from).map_err(Failure::new)
    }
}

impl Progress for Link<'_, '_> {
    fn warn(&self, fault: Fault) {
        self.conductor.watcher.warn(self.host(), &self.session().explain(fault).to_string());
    }

    fn starting(&self, done: usize, total: usize, chunk: &Map) {
        let (function, id) = (hostctl_executor::function_of(chunk), chunk.text("__id__"));
        let doing = format!("[{}/{total}] {function} {}", done + 1, id.unwrap_or_default());
        self.conductor.watcher.progress(self.host(), Some(&doing));
    }

    fn is_interrupted(&self) -> bool {
        self.conductor.watcher.is_interrupted()
    }
}
