//! One chunk, checked and ready, with the arguments that every state takes.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use hostctl_lowstate::slot::{filled, may_have_slot, slots_in};
use hostctl_lowstate::{
    Call, Failure, Fault, FaultKind, Handover, Outcome, Progress, Request, Requisite, Result, Step,
    failure, function_of,
};
use hostctl_modules::arguments::{Argument, Arguments, arguments, take};
use hostctl_modules::{
    AnyState, Ask, Context, Plan, PluginState, RunContext, Shell, catalog, table,
};
use hostctl_system::files::Mode;
use hostctl_value::{Map, Value};

use crate::conditions::Conditions;
use crate::record::Record;
use crate::slots;
use crate::turns::Turns;

/// A slip for `require` that published trees have, and that Salt ignores in any state.
const MISSPELT_REQUISITE: &str = "requires";
const ACCOUNT_FILES: [&str; 3] = ["/etc/passwd", "/etc/group", "/etc/shadow"];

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
        until: Option<bool>,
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
            other if other.is_scalar() => Map::new(),
            other => <Map as Argument>::read(other)?,
        };
        let is_known = given.keys().all(|key| Retry::names().contains(&&*key.to_string()));
        <Retry as Arguments>::read(&given).ok().filter(|_| is_known)
    }
}

/// What is asked of a task.
#[derive(Clone, PartialEq)]
pub enum Action {
    Check,
    /// Preview the state, even in a real run.
    Preview,
    /// React to the change of these chunks.
    React(Vec<usize>),
}

/// What a task is made from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub shared: &'a RunContext<'a>,
    pub step: &'a Step,
    pub handover: Option<&'a Handover>,
}

/// A state whose arguments have been read and found sound.
pub struct Task<'a> {
    origin: Origin<'a>,
    /// `None` until the `slots` in its arguments are worked out.
    state: Option<Box<dyn AnyState>>,
    slots: Vec<String>,
    context: Context<'a>,
    common: Common,
    conditions: Conditions,
    /// Whether the cached accounts and packages stay valid after the state's changes.
    keeps_caches: bool,
    is_concurrent: bool,
    /// Whether the state's module has `mod_watch`. If not, `watch` means `require`.
    pub reacts_to_watch: bool,
}

