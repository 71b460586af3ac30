//! hostctl's side of the conversation with one helper.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use hostctl_config::Limits;
use hostctl_executor::Permit;
use hostctl_helper::{Bounds, Completed, FrameError, FromHelper, ToHelper};
use hostctl_lowstate::operation::{Operation, OperationError};
use hostctl_lowstate::{
    Call, Failure, Lowstate, Progress, Request, Returned, RunResult, Settings, Tree,
};
use hostctl_value::{Map, Value};

use crate::pipe::{Event, Pipe};
use crate::{Result, TargetError, printable};

/// How soon an interrupt is passed on.
const POLL: Duration = Duration::from_millis(50);

/// All that a target sends may be this many times what one message may.
const FULL_MESSAGES: usize = 16;

/// How many warnings a target may send for each chunk. Each is about one argument of a state.
const WARNINGS_PER_CHUNK: usize = 16;

/// How long a target may take.
#[derive(Clone, Copy)]
pub struct Timeouts {
    pub limits: Limits,
    /// The limit for the whole connection.
    pub overall: Option<Duration>,
}

impl Timeouts {
    pub(crate) fn to_answer(self) -> Duration {
        self.limits.target_time.min(self.overall.unwrap_or(Duration::MAX))
    }

    pub(crate) fn bounds(&self) -> Bounds {
        // A message wraps its data in a few lists.
        let Limits { output, depth, values, .. } = self.limits;
        Bounds { bytes: output, depth: depth + 12, values }
    }
}

/// A running helper on a target.
pub struct Connection {
    pipe: Pipe,
    timeouts: Timeouts,
    opened: Instant,
    received: AtomicUsize,
    failure: OnceLock<TargetError>,
}

/// Answers the helper's requests during one run or call, as far as each state's permit allows.
struct RequestHandler<'a> {
    lowstate: &'a Lowstate,
    settings: &'a Settings,
    tree: &'a dyn Tree,
    /// Where progress goes. `None` is for a function that is called alone, with no states to report
    /// on.
    progress: Option<&'a dyn Progress>,
    /// The permit of each chunk, or under `None` that of a function which is called alone.
    permits: HashMap<Option<usize>, Permit<'a>>,
    next_step: usize,
    warnings: usize,
}

/// What the helper itself reports: a result, or why there is none.
type Reply<T> = std::result::Result<T, Failure>;

const WRONG_SHAPE: &str = "an answer of the wrong shape";

fn failed(failure: Failure) -> TargetError {
    TargetError::Failed(failure.message)
}

fn garbage(what: &str) -> TargetError {
    TargetError::Garbage(what.into())
}

impl Connection {
    pub(crate) fn new(pipe: Pipe, timeouts: Timeouts) -> Connection {
        let (received, failure) = Default::default();
        Connection { pipe, timeouts, opened: Instant::now(), received, failure }
    }

