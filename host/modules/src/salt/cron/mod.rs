//! The `cron` states, which manage the jobs and variables of a user's crontab.

mod table;

use std::ops::RangeInclusive;

use hostctl_lowstate::Result;
use hostctl_value::map;
use table::{Job, Table};

use crate::arguments::{Filled, Line, Word, arguments};
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::Plan;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[command("cron.raw_cron", "user", |context, arguments| {
        Ok(table::crontab(context, &arguments.get::<Word>("user")?)?.arg("-l").run()?.stdout.into())
    })],

    states: &[
        state::<Absent>("cron.absent"),
        state::<EnvAbsent>("cron.env_absent"),
        state::<EnvPresent>("cron.env_present"),
        state::<Present>("cron.present"),
    ],
    ..Module::EMPTY
};

arguments! {
    /// The arguments that every `cron` state takes.
    pub struct Entry { name: Line, user: Word = Word("root".into()) }
}

impl Entry {
    fn plan<'a>(&'a self, context: &'a Context, edit: impl FnOnce(&mut Table)) -> Result<Plan<'a>> {
        let (old, subject) =
            (Table::read(context, &self.user)?, format!("The crontab of {}", self.user));
        let mut new = old.clone();
        edit(&mut new);
        if new == old {
            return Plan::unchanged(format_args!("{subject} is up to date"));
        }
        Plan::change(subject, "updated", map! { &*self.user => &*self.name }, |_| {
            new.write(context, &self.user)
        })
    }

    /// The identifier by which a job is known, which is its command unless one is given.
    fn identifier(&self, given: &Option<Line>) -> String {
        given
            .as_ref()
            .filter(|given| !["False", ""].contains(&&***given))
            .unwrap_or(&self.name)
            .to_string()
    }

    fn is_named(&self, job: &Job, identifier: &str) -> bool {
        job.identifier.as_ref().map_or(job.command == self.name.trim(), |id| id == identifier)
    }
}

arguments! {
    /// The state `cron.present`.
    pub struct Present {
        minute: Option<Word>,
        hour: Option<Word>,
        daymonth: Option<Word>,
        month: Option<Word>,
        dayweek: Option<Word>,
        special: Option<Word>,
        comment: Option<Filled<String>>,
        commented: bool,
        identifier: Option<Line>,
    }
    with { entry: Entry }
}

/// One field of a schedule. A value for `random` or a range such as `2:6` is drawn once, and then
/// stays.
fn field(wanted: &Option<Word>, whole: RangeInclusive<u32>, old: Option<&String>) -> String {
    let wanted = wanted.as_deref().unwrap_or("*").to_lowercase();
    let bounds =
        wanted.split_once(':').and_then(|(low, high)| Some(low.parse().ok()?..=high.parse().ok()?));
    let Some(range) =
        bounds.or((wanted == "random").then_some(whole)).filter(|range| !range.is_empty())
    else {
        return wanted;
    };
    old.and_then(|old| old.parse().ok())
        .filter(|old| range.contains(old))
        .unwrap_or_else(|| fastrand::u32(range))
        .to_string()
}

impl Present {
    fn schedule(&self, old: &[String]) -> Vec<String> {
        let fields = [
            (&self.minute, 0..=59),
            (&self.hour, 0..=23),
            (&self.daymonth, 1..=28),
            (&self.month, 1..=12),
            (&self.dayweek, 0..=6),
        ];
        match &self.special {
            Some(special) => vec![special.to_string()],
            None => fields
                .into_iter()
                .enumerate()
                .map(|(index, (wanted, whole))| field(wanted, whole, old.get(index)))
                .collect(),
        }
    }
}

impl State for Present {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.entry.plan(context, |table| {
            let identifier = self.entry.identifier(&self.identifier);
            let find = |is_special| {
                table.jobs.iter().position(|job| {
                    self.entry.is_named(job, &identifier) && (job.schedule.len() == 1) == is_special
                })
            };
            let position = find(self.special.is_some()).or(find(self.special.is_none()));
            let old = position.map(|index| &table.jobs[index]);
            let comment =
                self.comment.as_deref().or(old.map(|old| &*old.comment)).unwrap_or_default();
            let new = Job {
                schedule: self.schedule(old.map_or(&[], |old| &old.schedule)),
                command: self.entry.name.trim().into(),
                identifier: Some(identifier.clone()),
                comment: comment
                    .trim()
                    .lines()
                    .map(|line| line.trim_start_matches(['#', ' ']))
                    .collect::<Vec<_>>()
                    .join("\n"),
                is_disabled: self.commented,
            };
            // One job cannot have both a `special` and five fields.
            let is_twin = |job: &Job| {
                job.schedule.len() != new.schedule.len() && self.entry.is_named(job, &identifier)
            };
            if old != Some(&new) || table.jobs.iter().any(is_twin) {
                table.jobs.retain(|job| !self.entry.is_named(job, &identifier));
                table.jobs.push(new);
            }
        })
    }
}

arguments! {
    /// The state `cron.absent`.
    pub struct Absent { identifier: Option<Line>, special: Option<Word> } with { entry: Entry }
    ignoring "comment daymonth dayweek hour minute month"
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.entry.plan(context, |table| {
            // As in Salt, a job such as `@daily` is removed only by a state with that `special`.
            let special =
                |job: &Job| job.schedule.first().filter(|_| job.schedule.len() == 1).cloned();
            let identifier = self.entry.identifier(&self.identifier);
            let is_its = |job: &Job| {
                self.entry.is_named(job, &identifier)
                    && special(job).as_deref() == self.special.as_deref()
            };
            _ = table.jobs.iter().position(is_its).map(|index| table.jobs.remove(index));
        })
    }
}

arguments! {
    /// The state `cron.env_present`.
    pub struct EnvPresent { value: Option<Line> } with { entry: Entry }
}

impl State for EnvPresent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let value = self.value.as_deref().filter(|value| !value.is_empty()).unwrap_or("\"\"");
        let wanted = (self.entry.name.to_string(), value.to_owned());
        self.entry.plan(context, |table| {
            if !table.variables.contains(&wanted) {
                table.variables.retain(|(name, _)| *name != wanted.0);
                table.variables.push(wanted);
            }
        })
    }
}

arguments! {
    /// The state `cron.env_absent`.
    pub struct EnvAbsent {} with { entry: Entry }
}

impl State for EnvAbsent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.entry
            .plan(context, |table| table.variables.retain(|(name, _)| *name != *self.entry.name))
    }
}
