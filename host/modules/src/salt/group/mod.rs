//! The `group` module: its functions, `group.present` and `group.absent`.

use std::collections::BTreeSet;

use hostctl_lowstate::{Result, Returned, fail};
use hostctl_system::accounts::AccountEntry;
use hostctl_value::{Map, Value, map};

use crate::arguments::{Commas, Filled, Word, arguments};
use crate::context::Context;
use crate::function::{command, probe};

use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, apply_now, state};

pub const MODULE: Module = Module {
    functions: &[
        command(
            "group.add",
            "name, gid=None, system=False, *, non_unique=False",
            |context, arguments| change::<Present>(context, arguments.renamed(&[]), false),
        ),
        command("group.adduser", "name, username", |context, arguments| {
            change::<Present>(context, arguments.renamed(&[("username", "addusers")]), true)
        }),
        command("group.chgid", "name, gid, *, non_unique=False", |context, arguments| {
            change::<Present>(context, arguments.renamed(&[]), true)
        }),
        command("group.delete", "name", |context, arguments| {
            change::<Absent>(context, arguments.named, true)
        }),
        command("group.deluser", "name, username", |context, arguments| {
            change::<Present>(context, arguments.renamed(&[("username", "delusers")]), true)
        }),
        probe("group.getent", "refresh=False", |context, _| {
            Ok(Value::from_iter(context.accounts().entries("group", &[])?.iter().map(describe))
                .into())
        }),
        command("group.members", "name, members_list", |context, arguments| {
            let members = arguments.get::<Commas<String>>("members_list")?.0;
            let members: Value =
                members.iter().map(|name| &**name).filter(|name| !name.is_empty()).collect();
            change::<Present>(
                context,
                map! { "name" => arguments["name"].clone(), "members" => members },
                true,
            )
        }),
        probe("group.info", "name", info),
    ],
    states: &[state::<Absent>("group.absent"), state::<Present>("group.present")],
    ..Module::EMPTY
};

arguments! {
    /// The state `group.present`.
    pub struct Present {
        name: Word,
        gid: Option<u32>,
        system: bool,
        non_unique: bool,
        members: Option<Vec<Word>>,
        addusers: Vec<Filled<Word>>,
        delusers: Vec<Filled<Word>>,
    }
}

impl Present {
    /// gpasswd refuses a whole list that names a user who no longer exists, so unless the state gives
    /// the list, members come and go one at a time.
    fn set_members(&self, context: &Context, current: &[String], wanted: &[String]) -> Result {
        let gpasswd =
            |flag, value: &str| context.program("gpasswd").args([flag, value, &self.name]).finish();
        if self.members.is_some() {
            return gpasswd("--members", &wanted.join(","));
        }
        wanted
            .iter()
            .filter(|name| !current.contains(name))
            .try_for_each(|name| gpasswd("--add", name))?;
        current
            .iter()
            .filter(|name| !wanted.contains(name))
            .try_for_each(|name| gpasswd("--delete", name))
    }

    fn wanted_members(&self, current: &[String]) -> Vec<String> {
        let names = |words: &[Word]| words.iter().map(Word::to_string).collect::<Vec<_>>();
        let [added, removed] = [&self.addusers, &self.delusers]
            .map(|users| Vec::from_iter(users.iter().map(|user| user.to_string())));
        let kept = self.members.as_deref().map_or(current.into(), names);
        let all: indexmap::IndexSet<_> =
            kept.into_iter().chain(added).filter(|name| !removed.contains(name)).collect();
        all.into_iter().collect()
    }
}

impl State for Present {
    fn validate(&self, _: &Context) -> Result {
        if self.members.is_some() && !(self.addusers.is_empty() && self.delusers.is_empty()) {
            fail!("'members' does not go with 'addusers' or 'delusers'");
        }
        if self.addusers.iter().any(|name| self.delusers.contains(name)) {
            fail!("a user is in both 'addusers' and 'delusers'");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (name, old) = (&*self.name, context.accounts().group(&self.name)?);
        let current = old.as_ref().map_or(&[][..], |old| &old.members);
        let members = Some(self.wanted_members(current))
            .filter(|wanted| BTreeSet::from_iter(wanted) != BTreeSet::from_iter(current));
        let gid = self.gid.filter(|gid| old.as_ref().is_none_or(|old| old.gid != *gid));
        let mut changes = Map::from_iter(old.is_none().then_some(("name", name)));
        changes.extend(gid.map(|gid| ("gid", gid)));
        changes.extend(members.clone().map(|members| ("members", Value::from(members))));
        if changes.is_empty() {
            return Plan::unchanged(format_args!("Group {name} is up to date"));
        }
        Plan::change(
            format_args!("Group {name}"),
            if old.is_some() { "updated" } else { "created" },
            changes,
            move |outcome| {
                let with_gid = |program| {
                    context
                        .program(program)
                        .option("-g", gid)
                        .flag("-o", self.non_unique && gid.is_some())
                };
                match &old {
                    None => with_gid("groupadd").flag("-r", self.system).arg(name).finish()?,
                    Some(_) if gid.is_some() => with_gid("groupmod").arg(name).finish()?,
                    Some(_) => {}
                }
                let has_changed = old.is_none() || gid.is_some();
                let current = old.map(|old| old.members).unwrap_or_default();
                match members.map(|members| self.set_members(context, &current, &members)) {
                    Some(Err(failure)) if has_changed => {
                        outcome.changes.remove("members");
                        outcome.mark_failed(failure);
                        Ok(())
                    }
                    done => done.unwrap_or(Ok(())),
                }
            },
        )
        .map(|plan| {
            plan.also_reporting(move |changes| {
                if !changes.contains("name") {
                    return map! { "Final" => "All changes were made" };
                }
                let made = context.accounts().named("group", name).ok().flatten();
                made.as_ref().map(describe).unwrap_or_default()
            })
        })
    }
}

arguments! {
    /// The state `group.absent`.
    pub struct Absent { name: Word }
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let name = &*self.name;
        if context.accounts().group(name)?.is_none() {
            return Plan::unchanged(format_args!("Group {name} is absent"));
        }
        Plan::change(
            format_args!("Group {name}"),
            "removed",
            map! { name => "removed" },
            move |_| context.program("groupdel").arg(name).finish(),
        )
    }
}

fn describe(group: &AccountEntry) -> Map {
    let members: Value = group.members().collect();
    map! { "name" => group.field(0), "passwd" => group.field(1), "gid" => group.number(2), "members" => members }
}

fn info(context: &Context, arguments: Bound) -> Result<Returned> {
    let group = context.accounts().named("group", arguments.text("name")?)?;
    Ok(group.as_ref().map(describe).unwrap_or_default().into())
}

/// Carries out the state `S`, if whether the group exists is as `expected`. Says whether it was.
fn change<S: State>(context: &Context, arguments: Map, expected: bool) -> Result<Returned> {
    let name = arguments.text("name").unwrap_or_default();
    let is_due = context.accounts().named("group", name)?.is_some() == expected;
    is_due.then(|| apply_now::<S>(context, arguments)).transpose().map(|_| is_due.into())
}
