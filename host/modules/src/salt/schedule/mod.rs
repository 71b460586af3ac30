//! The `schedule` module. It edits the file in which Salt's minion saves its schedule, and which
//! `hostctl minion` reads whenever it changes.

mod cron;
pub mod timing;

use std::path::PathBuf;

use hostctl_lowstate::{Failure, Result, Returned, fail, failure};
use hostctl_value::{Map, Value, map};
use hostctl_yaml::Style;
use timing::Timing;

use super::file::write::Write;
use crate::arguments::{arguments, same_arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::function::{Function, OnTarget, command};
use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::signature::Bound;
use crate::state::{State, apply_now, preview_now, state};

pub const MODULE: Module = Module {
    functions: &[
        function("schedule.add", JOB, |context, arguments| put(context, arguments, false)),
        function("schedule.delete", JOB, change::<Absent>),
        function("schedule.disable", "**kwargs", |context, _| switch_all(context, false)),
        function("schedule.disable_job", JOB, change::<Switched<false>>),
        function("schedule.enable", "**kwargs", |context, _| switch_all(context, true)),
        function("schedule.enable_job", JOB, change::<Switched<true>>),
        function("schedule.is_enabled", "name=None", |context, arguments| {
            let mut all = Schedule::read(context)?.all();
            Ok(match arguments["name"].as_str() {
                Some(name) => all.remove(name).unwrap_or(Map::new().into()).into(),
                None => all.get("enabled").is_none_or(Value::is_truthy).into(),
            })
        }),
        function(
            "schedule.list",
            "show_all=False, show_disabled=True, where=None, return_yaml=True, offline=False",
            list,
        )
        .refusing("where"),
        function("schedule.modify", JOB, |context, arguments| put(context, arguments, true)),
    ],
    states: &[
        state::<Absent>("schedule.absent").asking(SETTINGS),
        state::<Switched<false>>("schedule.disabled").asking(SETTINGS),
        state::<Switched<true>>("schedule.enabled").asking(SETTINGS),
        state::<Present>("schedule.present").asking(SETTINGS),
    ],
    ..Module::EMPTY
};

/// The name under which a state asks for pillar's `schedule`, which the config's would hide.
pub const PILLAR_SCHEDULE: &str = "pillar:schedule";
const SETTINGS: &[Ask] = &[Ask::Settings(&["schedule", PILLAR_SCHEDULE])];
const JOB: &str = "name, **kwargs";
/// The arguments that are saved as they are given.
const KEPT: &str = "seconds minutes hours days return_job metadata maxrunning enabled jid_include splay range \
    when once once_fmt cron returner after until run_on_start skip_during_range";

const fn function(name: &'static str, signature: &'static str, run: OnTarget) -> Function {
    command(name, signature, run).reading(SETTINGS)
}

fn file(context: &Context) -> PathBuf {
    context.run.settings.path("config_dir", "/etc/salt").join("minion.d/_schedule.conf")
}

struct Schedule {
    saved: Map,
    /// The jobs of pillar and of the config, as they were when the run began.
    others: Map,
}

impl Schedule {
    fn read(context: &Context) -> Result<Schedule> {
        let text = context.files().read_text(&file(context))?.unwrap_or_default();
        let whole = hostctl_yaml::load(text.trim_start_matches('\u{feff}'), Default::default())
            .map_err(|error| {
                failure!("{}:{}: {}", file(context).display(), error.line_in(&text), error.problem)
            })?;
        let jobs = |all: Option<&Value>| all.and_then(Value::as_map).cloned().unwrap_or_default();
        let mut others = jobs(context.setting(PILLAR_SCHEDULE)?.as_ref());
        others.extend(jobs(context.setting("schedule")?.as_ref()));
        Ok(Schedule { saved: jobs(whole.get("schedule")), others })
    }

    fn all(&self) -> Map {
        self.others.clone().into_iter().chain(self.saved.clone()).collect()
    }

    /// Plans to save a job, or without one to remove it. `change` is what is reported under its name.
    fn plan<'a>(
        mut self,
        context: &'a Context,
        name: &str,
        job: Option<Value>,
        change: Value,
    ) -> Result<Plan<'a>> {
        match job {
            Some(job) => self.saved.insert(name, job),
            None => self.saved.remove(name),
        };
        let style = Style { flow: Some(false), ..Style::default() };
        let text = hostctl_yaml::dump(&map! { "schedule" => self.saved }.into(), &style)
            .map_err(Failure::new)?;
        let write = Write { makedirs: true, ..Write::text(file(context), text) };
        Plan::change("The schedule", "saved", map! { name => change }, move |_| write.now(context))
    }
}

arguments! {
    /// The state `schedule.present`.
    pub struct Present { name: String, function: String, job_args: Option<Value>, job_kwargs: Option<Value> }
    ignoring "offline persist"
}

impl Present {
    /// The job as it is saved.
    fn job(&self, context: &Context) -> Result<Map> {
        let mut job = map! {
            "function" => &self.function, "name" => &self.name, "enabled" => true, "jid_include" => true, "maxrunning" => 1,
        };
        job.extend(
            KEPT.split_whitespace().filter_map(|key| Some((key, context.given(key)?.clone()))),
        );
        if self.job_args.as_ref().is_some_and(|given| given.as_list().is_none())
            || self.job_kwargs.as_ref().is_some_and(|given| given.as_map().is_none())
        {
            fail!("'job_args' must be a list, and 'job_kwargs' a map");
        }
        job.extend(self.job_args.clone().map(|given| ("args", given)));
        job.extend(self.job_kwargs.clone().map(|given| ("kwargs", given)));
        Timing::read(&job).map(|_| job)
    }
}