impl<'a> Task<'a> {
    /// Reads and validates the arguments of a step's chunk. `filled` is that chunk once its slots are
    /// worked out.
    pub fn prepare(
        origin: Origin<'a>,
        filled: Option<Arc<Map>>,
        warn: &dyn Fn(Fault),
    ) -> std::result::Result<Task<'a>, Fault> {
        let Origin { shared, step, handover } = origin;
        let chunk = filled.as_deref().unwrap_or(&shared.chunks[step.chunk]);
        let function = function_of(chunk);
        let fault =
            |what: String, help| Fault { chunk: step.chunk, what, help, kind: FaultKind::Other };
        let wrong = |cause: Failure| Fault {
            kind: FaultKind::WrongArguments(cause.kind.clone()),
            ..fault(format!("calls {function} wrongly: {cause}"), None)
        };
        let definition = table::state(&function).filter(|_| handover.is_none());
        let (own, reacts_to_watch): (Vec<&str>, _) = match (handover, definition) {
            (Some(Handover::Refused(fault)), _) => return Err(fault.clone()),
            (Some(Handover::Plugin { parameters, reacts_to_watch }), _) => {
                (parameters.iter().map(String::as_str).collect(), *reacts_to_watch)
            }
            (None, Some(definition)) => {
                ((definition.parameters)(), table::reacts_to_watch(table::module_of(&function)))
            }
            (None, None) => return Err(crate::handover::unknown_function(step.chunk, chunk, None)),
        };
        let has_slots = filled.is_none() && chunk.values().any(may_have_slot);
        let slots = if has_slots { slots_in(own_arguments(chunk, &own).values()) } else { vec![] };
        let (mut common, conditions) =
            (Common::read(chunk).map_err(wrong)?, Conditions::read(chunk).map_err(wrong)?);
        let state = match definition {
            None => Ok(Box::new(PluginState) as _),
            Some(own) if slots.is_empty() => (own.read)(chunk),
            Some(own) => slots::read_with_stand_ins(chunk, own.read),
        };
        let mut context = Context { filled: filled.clone(), ..shared.context(Some(step.chunk)) };
        for (key, value) in chunk {
            let Some(definition) = definition else { break };
            let key = key.to_string();
            let is_known = key.starts_with("__") || own.contains(&&*key) || COMMON.contains(&&*key);
            if is_known || (definition.ignored)().contains(&&*key) || conditions.takes(&key) {
                continue;
            }
            // A misspelt name explains a missing argument better than its absence does.
            let help = hostctl_data::suggestion(&key, own.iter().chain(&*COMMON));
            let is_listed = key == MISSPELT_REQUISITE || definition.warns_of(&key);
            if !is_listed && state.as_ref().map_or(help.is_none(), |state| state.takes(&key)) {
                context.extra.insert(key, value.clone());
            } else if is_listed || (state.is_ok() && catalog::is_ignored_by_salt(&function, &key)) {
                warn(fault(
                    format!("has the argument '{key}', which has no effect, here or in Salt"),
                    help,
                ));
            } else {
                let what = format!("has the argument '{key}', which {function} does not support");
                return Err(Fault { kind: FaultKind::UnknownArgument(key), ..fault(what, help) });
            }
        }
        if chunk.get("retry").is_some_and(|retry| {
            retry.is_scalar() && !matches!(retry, Value::Bool(_) | Value::Null)
        }) {
            let what = "has a 'retry' that is not a map, and so means two attempts, 30 s apart";
            warn(fault(what.into(), Some("write `retry: {attempts: N}`".into())));
        }
        if conditions.has_bare_value() {
            let what = "has a bare true or false as a condition, which never stops a state";
            warn(fault(what.into(), Some("put it in quotes to make it a command".into())));
        }
        if own.contains(&"check_cmd") {
            common.check_cmd.clear();
        }
        context.system.processes.runas = common.runas.clone().filter(|user| !user.is_empty());
        common.umask.into_iter().for_each(|mode| context.system.set_umask(mode.0));
        let required = step.waits_for.iter().filter(|(kind, _)| *kind == Requisite::Require);
        context.required = required.map(|(_, chunk)| *chunk).collect();
        if common.check_cmd.iter().any(|line| line.trim().is_empty()) {
            return Err(wrong(Failure::new("its 'check_cmd' is an empty command")));
        }
        let state = slots.is_empty().then_some(state).transpose().map_err(wrong)?;
        state.iter().try_for_each(|state| state.validate(&context)).map_err(wrong)?;
        conditions.validate(&context).map_err(wrong)?;
        if has_slots {
            let in_conditions = conditions.calls().into_iter().flat_map(|call| call.slots());
            let all: Vec<_> = slots.iter().cloned().chain(in_conditions).collect();
            if !slots::validate(&context, &all).map_err(wrong)? {
                let help = "write it as __slot__:salt:MODULE.FUNCTION(ARGUMENTS)".into();
                warn(fault("has a malformed slot, which stays as text".into(), Some(help)));
            }
        }
        let keeps_caches = definition.is_some_and(|definition| definition.only_writes_files)
            && !ACCOUNT_FILES.contains(&chunk.text("name").unwrap_or_default());
        Ok(Task {
            origin,
            state,
            slots,
            context,
            common,
            conditions,
            keeps_caches,
            is_concurrent: definition.is_some_and(|definition| definition.is_concurrent),
            reacts_to_watch,
        })
    }

    pub fn is_parallel(&self) -> bool {
        self.common.parallel
    }

    /// Whether a failure of this state ends the run, by `failhard`.
    pub fn fails_hard(&self) -> bool {
        let by_default =
            || take(&self.context.run.settings.opts, &["failhard"], None).unwrap_or(false);
        !self.context.is_preview && self.common.failhard.unwrap_or_else(by_default)
    }

    /// Carries out `action`, with the state's conditions and retries.
    pub fn run(&self, action: Action, turns: &Turns, progress: &dyn Progress) -> Record {
        let (mut record, clock) = (Record::skipped(Outcome::default()), Instant::now());
        let context = self.context_for(&action);
        let mut earlier = String::new();
        for attempt in 1.. {
            self.attempt(&context, turns, &action, &mut record)
                .unwrap_or_else(|failure| record.outcome.mark_failed(failure));
            let retry = self.common.retry.as_ref().filter(|retry| {
                !context.is_preview
                    && attempt < retry.attempts
                    && record.outcome.result != retry.until.or(Some(true))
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

    fn context_for(&self, action: &Action) -> Context<'a> {
        let mut context = self.context.clone();
        context.is_preview |= *action == Action::Preview;
        if let Action::React(changed) = action {
            context.changed.clone_from(changed);
        }
        context
    }

    /// The same task, with the values that its slots have now.
    fn with_slots_filled(&self, context: &Context) -> Result<Task<'a>> {
        let Origin { shared, step, .. } = self.origin;
        let values = slots::evaluate(context, &self.slots)?;
        let chunk = filled(&shared.chunks[step.chunk], &values);
        Task::prepare(self.origin, Some(chunk.into()), &drop)
            .map_err(|fault| failure!("with the values of its slots, the state {}", fault.what))
    }

    fn attempt(
        &self,
        context: &Context,
        turns: &Turns,
        action: &Action,
        record: &mut Record,
    ) -> Result {
        let reason = self.conditions.reason_to_skip(context)?;
        record.is_skipped_by_condition = reason.is_some();
        if reason.is_some() || self.slots.is_empty() {
            return self.carry_out(reason, context, turns, action, record);
        }
        let task = self.with_slots_filled(context)?;
        record.name = task.context.given("name").cloned();
        task.carry_out(None, &task.context_for(action), turns, action, record)
    }

    /// `reason` is why the conditions keep the state from running, if they do.
    fn carry_out(
        &self,
        reason: Option<String>,
        context: &Context,
        turns: &Turns,
        action: &Action,
        record: &mut Record,
    ) -> Result {
        let turn = (!self.is_concurrent).then(|| turns.edit());
        let plan =
            Plan::or_failed(match (self.state.as_ref().filter(|_| reason.is_none()), action) {
                (None, _) => Plan::unchanged(reason.unwrap_or_default()),
                (Some(state), Action::React(_)) => state.react(context),
                (Some(state), _) => state.check(context),
            });
        let has_work = !plan.is_unchanged();
        record.outcome = if context.is_preview { plan.preview } else { plan.apply() };
        drop(turn);
        record.has_changed = !record.outcome.changes.is_empty() || (has_work && context.is_preview);
        if context.is_preview {
            return Ok(());
        }
        if has_work && !self.keeps_caches {
            context.system.invalidate_caches();
        }
        let Common { reload_grains: grains, reload_pillar: pillar, .. } = self.common;
        if grains || pillar {
            context.ask(Request::Reload { grains, pillar })?;
        }
        self.verify(context, &mut record.outcome)
    }

    /// Runs the state's `check_cmd`, which has the last word on the result.
    fn verify(&self, context: &Context, outcome: &mut Outcome) -> Result {
        if self.common.check_cmd.is_empty() {
            return Ok(());
        }
        let (shell, context) = (Shell::read(&Map::new())?, &context.without_runas());
        for line in &self.common.check_cmd {
            if !shell.succeeds(context, line)? {
                outcome.mark_failed("Its check_cmd failed");
                return Ok(());
            }
        }
        (outcome.result, outcome.comment) = (Some(true), "Its check_cmd succeeded".into());
        Ok(())
    }
}

/// A chunk's arguments for its function, without those that the executor deals with, unless they
/// are among the function's own `parameters`.
pub fn own_arguments(chunk: &Map, parameters: &[&str]) -> Map {
    let is_common = |key: &str| {
        COMMON.contains(&key) || ["onlyif", "unless", "creates", "cmd_opts_exclude"].contains(&key)
    };
    let mut own = chunk.clone();
    own.retain(|key, _| {
        let key = &*key.to_string();
        key == "name" || parameters.contains(&key) || !(key.starts_with("__") || is_common(key))
    });
    own
}

/// The functions that a chunk calls by name: those of its conditions, and those of `module.run`.
pub fn calls_of(chunk: &Map) -> Vec<Call> {
    let Ok(conditions) = Conditions::read(chunk) else { return vec![] };
    let mut calls = conditions.calls();
    let asks = table::state(&function_of(chunk)).map_or(&[][..], |state| state.asks);
    if let Some(Ask::Calls(find_calls)) = asks.iter().find(|ask| matches!(ask, Ask::Calls(_))) {
        let mut extra = chunk.clone();
        extra.retain(|key, _| {
            let key = key.to_string();
            !key.starts_with("__") && !COMMON.contains(&&*key) && !conditions.takes(&key)
        });
        calls.extend(find_calls(chunk.text("name").unwrap_or_default(), &extra));
    }
    calls
}

/// Waits between two attempts. Gives false if the run was interrupted meanwhile.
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