    /// Fails if the connection has broken, even if a template carried on without the answer.
    pub fn check(&self) -> Result {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Asks the target for the grains that it detects and those that it has stored, or for its
    /// `slow` ones. With no `id`, its own name is its id.
    pub fn grains(&self, id: Option<&str>, opts: &Map, slow: bool) -> Result<(Map, Map)> {
        let order = ToHelper::Grains { id: id.map(String::from), opts: opts.clone(), slow };
        match self.converse(order, Some(self.timeouts.limits.target_time), None)?.map_err(failed)? {
            Completed::Grains { detected, stored } => Ok((detected, stored)),
            _ => Err(self.break_off(garbage(WRONG_SHAPE))),
        }
    }

    /// Waits for the target's lock, which its next run then has.
    pub fn lock(&self, settings: Settings) -> Result {
        match self.converse(ToHelper::Lock(settings), None, None)?.map_err(failed)? {
            Completed::Locked => Ok(()),
            _ => Err(self.break_off(garbage(WRONG_SHAPE))),
        }
    }

    /// Runs states on the target, and answers what they ask of the tree.
    pub fn apply(
        &self,
        lowstate: &Lowstate,
        tree: &dyn Tree,
        settings: &Settings,
        progress: &dyn Progress,
    ) -> Result<RunResult> {
        let order = ToHelper::Apply { lowstate: lowstate.clone(), settings: settings.clone() };
        let mut handler = RequestHandler::new(lowstate, settings, tree, Some(progress));
        let Completed::Run(applied) =
            self.converse(order, None, Some(&mut handler))?.map_err(failed)?
        else {
            return Err(self.break_off(garbage(WRONG_SHAPE)));
        };
        let is_sound = match &applied {
            RunResult::Ran { states, not_started } => {
                let is_result = |state: &Value| {
                    matches!(state.get("result"), Some(Value::Bool(_) | Value::Null))
                };
                states.values().all(is_result) && *not_started <= lowstate.steps.len()
            }
            RunResult::Refused(faults) => {
                faults.iter().all(|fault| fault.chunk < lowstate.chunks.len())
            }
        };
        if is_sound { Ok(applied) } else { Err(garbage("results of the wrong shape")) }
    }

    /// Calls a function that runs on the target. The inner error is the function's own.
    pub fn call(
        &self,
        call: Call,
        tree: &dyn Tree,
        settings: &Settings,
        progress: Option<&dyn Progress>,
    ) -> Result<Reply<Returned>> {
        let nothing = Lowstate::default();
        let mut handler = RequestHandler::new(&nothing, settings, tree, progress);
        handler.permits.insert(None, Permit::for_call(&call));
        let limit = self.patience(settings);
        let order = ToHelper::Call { call: call.clone(), settings: settings.clone() };
        match self.converse(order, limit, Some(&mut handler))? {
            Ok(Completed::Call(returned)) => Ok(Ok(returned)),
            Ok(_) => Err(self.break_off(garbage(WRONG_SHAPE))),
            Err(failure) => Ok(Err(failure)),
        }
    }

    /// Does what a plugin asks of the target. The inner error is the operation's own.
    pub fn perform(
        &self,
        operation: Operation,
        settings: Settings,
    ) -> Result<std::result::Result<Value, OperationError>> {
        let limit = self.patience(&settings);
        match self.converse(ToHelper::Perform(operation, settings), limit, None)?.map_err(failed)? {
            Completed::Performed(answer) => Ok(answer),
            _ => Err(self.break_off(garbage(WRONG_SHAPE))),
        }
    }

    /// How long the target may be silent over what a render asks. A run has no such limit.
    fn patience(&self, settings: &Settings) -> Option<Duration> {
        settings.command_limits.map(|limits| limits.time + self.timeouts.limits.target_time)
    }

    /// Sends an order, and serves the helper until it is done. `limit` bounds each of its silences.
    fn converse(
        &self,
        order: ToHelper,
        limit: Option<Duration>,
        handler: Option<&mut RequestHandler>,
    ) -> Result<Reply<Completed>> {
        self.check()?;
        self.pipe.send(hostctl_helper::encode(order));
        self.await_result(limit, handler).map_err(|error| self.break_off(error))
    }

    /// Hangs up, and keeps the first error. After any error but the helper's own, the target is
    /// told nothing more.
    fn break_off(&self, error: TargetError) -> TargetError {
        self.pipe.hang_up();
        self.failure.get_or_init(|| error).clone()
    }

    fn await_result(
        &self,
        limit: Option<Duration>,
        mut handler: Option<&mut RequestHandler>,
    ) -> Result<Reply<Completed>> {
        let mut deadline = limit.map(|limit| (Instant::now(), limit));
        let mut has_interrupted = false;
        loop {
            if let Some(limit) = self.timeouts.overall.filter(|all| self.opened.elapsed() > *all) {
                return Err(TargetError::TimedOut(limit));
            }
            if let Some((_, limit)) = deadline.filter(|(start, limit)| start.elapsed() > *limit) {
                return Err(TargetError::Silent(limit));
            }
            if !has_interrupted
                && handler
                    .as_ref()
                    .is_some_and(|at| at.progress.is_some_and(Progress::is_interrupted))
            {
                self.pipe.send(hostctl_helper::encode(ToHelper::Interrupt));
                has_interrupted = true;
            }
            match self.pipe.next(POLL) {
                None | Some(Event::Text(_)) => {}
                Some(Event::Begun(bytes)) => {
                    let total = self.received.fetch_add(bytes, Ordering::Relaxed);
                    if total > FULL_MESSAGES * self.timeouts.limits.output {
                        return Err(garbage("more than 16 times limits.output_mb"));
                    }
                    deadline.get_or_insert((Instant::now(), self.timeouts.limits.target_time));
                }
                Some(Event::Message(FromHelper::Done(result))) => {
                    return Ok(result.map_err(|failure| Failure {
                        message: printable(&failure.message),
                        ..failure
                    }));
                }
                Some(Event::Message(message)) => {
                    let handler = handler.as_mut().ok_or_else(|| garbage("a stray message"))?;
                    let answer = handler.handle(message);
                    self.check()?;
                    if let Some(answer) = answer? {
                        self.pipe.send(hostctl_helper::encode(answer));
                    }
                    deadline = limit.map(|limit| (Instant::now(), limit));
                }
                Some(Event::Broken(FrameError::Closed(_))) => {
                    let reached = handler.map(|at| at.reached()).unwrap_or_default();
                    let said = self.pipe.stderr_tail();
                    let colon = if said.is_empty() { "" } else { ": " };
                    return Err(TargetError::Lost(format!("{reached}{colon}{said}")));
                }
                Some(Event::Broken(cause)) => return Err(garbage(&cause.to_string())),
            }
        }
    }
}

impl<'a> RequestHandler<'a> {
    fn new(
        lowstate: &'a Lowstate,
        settings: &'a Settings,
        tree: &'a dyn Tree,
        progress: Option<&'a dyn Progress>,
    ) -> RequestHandler<'a> {
        let chunks = lowstate.steps.iter().map(|step| step.chunk);
        let permits = chunks.map(|chunk| (Some(chunk), Permit::for_state(lowstate, chunk)));
        let permits = permits.collect();
        RequestHandler { lowstate, settings, tree, progress, permits, next_step: 0, warnings: 0 }
    }

