//! One chunk, checked and ready, with the arguments that every state takes.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use hostctl_value::{Map, Value};

use super::guards::Guards;
use super::record::Record;
use super::{Fault, FaultKind, Progress};
use crate::arguments::{Argument, Arguments, Mode, arguments, take};
use crate::context::{Context, Machine};
use crate::failure::{Failure, Result};
use crate::functions::Call;
use crate::lowstate::function_of;
use crate::plan::{Outcome, Plan, State};
use crate::states::{self, Definition, Shell};
use crate::{Request, Requisite, Step};

arguments! {
    struct Common {
        check_cmd: Vec<String>,
        failhard: Option<bool>,
        parallel: bool,
        reload_grains: bool,
        reload_pillar: bool,
        retry: Option<Retry>,
        runas: Option<String>,
        umask: Option<Mode>,
    }
    // The compiler, the tree or the record deals with most of these.
    ignoring "aggregate fire_event force_reload_modules fun listen listen_in name no_log onchanges \
        onchanges_any onchanges_in onfail onfail_all onfail_any onfail_in onfail_stop order prereq \
        prereq_in reload_modules require require_any require_in saltenv state use use_in watch \
        watch_any watch_in"
}

static COMMON: LazyLock<Vec<&str>> =
    LazyLock::new(|| [Common::names(), Common::ignored()].concat());

arguments! {
    struct Retry {
        attempts: u32 = 2,
        until: bool = true,
        interval: Duration = Duration::from_secs(30),
        splay: Duration = Duration::ZERO,
    }
}

impl Argument for Retry {
    const WANTED: &str = "true, false, or a map of attempts, until, interval and splay";

    fn read(value: &Value) -> Option<Retry> {
        let given = match value {
            Value::Bool(true) => Map::new(),
            Value::Bool(false) => hostctl_value::map! { "attempts" => 1 },
            other => <Map as Argument>::read(other)?,
        };
        let is_known = given.keys().all(|key| Retry::names().contains(&&*key.to_string()));
        <Retry as Arguments>::read(&given).ok().filter(|_| is_known)
    }
}

#[derive(Clone, PartialEq)]
pub enum Action {
    Check,
    /// Preview it, even in a real run.
    Try,
    /// To the change of these chunks.
    React(Vec<usize>),
}

pub struct Task<'a> {
    state: Box<dyn State>,
    context: Context<'a>,
    common: Common,
    guards: Guards,
    is_contained: bool,
}

