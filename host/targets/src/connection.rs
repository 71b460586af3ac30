//! hostctl's side of the conversation with one helper.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use hostctl_config::Limits;
use hostctl_executor::{Call, Called, Lowstate, Permit, Progress, Request, Settings, Tree};
use hostctl_helper::{Applied, Bounds, FrameError, Message, Order, Wire};
use hostctl_machine::Arguments;
use hostctl_value::{Map, Value};

use crate::line::{Event, Line};
use crate::{Result, TargetError, printable};

/// How soon an interrupt is passed on.
const POLL: Duration = Duration::from_millis(50);

/// All that a target sends may be this many times what one message may.
const FULL_MESSAGES: usize = 16;

/// Each is about one argument of a state.
const WARNINGS_PER_CHUNK: usize = 16;

#[derive(Clone, Copy)]
pub struct Patience {
    pub limits: Limits,
    /// For the whole connection.
    pub for_all: Option<Duration>,
}

impl Patience {
    pub(crate) fn to_answer(self) -> Duration {
        self.limits.target_time.min(self.for_all.unwrap_or(Duration::MAX))
    }

    pub(crate) fn bounds(&self) -> Bounds {
        // A message wraps its data in a few lists.
        let Limits { output, depth, values, .. } = self.limits;
        Bounds { bytes: output, depth: depth + 8, values }
    }
}

pub struct Connection {
    line: Line,
    patience: Patience,
    opened: Instant,
    received: AtomicUsize,
    failure: OnceLock<TargetError>,
}

/// Who answers the helper during an order, and for which states.
struct Attendant<'a> {
    lowstate: &'a Lowstate,
    settings: &'a Settings,
    tree: &'a dyn Tree,
    progress: &'a dyn Progress,
    /// By chunk, or for a function that is called alone.
    permits: HashMap<Option<usize>, Permit<'a>>,
    next_step: usize,
    warnings: usize,
}

fn garbage(what: &str) -> TargetError {
    TargetError::Garbage(what.into())
}

fn unpacked<T: Wire>(value: Value) -> Result<T> {
    T::unpack(value).ok_or_else(|| garbage("an answer of the wrong shape"))
}

impl Connection {
    pub(crate) fn new(line: Line, patience: Patience) -> Connection {
        let (received, failure) = Default::default();
        Connection { line, patience, opened: Instant::now(), received, failure }
    }