    fn handle(&mut self, message: FromHelper) -> Result<Option<ToHelper>> {
        let Lowstate { chunks, steps, .. } = self.lowstate;
        match message {
            FromHelper::Ask { chunk, request } => return self.answer(chunk, request).map(Some),
            FromHelper::Starting(step)
                if let Some(progress) = self.progress
                    && (self.next_step..steps.len()).contains(&step) =>
            {
                self.next_step = step + 1;
                progress.starting(step, steps.len(), &chunks[steps[step].chunk]);
            }
            FromHelper::Warn(fault)
                if let Some(progress) = self.progress
                    && fault.chunk < chunks.len()
                    && self.warnings < WARNINGS_PER_CHUNK * chunks.len() =>
            {
                self.warnings += 1;
                progress.warn(fault);
            }
            _ => return Err(garbage("progress that does not fit its states")),
        }
        Ok(None)
    }

    fn answer(&mut self, chunk: Option<usize>, request: Request) -> Result<ToHelper> {
        let permit = self.permits.get_mut(&chunk);
        let permit = permit.ok_or(TargetError::NotPermitted("a state that it does not have"))?;
        permit.admit(&request, self.settings).map_err(TargetError::NotPermitted)?;
        let answer = self.tree.answer(chunk, request.clone());
        answer.iter().for_each(|answer| permit.note_answer(&request, answer));
        Ok(ToHelper::Answer(answer))
    }

    fn reached(&self) -> String {
        let Lowstate { chunks, steps, .. } = self.lowstate;
        let Some(step) = self.next_step.checked_sub(1) else { return String::new() };
        let id = chunks[steps[step].chunk].get("__id__").cloned().unwrap_or_default();
        format!(
            " at or after state {} of {}, '{id}', so what it changed is unknown",
            step + 1,
            steps.len()
        )
    }
}