impl State for Present {
    fn validate(&self, context: &Context) -> Result {
        self.job(context).map(drop)
    }

    fn takes(&self, argument: &str) -> bool {
        KEPT.split_whitespace().any(|kept| kept == argument)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (schedule, job) = (Schedule::read(context)?, self.job(context)?);
        let is_same = |old: &Value| {
            // Salt's minion saves its own notes with a job.
            let own = |(key, _): &(&Value, &Value)| {
                !key.to_string().starts_with('_') && key.as_str() != Some("run")
            };
            let old = Vec::from_iter(old.as_map().into_iter().flat_map(Map::iter).filter(own));
            let old = Vec::from_iter(old.into_iter().filter(|(_, value)| !value.is_null()));
            let wanted = job.values().filter(|value| !value.is_null()).count();
            old.len() == wanted && old.iter().all(|(key, value)| job.get_key(key) == Some(value))
        };
        let change = match schedule.saved.get(&self.name) {
            Some(old) if is_same(old) => return Plan::unchanged("The job is as wanted"),
            Some(old) => old_and_new(old.clone(), job.clone()).into(),
            None => "added".into(),
        };
        schedule.plan(context, &self.name, Some(job.into()), change)
    }
}

arguments! {
    /// The state `schedule.absent`.
    pub struct Absent { name: String } ignoring "offline persist"
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let schedule = Schedule::read(context)?;
        match (schedule.saved.contains(&self.name), schedule.others.contains(&self.name)) {
            (true, _) => schedule.plan(context, &self.name, None, "removed".into()),
            (false, true) => fail!("the job is in the config or in pillar, so remove it there"),
            (false, false) => Plan::unchanged("There is no such job"),
        }
    }
}

/// The state `schedule.enabled`, or without `ON` the state `schedule.disabled`.
pub struct Switched<const ON: bool>(Absent);

same_arguments!([const ON: bool] Switched<ON>, Absent);

impl<const ON: bool> State for Switched<ON> {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (schedule, name) = (Schedule::read(context)?, &self.0.name);
        match schedule.all().remove(name) {
            Some(Value::Map(mut job)) if job.get("enabled").is_none_or(Value::is_truthy) != ON => {
                job.insert("enabled", ON);
                schedule.plan(
                    context,
                    name,
                    Some(job.into()),
                    if ON { "enabled" } else { "disabled" }.into(),
                )
            }
            Some(_) => Plan::unchanged("The job is as wanted"),
            None => Plan::unchanged("There is no such job"),
        }
    }
}

fn report(result: bool, comment: &str, changes: Map) -> Result<Returned> {
    Ok(map! { "result" => result, "comment" => comment, "changes" => changes }.into())
}

fn change<S: State>(context: &Context, arguments: Bound) -> Result<Returned> {
    let mut given = arguments.extra.clone();
    given.insert("name", arguments["name"].clone());
    match given.remove("test").is_some_and(|test| test.is_truthy()) {
        true => report(true, "The schedule would be saved", preview_now::<S>(context, given)?),
        false => report(true, "The schedule is saved", apply_now::<S>(context, given)?),
    }
}

/// Adds a job, or with `exists` changes one.
fn put(context: &Context, mut arguments: Bound, exists: bool) -> Result<Returned> {
    let old = Schedule::read(context)?.all().remove(&arguments.get::<String>("name")?);
    if old.is_some() != exists {
        return report(
            false,
            if exists { "There is no such job" } else { "The job exists already" },
            Map::new(),
        );
    }
    if let Some(function) = old.as_ref().and_then(|old| old.get("function")) {
        arguments.extra.or_insert("function", function.clone());
    }
    change::<Present>(context, arguments)
}

fn switch_all(context: &Context, is_on: bool) -> Result<Returned> {
    let (word, schedule) = (if is_on { "enabled" } else { "disabled" }, Schedule::read(context)?);
    let outcome = schedule.plan(context, "enabled", Some(is_on.into()), Value::Null)?.apply();
    report(!outcome.has_failed(), &outcome.comment, map! { "schedule" => word })
}

fn list(context: &Context, arguments: Bound) -> Result<Returned> {
    let schedule = Schedule::read(context)?;
    let mut all = schedule.all();
    all.retain(|name, job| {
        let Value::Map(job) = job else { return true };
        job.insert("saved", schedule.saved.get_key(name).is_some());
        (job.or_insert("enabled", true).is_truthy() || arguments.flag("show_disabled"))
            && (!name.to_string().starts_with("__") || arguments.flag("show_all"))
    });
    if !arguments.flag("return_yaml") && !all.is_empty() {
        return Ok(all.into());
    }
    let (whole, style) =
        (map! { "schedule" => all }.into(), Style { flow: Some(false), ..Style::default() });
    Ok(if arguments.flag("return_yaml") {
        hostctl_yaml::dump(&hostctl_lowstate::sorted(&whole), &style).map_err(Failure::new)?.into()
    } else {
        whole.into()
    })
}
