//! The part of a run that plugins do: their states, their functions, and the states that those call.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hostctl_compiler::{Callable, Described, ProblemKind, Render, Report, RunRequest, StateCall};
use hostctl_executor::{handover, own_arguments};
use hostctl_lowstate::{
    Call, Failure, FailureKind, Fault, FaultKind, Handover, Lowstate, Progress, Request, RunResult,
    Settings, Tree, fail, function_of,
};
use hostctl_modules::table;
use hostctl_value::{Map, Value, map};

use crate::link::{Asker, Link};
use crate::reply::JobError;
use crate::slots::refuse_made_template;

/// The arguments with which a state that another has called would start work of its own.
const FOR_RUNS_ONLY: [&str; 3] = ["parallel", "failhard", "retry"];

fn call_of(chunk: &Map, parameters: &[String]) -> Call {
    let parameters: Vec<_> = parameters.iter().map(String::as_str).collect();
    Call { keywords: own_arguments(chunk, &parameters), ..Call::of(&function_of(chunk)) }
}

impl Link<'_, '_> {
    /// Gives `call` a render that has the whole target, and the run's environment. `caller` is the state
    /// that it is for.
    fn in_plugin(
        &self,
        caller: Option<usize>,
        call: impl FnOnce(Render, &str) -> hostctl_compiler::Rendered + Send + 'static,
    ) -> Result<Value, Report> {
        let (mut work, environment) = {
            let mut session = self.session();
            (session.plugin_work(), session.environment().to_owned())
        };
        if let Some(index) = caller.filter(|index| self.left_to_salt.contains(index)) {
            work.prefer_salts_state(function_of(&self.lowstate.chunks[index]));
        }
        let serve = |request| match request {
            RunRequest::Lowstate => Ok(self.lowstate.chunks.clone().into()),
            RunRequest::State { function, keywords, is_preview } => {
                self.run_for_plugin(caller, &function, keywords, is_preview)
            }
        };
        let outcome = self.workers.run(work, serve, move |render| call(render, &environment));
        self.session().conclude(outcome)
    }

    pub(crate) fn has_provider(&self, kind: Callable, name: &str) -> Result<bool, Failure> {
        self.session().has_provider(kind, name).map_err(Failure::new)
    }

    pub(crate) fn describe(&self, kind: Callable, call: &Call) -> Result<Described, Report> {
        if !self.session().has_provider(kind, &call.function)? {
            return Ok(Described::Absent(self.session().advice(kind, &call.function)));
        }
        let call = call.clone();
        self.in_plugin(None, move |render, environment| render.describe(environment, kind, &call))
            .map(Into::into)
    }

    /// Whether a plugin is to run a function. It fails, with advice, if nothing has the function.
    pub(crate) fn defines(&self, kind: Callable, name: &str) -> Result<bool, Failure> {
        let is_native =
            table::function(name).is_some() || table::runners().any(|own| own.name == name);
        if is_native && !self.has_provider(kind, name)? {
            return Ok(false);
        }
        match self.describe(kind, &Call::of(name)).map_err(Failure::new)? {
            Described::Absent(Some(advice)) if !is_native => {
                hostctl_lowstate::unsupported!("the function '{name}' is not supported; {advice}")
            }
            described => Ok(described.is_present()),
        }
    }

    /// The chunks that no native state function is to run.
    pub(crate) fn handovers(&self, lowstate: &Lowstate) -> BTreeMap<usize, Handover> {
        let mut is_plain = HashMap::new();
        let handover = |index: usize| {
            let (chunk, function) = (&lowstate.chunks[index], function_of(&lowstate.chunks[index]));
            if let Some(refusal) = self.remote.and_then(|_| refuse_made_template(index, chunk)) {
                return Some((index, refusal));
            }
            let is_native = table::state(&function).is_some();
            let has_no_provider =
                |name: &String| self.session().has_provider(Callable::State, name) == Ok(false);
            if is_native && *is_plain.entry(function).or_insert_with_key(has_no_provider) {
                return None;
            }
            let handover = match self.describe(Callable::State, &call_of(chunk, &[])) {
                Ok(Described::Present { parameters, reacts_to_watch }) => {
                    Handover::Plugin { parameters, reacts_to_watch }
                }
                Ok(Described::Absent(_))
                    if is_native
                        && !self.conductor.site.config().prefers_salt(&function_of(chunk)) =>
                {
                    return None;
                }
                Ok(Described::Absent(advice)) => {
                    Handover::Refused(handover::unknown_function(index, chunk, advice))
                }
                Err(report) => {
                    let place = report.place().map(|(file, line)| format!(" (in {file}:{line})"));
                    let cause = format!("{}{}", report.message(), place.unwrap_or_default());
                    handover::refused(
                        index,
                        chunk,
                        &cause,
                        report.help().map(String::from),
                        FailureKind::Other,
                    )
                }
            };
            Some((index, handover))
        };
        let used: BTreeSet<_> = lowstate.steps.iter().map(|step| step.chunk).collect();
        used.into_iter().filter_map(handover).collect()
    }

