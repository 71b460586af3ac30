//! Answers one executor from one session.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};

use hostctl_compiler::{Callable, Compile, Described, Hook, Report, Session, Workers};
use hostctl_executor::own_arguments;
use hostctl_lowstate::{
    Call, Failure, Fault, Lowstate, Progress, Request, Returned, RunResult, Settings, Tree,
};
use hostctl_modules::arguments::Arguments;
use hostctl_modules::remote_step::{RemoteStep, RunRunner};
use hostctl_modules::{Body, DaemonRequest, dispatch, table};
use hostctl_system::System;
use hostctl_value::{Map, Value};
use parking_lot::{Mutex, MutexGuard};

use crate::Conductor;
use crate::machines::{FOR_MODULES, Remote};
use crate::reply::{Finished, JobError, Reply, Result};

/// The [`Tree`] of one run, which may be on this machine or on a target.
pub struct Link<'a, 'b> {
    pub(crate) conductor: &'a Conductor,
    /// The minion's session, at which parallel states take turns.
    session: Mutex<&'a mut Session<'b>>,
    pub(crate) remote: Option<&'a Remote<'a>>,
    pub(crate) lowstate: Lowstate,
    pub(crate) settings: Settings,
    pub(crate) workers: Workers,
    /// The values of each chunk's slots, by their text.
    pub(crate) slots: Mutex<HashMap<usize, Map>>,
    /// The chunks that Salt's version of a native state function runs, for an argument that only it has.
    pub(crate) left_to_salt: BTreeSet<usize>,
    warnings: Mutex<BTreeSet<String>>,
}

impl<'a, 'b> Link<'a, 'b> {
    pub fn new(
        conductor: &'a Conductor,
        session: &'a mut Session<'b>,
        remote: Option<&'a Remote<'a>>,
        lowstate: Lowstate,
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
        Link {
            conductor,
            session: Mutex::new(session),
            remote,
            lowstate,
            settings,
            workers: Workers::default(),
            slots: Mutex::default(),
            left_to_salt: BTreeSet::new(),
            warnings: Mutex::default(),
        }
    }

