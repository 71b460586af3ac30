//! The `kmod` module: the kernel's modules, and those that it loads at boot.

use std::collections::BTreeSet;
use std::path::Path;

use hostctl_lowstate::{Result, Returned, fail};
use hostctl_value::{Map, Value};

use super::file::edit::terminated;
use super::file::write::Write;
use crate::arguments::{Arguments, Word, arguments};
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        probe("kmod.is_loaded", "mod", |context, arguments| {
            Ok(loaded(context)?.contains(arguments.text("mod")?).into())
        }),
        command("kmod.load", "mod, persist=False", |context, arguments| {
            switch(context, arguments, true)
        }),
        probe("kmod.mod_list", "only_persist=False", |context, arguments| {
            let names =
                if arguments.flag("only_persist") { at_boot(context) } else { loaded(context) };
            Ok(Value::from_iter(names?).into())
        }),
        command("kmod.remove", "mod, persist=False, comment=True", |context, arguments| {
            switch(context, arguments, false)
        }),
    ],
    states: &[state::<Absent>("kmod.absent"), state::<Present>("kmod.present")],
    ..Module::EMPTY
};

type Names = BTreeSet<String>;

/// The file of modules to load at boot. Sharing Salt's keeps a module from being listed twice.
fn boot_file(context: &Context) -> &'static Path {
    let has_systemd = context.processes().has_program("systemctl");
    Path::new(if has_systemd { "/etc/modules-load.d/salt_managed.conf" } else { "/etc/modules" })
}

fn first_word(line: &str) -> Option<&str> {
    line.split_whitespace().next().filter(|word| !word.starts_with('#'))
}

fn loaded(context: &Context) -> Result<Names> {
    let listing = context.program("lsmod").output()?;
    Ok(listing.lines().skip(1).filter_map(first_word).map(String::from).collect())
}

fn at_boot(context: &Context) -> Result<Names> {
    let text = context.files().read_text(boot_file(context))?.unwrap_or_default();
    Ok(text.lines().filter_map(first_word).map(String::from).collect())
}

arguments! {
    /// The arguments that `kmod.present` and `kmod.absent` share.
    pub struct Modules { name: String, mods: Option<Vec<Word>>, persist: bool, comment: bool = true }
}

impl Modules {
    fn names(&self) -> Result<Vec<Word>> {
        let single = || {
            crate::arguments::take(&hostctl_value::map! { "name" => &self.name }, &["name"], None)
        };
        self.mods.clone().map_or_else(single, Ok)
    }

    /// Lists a module for boot, or takes it off the list.
    fn store(&self, context: &Context, name: &str, is_wanted: bool) -> Result {
        let old = context.files().read_text(boot_file(context))?.unwrap_or_default();
        let is_commented =
            |line: &str| line.strip_prefix('#').is_some_and(|rest| rest.trim() == name);
        let rewrite = |line: &str| match is_wanted {
            true if is_commented(line) => line[1..].into(),
            false if first_word(line) == Some(name) && self.comment => format!("#{line}"),
            false if first_word(line) == Some(name) => String::new(),
            _ => line.into(),
        };
        let mut new: String = old.split_inclusive('\n').map(rewrite).collect();
        if is_wanted && new == old {
            new = terminated(&old) + name + "\n";
        }
        Write { makedirs: true, ..Write::text(boot_file(context), new) }.now(context)
    }

    /// Loads or removes one module, and gives all that came or went with it.
    fn switch(&self, context: &Context, name: &str, is_wanted: bool) -> Result<Names> {
        let before = loaded(context)?;
        if is_wanted || before.contains(name) {
            context.program(if is_wanted { "modprobe" } else { "rmmod" }).arg(name).finish()?;
        }
        let mut changed = &before ^ &loaded(context)?;
        if self.persist && at_boot(context)?.contains(name) != is_wanted {
            self.store(context, name, is_wanted)?;
            changed.insert(name.into());
        }
        Ok(changed)
    }

    fn plan<'a>(&'a self, context: &'a Context, is_wanted: bool) -> Result<Plan<'a>> {
        let (now, stored, mut due) = (loaded(context)?, at_boot(context)?, self.names()?);
        due.retain(|name| {
            now.contains(&**name) != is_wanted
                || (self.persist && stored.contains(&**name) != is_wanted)
        });
        let done = if is_wanted { "loaded" } else { "removed" };
        if due.is_empty() {
            return Plan::unchanged(format_args!("The modules are {done}"));
        }
        let subject = Vec::from_iter(due.iter().map(|name| &**name)).join(", ");
        let predicted = due.iter().map(|name| (&**name, done)).collect();
        Plan::change(subject, done, predicted, move |outcome| {
            outcome.changes = Map::new();
            for name in due {
                let switched = self.switch(context, &name, is_wanted).and_then(|changed| {
                    outcome.changes.extend(changed.into_iter().map(|name| (name, done)));
                    if !outcome.changes.contains(&name) {
                        fail!("{name} is built into the kernel, or has another name in lsmod");
                    }
                    Ok(())
                });
                switched.unwrap_or_else(|failure| outcome.mark_failed(failure));
            }
            Ok(())
        })
    }
}

fn switch(context: &Context, arguments: Bound, is_wanted: bool) -> Result<Returned> {
    let name = arguments.get::<Word>("mod")?;
    let modules = Modules::read(&arguments.renamed(&[("mod", "name")]))?;
    Ok(Value::from_iter(modules.switch(context, &name, is_wanted)?).into())
}

arguments! {
    /// The state `kmod.present`.
    pub struct Present {} with { modules: Modules }
}

impl State for Present {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.modules.plan(context, true)
    }
}

arguments! {
    /// The state `kmod.absent`.
    pub struct Absent {} with { modules: Modules }
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.modules.plan(context, false)
    }
}