    /// Hands to Salt each refused state for which only its version may do. Says whether any was.
    pub(crate) fn leave_to_salt(&mut self, faults: &mut [Fault]) -> bool {
        for fault in faults {
            let (index, Lowstate { chunks, handovers, .. }) = (fault.chunk, &self.lowstate);
            if handovers.contains_key(&index) || !handover::is_for_salt(chunks, fault) {
                continue;
            }
            let call = call_of(&chunks[index], &[]);
            self.left_to_salt.insert(index);
            let described = self.in_plugin(Some(index), move |render, environment| {
                render.describe(environment, Callable::State, &call)
            });
            match described.map(Described::from) {
                Ok(Described::Present { parameters, reacts_to_watch }) => {
                    let handover = Handover::Plugin { parameters, reacts_to_watch };
                    self.lowstate.handovers.insert(index, handover);
                    continue;
                }
                Err(report) if *report.kind() == ProblemKind::PluginNotBuilt => {
                    let advice = |help| {
                        format!("if Salt's version has it, so does the Python plugin; {help}")
                    };
                    fault.help = fault.help.take().or(report.help().map(advice));
                }
                _ => {}
            }
            self.left_to_salt.remove(&index);
        }
        !self.left_to_salt.is_empty()
    }

    pub(crate) fn call_plugin(&self, caller: Option<usize>, call: Call) -> Result<Value, Failure> {
        self.in_plugin(caller, move |render, environment| render.call(environment, call))
            .map_err(Failure::new)
    }

    /// The value of one of the tree's own runners, if it has this one.
    pub(crate) fn own_runner(&self, call: &Call) -> Result<Option<Value>, JobError> {
        if !self.defines(Callable::Runner, &call.function).map_err(JobError::other)? {
            return Ok(None);
        }
        let call = call.clone();
        Ok(Some(
            self.in_plugin(None, move |render, environment| render.runner(environment, &call))?,
        ))
    }

    pub(crate) fn run_plugin_state(
        &self,
        asker: Asker,
        is_preview: bool,
        changed: Option<Vec<usize>>,
    ) -> Result<Value, Failure> {
        let Some(Handover::Plugin { parameters, .. }) = asker.handover else {
            fail!("no plugin runs this state");
        };
        let chunks = |all: Vec<usize>| {
            all.iter().filter_map(|index| self.lowstate.chunks.get(*index).cloned()).collect()
        };
        let state = StateCall {
            call: call_of(asker.chunk, parameters),
            chunk: asker.chunk.clone(),
            is_preview,
            changed: changed.map(chunks),
        };
        let result = self.in_plugin(Some(asker.index), move |render, environment| {
            render.state(environment, state)
        });
        let result = result.map_err(Failure::new)?;
        if !matches!((result.get("result"), result.get("changes")), (Some(_), Some(Value::Map(_))))
        {
            fail!("the state function must give a map that has 'result', and a map of 'changes'");
        }
        Ok(result)
    }

    /// Runs one state that a plugin has called. Gives null if nothing can run it with these arguments.
    fn run_for_plugin(
        &self,
        caller: Option<usize>,
        function: &str,
        mut keywords: Map,
        is_preview: bool,
    ) -> Result<Value, Failure> {
        FOR_RUNS_ONLY.iter().for_each(|key| _ = keywords.remove(key));
        let (index, chunk) = self.session().add_chunk(function, &keywords, caller);
        let mut lowstate = Lowstate::of_one(chunk);
        lowstate.handovers = self.handovers(&lowstate);
        let settings = Settings { test: is_preview, is_nested: true, ..self.settings.clone() };
        let called = Called { link: self, index, lowstate: &lowstate };
        let name = keywords.get("name").cloned();
        match self.run(&lowstate, &called, &settings).map_err(Failure::new)? {
            RunResult::Ran { states, .. } => {
                let mut result = states.values().next().and_then(Value::as_map).cloned();
                let result =
                    result.as_mut().ok_or_else(|| Failure::new("the run was interrupted"))?;
                result.retain(|key, _| {
                    matches!(key.as_str(), Some("result" | "comment" | "changes" | "warnings"))
                });
                result.insert("name", name);
                Ok(result.clone().into())
            }
            RunResult::Refused(faults) => Ok(match faults.first() {
                Some(Fault {
                    kind: FaultKind::WrongArguments(FailureKind::Other), what, ..
                }) => {
                    let comment = format!("The state {what}");
                    map! { "name" => name, "result" => false, "changes" => Map::new(), "comment" => comment }.into()
                }
                _ => Value::Null,
            }),
        }
    }
}

/// The site, as a state that a plugin has called sees it. Its run has only that one chunk.
struct Called<'a, 'l, 's> {
    link: &'a Link<'l, 's>,
    /// The chunk's index among the session's.
    index: usize,
    lowstate: &'a Lowstate,
}

impl Tree for Called<'_, '_, '_> {
    fn stack_size(&self) -> usize {
        self.link.stack_size()
    }

    fn answer(&self, _: Option<usize>, request: Request) -> Result<Value, Failure> {
        let Lowstate { chunks, handovers, .. } = self.lowstate;
        let asker = Asker { index: self.index, chunk: &chunks[0], handover: handovers.get(&0) };
        self.link.answer_for(Some(asker), request)
    }
}

impl Progress for Called<'_, '_, '_> {
    fn warn(&self, fault: Fault) {
        self.link.warn(Fault { chunk: self.index, ..fault });
    }

    fn starting(&self, _: usize, _: usize, _: &Map) {}

    /// An interrupt waits for the state that called, and so for this one too.
    fn is_interrupted(&self) -> bool {
        false
    }
}
