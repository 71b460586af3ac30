//! Checks a whole run, and then takes its steps in order.

mod guards;
mod record;
mod requisites;
mod task;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use hostctl_value::Map;
use indexmap::IndexMap;
use record::Record;
use requisites::Verdict;
pub use task::calls_of;
use task::{Action, Task};

use crate::context::Machine;
use crate::lowstate::field;
use crate::plan::Outcome;
use crate::{Failure, Lowstate, Requisite, Settings, Step, Tree};

/// What is wrong with one chunk, or may not be meant.
#[derive(Clone, Debug)]
pub struct Fault {
    pub chunk: usize,
    /// It continues "the state 'ID' ".
    pub what: String,
    pub help: Option<String>,
    pub kind: FaultKind,
}

/// Which part of the chunk is not understood.
#[derive(Clone, Debug)]
pub enum FaultKind {
    Function,
    Argument { name: String },
    Value,
    Other,
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("{} states are wrong, so none was run", .0.len())]
    Faults(Vec<Fault>),
    #[error(transparent)]
    Locked(#[from] Failure),
}

pub trait Progress: Sync {
    fn warn(&self, fault: Fault);
    fn starting(&self, done: usize, total: usize, chunk: &Map);
    /// The run ends before the next state once this is true.
    fn is_interrupted(&self) -> bool;
}

pub struct Results {
    /// In Salt's shape, in run order.
    pub states: Map,
    /// How many states an interrupt or `failhard` kept from starting.
    pub not_started: usize,
}

/// What would stop a run before it starts.
pub fn inspect(
    lowstate: &Lowstate,
    tree: &dyn Tree,
    settings: &Settings,
    progress: &dyn Progress,
) -> Vec<Fault> {
    prepare(&Machine::new(tree, settings, &lowstate.chunks), lowstate, progress).1
}

fn prepare<'a>(
    machine: &'a Machine,
    lowstate: &Lowstate,
    progress: &dyn Progress,
) -> (Vec<Option<Task<'a>>>, Vec<Fault>) {
    let mut tasks: Vec<Option<Task>> = lowstate.chunks.iter().map(|_| None).collect();
    let mut faults = Vec::new();
    let last_steps: IndexMap<_, _> = lowstate.steps.iter().map(|step| (step.chunk, step)).collect();
    for step in last_steps.into_values() {
        match Task::prepare(machine, step, progress) {
            Ok(task) => tasks[step.chunk] = Some(task),
            Err(fault) => faults.push(fault),
        }
    }
    (tasks, faults)
}

pub fn apply(
    lowstate: &Lowstate,
    tree: &dyn Tree,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Results, RunError> {
    let machine = Machine::new(tree, settings, &lowstate.chunks);
    let (tasks, faults) = prepare(&machine, lowstate, progress);
    if !faults.is_empty() {
        return Err(RunError::Faults(faults));
    }
    if !cfg!(target_os = "linux") && !settings.is_orchestration {
        return Err(crate::Failure::new("states can be applied only to Linux").into());
    }
    if !settings.test && !settings.is_orchestration {
        machine.journal.begin(settings)?;
    }
    let slots = || lowstate.chunks.iter().map(|_| OnceLock::new()).collect();
    let run =
        Run { lowstate, tasks, progress, records: slots(), trials: slots(), halted: false.into() };
    run.take_steps(tree.stack_size());
    Ok(run.finish())
}

struct Run<'a> {
    lowstate: &'a Lowstate,
    /// These three are by chunk. A record is set to nothing if its state was never started.
    tasks: Vec<Option<Task<'a>>>,
    records: Vec<OnceLock<Option<Record>>>,
    trials: Vec<OnceLock<Option<Record>>>,
    progress: &'a dyn Progress,
    halted: AtomicBool,
}