    /// Whether it has broken, even if a template carried on without the answer.
    pub fn check(&self) -> Result {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// With no `id`, the target's name is its id.
    pub fn grains(&self, id: Option<&str>, opts: &Map, slow: bool) -> Result<Map> {
        let order = Order::Grains { id: id.map(String::from), opts: opts.clone(), slow };
        self.converse(order, Some(self.patience.limits.target_time), None)
    }

    pub fn probe(&self, name: &str, arguments: Arguments) -> Result<Value> {
        let Arguments { positional, keywords, time_limit: time, size_limit: size } = arguments;
        let order =
            Order::Probe { call: Call { function: name.into(), positional, keywords }, time, size };
        self.converse(order, Some(time + self.patience.limits.target_time), None)
    }

    pub fn apply(
        &self,
        lowstate: &Lowstate,
        tree: &dyn Tree,
        settings: &Settings,
        progress: &dyn Progress,
    ) -> Result<Applied> {
        let order = Order::Apply { lowstate: lowstate.clone(), settings: settings.clone() };
        let mut attendant = Attendant::new(lowstate, settings, tree, progress);
        let applied = self.converse(order, None, Some(&mut attendant))?;
        let is_sound = match &applied {
            Applied::Ran { states, not_started } => {
                let is_result = |state: &Value| {
                    matches!(state.get("result"), Some(Value::Bool(_) | Value::Null))
                };
                states.values().all(is_result) && *not_started <= lowstate.steps.len()
            }
            Applied::Refused { faults } => {
                faults.iter().all(|fault| fault.chunk < lowstate.chunks.len())
            }
        };
        if is_sound { Ok(applied) } else { Err(garbage("results of the wrong shape")) }
    }

    /// One of the functions that the executor runs itself.
    pub fn call(
        &self,
        call: Call,
        tree: &dyn Tree,
        settings: &Settings,
        progress: &dyn Progress,
    ) -> Result<Called> {
        let (nothing, chunk) =
            (Lowstate::default(), hostctl_executor::chunk_that_calls(&call.function));
        let mut attendant = Attendant::new(&nothing, settings, tree, progress);
        attendant.permits.insert(None, Permit::new(&chunk));
        let order = Order::Call { call, settings: settings.clone() };
        let (value, status) = self.converse(order, None, Some(&mut attendant))?;
        Ok(Called { value, status })
    }

    /// After any error but the helper's own, the target is told nothing more.
    fn converse<T: Wire>(
        &self,
        order: Order,
        limit: Option<Duration>,
        attendant: Option<&mut Attendant>,
    ) -> Result<T> {
        self.check()?;
        self.line.send(hostctl_helper::encode(order));
        match self.attend(limit, attendant).and_then(unpacked) {
            Err(error) if !matches!(error, TargetError::Failed(_)) => {
                self.line.hang_up();
                Err(self.failure.get_or_init(|| error).clone())
            }
            result => result,
        }
    }

    fn attend(
        &self,
        limit: Option<Duration>,
        mut attendant: Option<&mut Attendant>,
    ) -> Result<Value> {
        let mut deadline = limit.map(|limit| (Instant::now(), limit));
        let mut has_interrupted = false;
        loop {
            if let Some(limit) = self.patience.for_all.filter(|all| self.opened.elapsed() > *all) {
                return Err(TargetError::TimedOut(limit));
            }
            if let Some((_, limit)) = deadline.filter(|(start, limit)| start.elapsed() > *limit) {
                return Err(TargetError::Silent(limit));
            }
            if !has_interrupted && attendant.as_ref().is_some_and(|at| at.progress.is_interrupted())
            {
                self.line.send(hostctl_helper::encode(Order::Interrupt {}));
                has_interrupted = true;
            }
            match self.line.next(POLL) {
                None | Some(Event::Text(_)) => {}
                Some(Event::Begun(bytes)) => {
                    let total = self.received.fetch_add(bytes, Ordering::Relaxed);
                    if total > FULL_MESSAGES * self.patience.limits.output {
                        return Err(garbage("more than 16 times limits.output_mb"));
                    }
                    deadline.get_or_insert((Instant::now(), self.patience.limits.target_time));
                }
                Some(Event::Message(Message::Done { result })) => {
                    return result.map_err(|cause| TargetError::Failed(printable(&cause)));
                }
                Some(Event::Message(message)) => {
                    let attendant = attendant.as_mut().ok_or_else(|| garbage("a stray message"))?;
                    let answer = attendant.hear(message);
                    self.check()?;
                    if let Some(answer) = answer? {
                        self.line.send(hostctl_helper::encode(answer));
                    }
                    deadline = None;
                }
                Some(Event::Broken(FrameError::Closed(_))) => {
                    let reached = attendant.map(|at| at.reached()).unwrap_or_default();
                    let said = self.line.last_words();
                    let colon = if said.is_empty() { "" } else { ": " };
                    return Err(TargetError::Lost(format!("{reached}{colon}{said}")));
                }
                Some(Event::Broken(cause)) => return Err(garbage(&cause.to_string())),
            }
        }
    }
}

impl<'a> Attendant<'a> {
    fn new(
        lowstate: &'a Lowstate,
        settings: &'a Settings,
        tree: &'a dyn Tree,
        progress: &'a dyn Progress,
    ) -> Attendant<'a> {
        let chunks = lowstate.steps.iter().map(|step| step.chunk);
        let permits = chunks.map(|chunk| (Some(chunk), Permit::new(&lowstate.chunks[chunk])));
        let permits = permits.collect();
        Attendant { lowstate, settings, tree, progress, permits, next_step: 0, warnings: 0 }
    }

    fn hear(&mut self, message: Message) -> Result<Option<Order>> {
        let Lowstate { chunks, steps, .. } = self.lowstate;
        match message {
            Message::Ask { chunk, request } => return self.answer(chunk, request).map(Some),
            Message::Starting { step } if (self.next_step..steps.len()).contains(&step) => {
                self.next_step = step + 1;
                self.progress.starting(step, steps.len(), &chunks[steps[step].chunk]);
            }
            Message::Warn { fault }
                if fault.chunk < chunks.len()
                    && self.warnings < WARNINGS_PER_CHUNK * chunks.len() =>
            {
                self.warnings += 1;
                self.progress.warn(fault);
            }
            _ => return Err(garbage("progress that does not fit its states")),
        }
        Ok(None)
    }

    fn answer(&mut self, chunk: Option<usize>, request: Request) -> Result<Order> {
        let permit = self.permits.get_mut(&chunk);
        let permit = permit.ok_or(TargetError::Overstepped("a state that it does not have"))?;
        permit.admit(&request, self.settings).map_err(TargetError::Overstepped)?;
        let folder =
            if let Request::Listing { url, .. } = &request { Some(url.clone()) } else { None };
        let answer = self.tree.answer(chunk, request);
        if let (Some(url), Ok(listing)) = (folder, &answer) {
            permit.note_listing(&url, listing);
        }
        Ok(Order::Answer { answer: answer.map_err(|failure| failure.0) })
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
