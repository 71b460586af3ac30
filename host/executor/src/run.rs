//! Checks a whole run, and then takes its steps in order.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use hostctl_lowstate::{
    Fault, Lowstate, Outcome, Progress, Requisite, Result, RunResult, Settings, Step, Tree, fail,
    field, function_of,
};
use hostctl_modules::RunContext;
use hostctl_modules::arguments::take;
use hostctl_system::System;
use hostctl_value::Map;
use indexmap::IndexMap;

use crate::record::Record;
use crate::requisites::{self, Verdict};
use crate::task::{Action, Origin, Task};
use crate::turns::{Ticket, Turns};

/// The faults that would stop a run before it starts.
pub fn inspect(
    lowstate: &Lowstate,
    tree: &dyn Tree,
    settings: &Settings,
    progress: &dyn Progress,
) -> Vec<Fault> {
    let shared = RunContext::new(System::local(None), tree, settings, &lowstate.chunks);
    prepare(&shared, lowstate, progress).1
}

fn prepare<'a>(
    shared: &'a RunContext,
    lowstate: &'a Lowstate,
    progress: &dyn Progress,
) -> (Vec<Option<Task<'a>>>, Vec<Fault>) {
    let mut tasks: Vec<Option<Task>> = lowstate.chunks.iter().map(|_| None).collect();
    let mut faults = Vec::new();
    let last_steps: IndexMap<_, _> = lowstate.steps.iter().map(|step| (step.chunk, step)).collect();
    for step in last_steps.into_values() {
        let origin = Origin { shared, step, handover: lowstate.handovers.get(&step.chunk) };
        match Task::prepare(origin, None, &|fault| progress.warn(fault)) {
            Ok(task) => tasks[step.chunk] = Some(task),
            Err(fault) => faults.push(fault),
        }
    }
    (tasks, faults)
}

/// Checks every state, and unless one is wrong, runs them. An error means that the run could not
/// start. `system` may hold the lock already.
pub fn apply(
    system: System,
    lowstate: &Lowstate,
    tree: &dyn Tree,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<RunResult> {
    let shared = RunContext::new(system, tree, settings, &lowstate.chunks);
    let (tasks, faults) = prepare(&shared, lowstate, progress);
    if !faults.is_empty() {
        return Ok(RunResult::Refused(faults));
    }
    if !cfg!(target_os = "linux") && !settings.is_orchestration {
        fail!("states can be applied only to Linux");
    }
    if !settings.test && !settings.is_orchestration && !settings.is_nested {
        shared.system.files.lock_for_run(settings)?;
    }
    let cells = || lowstate.chunks.iter().map(|_| OnceLock::new()).collect();
    let run = Run {
        lowstate,
        tasks,
        progress,
        records: cells(),
        previews: cells(),
        halted: false.into(),
        turns: Turns::new(take(&settings.opts, &["state_max_parallel"], Some(0))?),
    };
    run.take_steps(tree.stack_size());
    Ok(run.finish())
}

struct Run<'a> {
    lowstate: &'a Lowstate,
    /// The tasks, by chunk, as are `records` and `previews`. A record is set to `None` if its state
    /// was never started.
    tasks: Vec<Option<Task<'a>>>,
    records: Vec<OnceLock<Option<Record>>>,
    previews: Vec<OnceLock<Option<Record>>>,
    progress: &'a dyn Progress,
    halted: AtomicBool,
    turns: Turns,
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
                let chunk = &self.lowstate.chunks[step.chunk];
                // A state's ID and name may hold secrets.
                tracing::info!(
                    "starting state {} of {}: {} in SLS '{}'",
                    position + 1,
                    steps.len(),
                    function_of(chunk),
                    field(chunk, "__sls__").escape_debug()
                );
                self.progress.starting(position, steps.len(), chunk);
                let is_parallel = !step.is_preview && self.task(step.chunk).is_parallel();
                // Those that wait for nothing start in their order, whichever thread is first.
                let is_ready =
                    step.waits_for.is_empty() && self.records[step.chunk].get().is_none();
                let ticket = (is_parallel && is_ready).then(|| self.turns.join_queue());
                let take = move || self.take(position, step, ticket);
                if !is_parallel {
                    take();
                } else if thread::Builder::new()
                    .stack_size(stack_size)
                    .spawn_scoped(scope, take)
                    .is_err()
                {
                    self.take(position, step, None);
                }
            }
        });
    }

    fn take(&self, position: usize, step: &Step, ticket: Option<Ticket>) {
        // A state that its preview found no reason to run is done.
        if self.records[step.chunk].get().is_some() {
            return;
        }
        let record = self.decide(step, ticket).map(|record| Record { position, ..record });
        if step.is_preview {
            _ = self.previews[step.chunk].set(record.clone());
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

    fn decide<'t>(&'t self, step: &Step, ticket: Option<Ticket<'t>>) -> Option<Record> {
        let mut awaited = Vec::new();
        for &(requisite, chunk) in &step.waits_for {
            let cells = if requisite == Requisite::Prereq { &self.previews } else { &self.records };
            awaited.push((requisite, chunk, cells[chunk].wait().as_ref()?));
        }
        let task = self.task(step.chunk);
        let is_parallel = task.is_parallel() && !step.is_preview;
        let ticket = ticket.or_else(|| is_parallel.then(|| self.turns.join_queue()));
        ticket.iter().for_each(Ticket::await_turn);
        if self.has_ended() {
            return None;
        }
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
                // As in Salt, the target of a `prereq` keeps the result of its preview.
                let preview = self.previews[step.chunk].get().and_then(Option::as_ref);
                let result = preview.map_or(Some(false), |preview| preview.outcome.result);
                Record::skipped(Outcome { result, comment, ..Outcome::default() })
            }
            Verdict::Run(_) if step.is_preview => {
                task.run(Action::Preview, &self.turns, self.progress)
            }
            Verdict::Run(changed) => {
                let record = task.run(Action::Check, &self.turns, self.progress);
                let reacts = task.reacts_to_watch && !changed.is_empty();
                if !reacts || record.has_changed || record.is_skipped_by_condition {
                    record
                } else {
                    task.run(Action::React(changed), &self.turns, self.progress)
                }
            }
        })
    }

    /// Runs the listeners' reactions. Each reacts once, however many of its targets changed.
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
            let record =
                self.task(listener).run(Action::React(changed), &self.turns, self.progress);
            self.halt_if_hard(listener, Some(&record));
            (listener, record)
        };
        heard.into_iter().take_while(|_| !self.has_ended()).map(react).collect()
    }

    fn finish(self) -> RunResult {
        let reactions = self.reactions();
        let records = self.records.into_iter().map(|cell| cell.into_inner().flatten());
        let mut records: Vec<_> =
            records.enumerate().filter_map(|(chunk, record)| Some((chunk, record?))).collect();
        records.sort_by_key(|(_, record)| record.position);
        let planned = self.lowstate.steps.iter().filter(|step| !step.is_preview).count();
        let not_started = planned.saturating_sub(records.len());
        let mut states = Map::new();
        for (is_listener, records) in [(false, records), (true, reactions)] {
            for (chunk, record) in records {
                record.add_to(&mut states, &self.lowstate.chunks[chunk], is_listener);
            }
        }
        RunResult::Ran { states, not_started }
    }
}