impl Run<'_> {
    fn task(&self, chunk: usize) -> &Task<'_> {
        self.tasks[chunk].as_ref().expect("every chunk with a step has been prepared")
    }

    fn has_ended(&self) -> bool {
        self.halted.load(Ordering::Relaxed) || self.progress.is_interrupted()
    }

    fn take_steps(&self, stack_size: usize) {
        let steps = &self.lowstate.steps;
        thread::scope(|scope| {
            for (position, step) in steps.iter().enumerate().take_while(|_| !self.has_ended()) {
                self.progress.starting(position, steps.len(), &self.lowstate.chunks[step.chunk]);
                let take = move || self.take(position, step);
                let is_parallel = !step.is_trial && self.task(step.chunk).is_parallel();
                if !is_parallel
                    || thread::Builder::new()
                        .stack_size(stack_size)
                        .spawn_scoped(scope, take)
                        .is_err()
                {
                    take();
                }
            }
        });
    }

    fn take(&self, position: usize, step: &Step) {
        // A state that its trial found no reason to run is done.
        if self.records[step.chunk].get().is_some() {
            return;
        }
        let record = self.decide(step).map(|record| Record { position, ..record });
        if step.is_trial {
            _ = self.trials[step.chunk].set(record.clone());
            if record.as_ref().is_some_and(|record| record.ran) {
                return;
            }
        }
        self.halt_if_hard(step.chunk, record.as_ref());
        _ = self.records[step.chunk].set(record);
    }

    fn halt_if_hard(&self, chunk: usize, record: Option<&Record>) {
        if self.task(chunk).fails_hard() && record.is_some_and(|record| record.outcome.has_failed())
        {
            self.halted.store(true, Ordering::Relaxed);
        }
    }

    fn decide(&self, step: &Step) -> Option<Record> {
        let mut awaited = Vec::new();
        for &(requisite, chunk) in &step.waits_for {
            let slots = if requisite == Requisite::Prereq { &self.trials } else { &self.records };
            awaited.push((requisite, chunk, slots[chunk].wait().as_ref()?));
        }
        if self.has_ended() {
            return None;
        }
        let task = self.task(step.chunk);
        Some(match requisites::judge(&awaited) {
            Verdict::Skip(reason) => Record::skipped(Outcome::new(true, reason)),
            Verdict::Blocked(failed) => {
                let names = failed.iter().map(|chunk| {
                    ["__sls__", "__id__"]
                        .map(|key| field(&self.lowstate.chunks[*chunk], key))
                        .join(".")
                });
                let comment = format!(
                    "Not run, because a requisite failed: {}",
                    names.collect::<Vec<_>>().join(", ")
                );
                // As in Salt, the target of a `prereq` keeps the result of its trial.
                let trial = self.trials[step.chunk].get().and_then(Option::as_ref);
                let result = trial.map_or(Some(false), |trial| trial.outcome.result);
                Record::skipped(Outcome { result, comment, ..Outcome::default() })
            }
            Verdict::Run(_) if step.is_trial => task.run(Action::Try, self.progress),
            Verdict::Run(changed) => {
                let record = task.run(Action::Check, self.progress);
                if changed.is_empty() || record.has_changed || record.was_guarded {
                    record
                } else {
                    task.run(Action::React(changed), self.progress)
                }
            }
        })
    }

    /// Each listener reacts once, however many of its targets changed.
    fn reactions(&self) -> Vec<(usize, Record)> {
        let mut heard = IndexMap::<usize, Vec<usize>>::new();
        for &(listener, target) in &self.lowstate.listeners {
            let record = self.records[target].get().and_then(Option::as_ref);
            if self.tasks[listener].is_some() && record.is_some_and(|record| record.has_changed) {
                heard.entry(listener).or_default().push(target);
            }
        }
        // What changed before a hard failure is still to be acted on.
        self.halted.store(false, Ordering::Relaxed);
        let react = |(listener, changed)| {
            let record = self.task(listener).run(Action::React(changed), self.progress);
            self.halt_if_hard(listener, Some(&record));
            (listener, record)
        };
        heard.into_iter().take_while(|_| !self.has_ended()).map(react).collect()
    }

    fn finish(self) -> Results {
        let reactions = self.reactions();
        let records = self.records.into_iter().map(|slot| slot.into_inner().flatten());
        let mut records: Vec<_> =
            records.enumerate().filter_map(|(chunk, record)| Some((chunk, record?))).collect();
        records.sort_by_key(|(_, record)| record.position);
        let planned = self.lowstate.steps.iter().filter(|step| !step.is_trial).count();
        let not_started = planned.saturating_sub(records.len());
        let mut states = Map::new();
        for (is_listener, records) in [(false, records), (true, reactions)] {
            for (chunk, record) in records {
                record.add_to(&mut states, &self.lowstate.chunks[chunk], is_listener);
            }
        }
        Results { states, not_started }
    }
}