impl<'a> Task<'a> {
    pub fn prepare(
        machine: &'a Machine,
        step: &Step,
        progress: &dyn Progress,
    ) -> std::result::Result<Task<'a>, Fault> {
        let chunk = &machine.chunks[step.chunk];
        let function = function_of(chunk);
        let fault =
            |what: String, help| Fault { chunk: step.chunk, what, help, kind: FaultKind::Other };
        let wrong = |cause: Failure| Fault {
            kind: FaultKind::Value,
            ..fault(format!("calls {function} wrongly: {cause}"), None)
        };
        let Some(definition) = states::find(&function) else {
            let help = hostctl_data::suggestion(
                &function,
                states::state_functions().map(|(name, _)| name),
            );
            return Err(Fault {
                kind: FaultKind::Function,
                ..fault(format!("calls {function}, which is not supported"), help)
            });
        };
        if chunk.values().any(has_slot) {
            return Err(fault("uses a __slot__, which is not supported".into(), None));
        }
        let (mut common, guards) =
            (Common::read(chunk).map_err(wrong)?, Guards::read(chunk).map_err(wrong)?);
        let state = (definition.read)(chunk);
        let own = (definition.names)();
        let mut context = machine.context(Some(step.chunk));
        for (key, value) in chunk {
            let key = key.to_string();
            let is_known = key.starts_with("__") || own.contains(&&*key) || COMMON.contains(&&*key);
            if is_known || (definition.ignored)().contains(&&*key) || guards.takes(&key) {
                continue;
            }
            // A misspelt name explains a missing argument better than its absence does.
            let help = hostctl_data::suggestion(&key, own.iter().chain(&*COMMON));
            if definition.is_stray(&key) {
                progress.warn(fault(
                    format!("has the argument '{key}', which has no effect, here or in Salt"),
                    help,
                ));
            } else if state.as_ref().map_or(help.is_none(), |state| state.takes(&key)) {
                context.extra.insert(key, value.clone());
            } else {
                let what = format!("has the argument '{key}', which {function} does not support");
                return Err(Fault { kind: FaultKind::Argument { name: key }, ..fault(what, help) });
            }
        }
        if guards.has_void() {
            let what = "has a bare true or false as a condition, which never stops a state";
            progress.warn(fault(what.into(), Some("put it in quotes to make it a command".into())));
        }
        if own.contains(&"check_cmd") {
            common.check_cmd.clear();
        }
        context.runas = common.runas.clone().filter(|user| !user.is_empty());
        context.umask = common.umask.map_or(context.umask, |mode| mode.0);
        let required = step.waits_for.iter().filter(|(kind, _)| *kind == Requisite::Require);
        context.required = required.map(|(_, chunk)| *chunk).collect();
        let state = state.map_err(wrong)?;
        state.validate(&context).and_then(|()| guards.validate(&context)).map_err(wrong)?;
        Ok(Task { state, context, common, guards, is_contained: Definition::is_contained(chunk) })
    }

    pub fn is_parallel(&self) -> bool {
        self.common.parallel
    }

    pub fn fails_hard(&self) -> bool {
        let by_default =
            || take(&self.context.machine.settings.opts, &["failhard"], None).unwrap_or(false);
        !self.context.is_preview && self.common.failhard.unwrap_or_else(by_default)
    }

    pub fn run(&self, action: Action, progress: &dyn Progress) -> Record {
        let (mut record, clock) = (Record::skipped(Outcome::default()), Instant::now());
        let mut context = self.context.clone();
        context.is_preview |= action == Action::Try;
        if let Action::React(changed) = &action {
            context.changed.clone_from(changed);
        }
        let mut earlier = String::new();
        for attempt in 1.. {
            self.attempt(&context, &action, &mut record)
                .unwrap_or_else(|failure| record.outcome.spoil(failure));
            let retry = self.common.retry.as_ref().filter(|retry| {
                !context.is_preview
                    && attempt < retry.attempts
                    && record.outcome.result != Some(retry.until)
            });
            if !retry.is_some_and(|retry| pause(retry, progress)) {
                break;
            }
            earlier +=
                &format!("Attempt {attempt}: {}\n", std::mem::take(&mut record.outcome).comment);
        }
        record.outcome.comment.insert_str(0, &earlier);
        Record { ran: true, duration: clock.elapsed(), ..record }
    }

    fn attempt(&self, context: &Context, action: &Action, record: &mut Record) -> Result {
        let objection = self.guards.objection(context)?;
        record.was_guarded = objection.is_some();
        let plan = Plan::or_failed(match (objection, action) {
            (Some(reason), _) => Plan::settled(reason),
            (None, Action::React(_)) => self.state.react(context),
            (None, _) => self.state.check(context),
        });
        let has_work = !plan.is_settled();
        record.outcome = if context.is_preview { plan.preview } else { plan.carry_out() };
        record.has_changed = !record.outcome.changes.is_empty() || (has_work && context.is_preview);
        if context.is_preview {
            return Ok(());
        }
        if has_work && !self.is_contained {
            context.machine.forget();
        }
        let Common { reload_grains: grains, reload_pillar: pillar, .. } = self.common;
        if grains || pillar {
            context.ask(Request::Reload { grains, pillar })?;
        }
        self.verify(context, &mut record.outcome)
    }

    /// `check_cmd` has the last word on the result.
    fn verify(&self, context: &Context, outcome: &mut Outcome) -> Result {
        if self.common.check_cmd.is_empty() {
            return Ok(());
        }
        let (shell, context) =
            (Shell::read(&Map::new())?, &Context { runas: None, ..context.clone() });
        for line in &self.common.check_cmd {
            if !shell.succeeds(context, line)? {
                outcome.spoil("Its check_cmd failed");
                return Ok(());
            }
        }
        (outcome.result, outcome.comment) = (Some(true), "Its check_cmd succeeded".into());
        Ok(())
    }
}

/// The functions that a chunk calls by name: those of its conditions, and those of `module.run`.
pub fn calls_of(chunk: &Map) -> Vec<Call> {
    let Ok(guards) = Guards::read(chunk) else { return vec![] };
    let mut calls = guards.calls();
    if chunk.text("state") == Some("module") {
        let mut extra = chunk.clone();
        extra.retain(|key, _| {
            let key = key.to_string();
            !key.starts_with("__") && !COMMON.contains(&&*key) && !guards.takes(&key)
        });
        calls.extend(states::module_calls(chunk.text("name").unwrap_or_default(), &extra));
    }
    calls
}

/// False if it was interrupted.
fn pause(retry: &Retry, progress: &dyn Progress) -> bool {
    let (clock, length) =
        (Instant::now(), retry.interval.saturating_add(retry.splay.mul_f64(fastrand::f64())));
    while let Some(left) =
        length.checked_sub(clock.elapsed()).filter(|_| !progress.is_interrupted())
    {
        std::thread::sleep(left.min(Duration::from_millis(50)));
    }
    !progress.is_interrupted()
}

fn has_slot(value: &Value) -> bool {
    match value {
        Value::Str(text) => text.starts_with("__slot__:"),
        Value::List(items) => items.iter().any(has_slot),
        Value::Map(map) => map.values().any(has_slot),
        _ => false,
    }
}