    pub(crate) fn session(&self) -> MutexGuard<'_, &'a mut Session<'b>> {
        self.session.lock()
    }

    fn host(&self) -> Option<&str> {
        self.remote.map(|remote| &*remote.host.name)
    }

    /// Runs a lowstate on this link's machine.
    pub(crate) fn run(
        &self,
        lowstate: &Lowstate,
        answers: &(impl Tree + Progress),
        settings: &Settings,
    ) -> Result<RunResult> {
        if let Some(remote) = self.remote {
            return Ok(remote.connection.apply(lowstate, answers, settings, answers)?);
        }
        let system = self.conductor.locked.clone().unwrap_or_else(|| System::local(None));
        hostctl_executor::apply(system, lowstate, answers, settings, answers)
            .map_err(JobError::other)
    }

    /// Runs the states. `holds_lock` is set while the run has the machine's lock.
    pub fn apply(mut self, holds_lock: &AtomicBool) -> Result<Finished> {
        if self.session().opts().flag("global_state_conditions") {
            return Err(JobError::other("the setting 'global_state_conditions' is not supported"));
        }
        self.lowstate.handovers = self.handovers(&self.lowstate);
        let used = self.lowstate.steps.iter().map(|step| step.chunk);
        let unsupported = self.session().unsupported_in_templates(used);
        if !unsupported.is_empty() {
            return Err(refusal(unsupported));
        }
        let observer = &self.conductor.observer;
        if observer.is_interrupted() {
            return Err(JobError::NotStarted);
        }
        observer.defer_interrupts();
        holds_lock.store(!self.settings.test && !self.settings.is_orchestration, Ordering::Relaxed);
        let mut applied = self.run(&self.lowstate, &self, &self.settings);
        if let Ok(RunResult::Refused(faults)) = &mut applied
            && !self.conductor.is_confined
            && self.leave_to_salt(faults)
        {
            applied = self.run(&self.lowstate, &self, &self.settings);
        }
        observer.progress(self.host(), None);
        let (states, not_started) = match applied? {
            RunResult::Ran { states, not_started } => (states, not_started),
            RunResult::Refused(faults) => {
                return Err(refusal(faults.into_iter().map(|fault| self.session().explain(fault))));
            }
        };
        self.fire_events(&states);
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

    /// Tells the master the result of each state that has `fire_event`.
    fn fire_events(&self, states: &Map) {
        let hooks = |compile: &Compile| compile.daemon.clone().zip(compile.jobs.clone());
        let found = hooks(self.session().compile());
        let Some((daemon, jobs)) = found.filter(|(daemon, _)| daemon.has_master()) else { return };
        for chunk in self.lowstate.chunks.iter().filter(|chunk| chunk.flag("fire_event")) {
            let field = |key| chunk.get(key).map(Value::to_string).unwrap_or_default();
            let key = ["state", "__id__", "name", "fun"].map(field).join("_|-");
            let Some(result) = states.get(&key).cloned() else { continue };
            let name = chunk.text("fire_event").map_or_else(|| field("name"), String::from);
            if let Err(cause) = daemon.answer(DaemonRequest::StateResult { name, result }, &jobs) {
                self.conductor
                    .observer
                    .warn(None, &format!("a state's event was not sent: {cause}"));
            }
        }
    }

    /// Calls one function for the operator.
    pub fn call(self, call: Call) -> Result<Reply> {
        let name = call.function.clone();
        let described = self.describe(Callable::Function, &call)?;
        if let Described::Absent(advice) = &described
            && !table::function_names().any(|known| known == name)
        {
            let help = hostctl_data::suggestion(&name, table::function_names())
                .into_iter()
                .chain(advice.clone());
            let help: String = help.map(|help| format!("; {help}")).collect();
            return Err(JobError::NoSuchFunction(format!(
                "the function '{name}' is not supported{help}"
            )));
        }
        let returned = if described.is_present()
            || !dispatch::runs_on_target(&name)
            || dispatch::is_for_salt(&call)
        {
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
        self.session().compile().jobs.clone().filter(|_| is_job)
    }

    /// Answers a request. `state` is the one that asks, with the index that the session knows it by.
    pub(crate) fn answer_for(
        &self,
        state: Option<Asker>,
        request: Request,
    ) -> std::result::Result<Value, Failure> {
        let index = state.map(|state| state.index);
        match (request, state) {
            (Request::DefinesRunner { function }, _)
                if self.conductor.master_has_runner(&function) =>
            {
                Ok(true.into())
            }
            // A plugin that answered would have the whole machine.
            (Request::DefinesRunner { .. }, _) if self.conductor.is_confined => Ok(false.into()),
            (request, _)
                if self.conductor.is_confined && !matches!(request, Request::RemoteStep { .. }) =>
            {
                Err(Failure::new(crate::confinement::refusal("a call of a function")))
            }
            (Request::Defines { function }, _) => {
                self.defines(Callable::Function, &function).map(Value::from)
            }
            (Request::DefinesRunner { function }, _) => {
                self.defines(Callable::Runner, &function).map(Value::from)
            }
            (Request::Call { call }, _)
                if dispatch::is_for_salt(&call)
                    || self.has_provider(Callable::Function, &call.function)? =>
            {
                self.call_plugin(index, call)
            }
            (Request::Call { call }, _) if let Some(run_job) = self.nested_job(&call) => {
                run_job(call).map(Returned::into_answer)
            }
            (Request::Slot { text }, Some(state)) if state.index < self.lowstate.chunks.len() => {
                self.evaluate_slot(state.index, &text)
            }
            // As in Salt, a state that a plugin calls has no slots.
            (Request::Slot { text }, _) => Ok(text.into()),
            (Request::PluginState { is_preview, changed }, Some(state)) => {
                self.run_plugin_state(state, is_preview, changed)
            }
            (Request::RemoteStep { is_preview }, Some(state)) => {
                self.remote_step(state.chunk, is_preview)
            }
            (other, _) => self.session().answer(index, other),
        }
    }

    fn remote_step(&self, chunk: &Map, is_preview: bool) -> std::result::Result<Value, Failure> {
        let (conductor, fails_hard) = (self.conductor, self.settings.opts.flag("failhard"));
        let outcome = match RemoteStep::of(chunk)? {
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
            RemoteStep::WaitForEvent(step) => conductor.wait_for_event(step, is_preview),
            RemoteStep::Runner(step) => {
                let (mut extra, known) = (own_arguments(chunk, &[]), RunRunner::names());
                extra.retain(|key, _| !known.contains(&&*key.to_string()));
                let is_masters = conductor.is_confined || conductor.master_has_runner(&step.name);
                let own = |call: &Call| if is_masters { Ok(None) } else { self.own_runner(call) };
                conductor.run_runner(step.call(extra), is_preview, own)
            }
        };
        outcome.map(Value::from).map_err(Failure::new)
    }
}

fn refusal(reports: impl IntoIterator<Item = Report>) -> JobError {
    let reports: Vec<_> = reports.into_iter().map(|report| report.to_string()).collect();
    JobError::Other(format!("{}\nNo state was run.", reports.join("\nerror: ")))
}

/// The state on whose behalf a request is made.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    /// Its index among the session's chunks.
    pub index: usize,
    pub chunk: &'a Map,
    pub handover: Option<&'a hostctl_lowstate::Handover>,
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
        let Lowstate { chunks, handovers, .. } = &self.lowstate;
        let filled = chunk.and_then(|index| self.filled_chunk(index));
        let state = chunk.map(|index| Asker {
            index,
            chunk: filled.as_ref().unwrap_or(&chunks[index]),
            handover: handovers.get(&index),
        });
        self.answer_for(state, request)
    }
}

impl Progress for Link<'_, '_> {
    fn warn(&self, fault: Fault) {
        let warning = self.session().explain(fault).to_string();
        // A run is checked twice if states are left to Salt.
        if self.warnings.lock().insert(warning.clone()) {
            self.conductor.observer.warn(self.host(), &warning);
        }
    }

    fn starting(&self, done: usize, total: usize, chunk: &Map) {
        let (function, id) = (hostctl_lowstate::function_of(chunk), chunk.text("__id__"));
        let state = format!("{function} {}", id.unwrap_or_default());
        self.conductor.observer.progress(self.host(), Some(crate::Progress { done, total, state }));
    }

    fn is_interrupted(&self) -> bool {
        self.conductor.observer.is_interrupted()
    }
}
