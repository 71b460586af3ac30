//! The `mount` module, with the states `mount.unmounted` and `mount.swap`.

mod active;
mod fstab;
mod functions;
mod history;
mod mounted;

use std::path::{Path, PathBuf};

use fstab::{Entry, Field, Table};
use hostctl_lowstate::Result;
use hostctl_value::{Map, Value};

use crate::arguments::{Filled, Line, arguments};
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::plan::Plan;
use crate::state::{Reaction, State, state};

pub const MODULE: Module = Module {
    functions: &[
        probe("mount.active", "extended=False", functions::active).refusing("extended"),
        // An option in the table may be a password.
        command("mount.fstab", "config='/etc/fstab'", functions::fstab),
        probe("mount.is_mounted", "name", functions::is_mounted),
        command(
            "mount.mount",
            "name, device=False, mkmnt=False, fstype='', opts='defaults', user=None",
            |context, arguments| functions::mount(context, arguments, false),
        ),
        command(
            "mount.remount",
            "name, device, mkmnt=False, fstype='', opts='defaults', user=None",
            |context, arguments| functions::mount(context, arguments, true),
        ),
        command("mount.rm_fstab", "name, device, config='/etc/fstab'", functions::rm_fstab),
        command(
            "mount.set_fstab",
            "name, device, fstype, opts='defaults', dump=0, pass_num=0, config='/etc/fstab', \
             test=False, match_on='auto', not_change=False",
            functions::set_fstab,
        ),
        command("mount.swapoff", "name", functions::swapoff),
        command("mount.swapon", "name, priority=None", functions::swapon),
        probe("mount.swaps", "", |context, _| Ok(active::swaps(context)?.into())),
        command("mount.umount", "name, device=None, user=None, *, lazy=False", functions::umount),
    ],
    states: &[
        state::<fstab::Absent>("mount.fstab_absent"),
        state::<fstab::Present>("mount.fstab_present"),
        state::<mounted::Mounted>("mount.mounted"),
        state::<Swap>("mount.swap"),
        state::<Unmounted>("mount.unmounted"),
    ],
    ..Module::EMPTY
};

fn ignore_watch<'a, S>(_: &'a S, _: &'a Context) -> Result<Plan<'a>> {
    Plan::unchanged("Only mount.mounted reacts to a watch")
}

arguments! {
    /// The state `mount.unmounted`.
    pub struct Unmounted {
        name: PathBuf,
        device: Option<Filled<Line>>,
        persist: bool,
        user: Option<Filled>,
    }
    with { table: Table }
}

impl State for Unmounted {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (device, is_mounted) =
            (self.device.as_deref(), active::at(context, &self.name)?.is_some());
        let edit =
            if self.persist { self.table.without(context, &self.name, device)? } else { None };
        let mut changes = Map::from_iter(is_mounted.then_some(("umount", true)));
        changes.extend(edit.is_some().then_some(("persist", "purged")));
        if changes.is_empty() {
            return Plan::unchanged(format_args!("Nothing is mounted at {}", self.name.display()));
        }
        let plan = Plan::change(self.name.display(), "unmounted", changes, move |_| {
            if is_mounted {
                let what = device.map_or(&*self.name, Path::new);
                active::unmount(context, what, self.user.as_deref(), false)?;
            }
            Ok(())
        })?;
        Ok(plan.then(move |_| {
            edit.map_or(Ok(()), |edit| self.table.store(context, edit))?;
            history::forget(context, &self.name)
        }))
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(ignore_watch);
}

arguments! {
    /// The state `mount.swap`.
    pub struct Swap { name: Line, persist: bool = true }
    with { table: Table }
}

impl State for Swap {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let find = || {
            let area = active::real(context, &*self.name);
            Result::Ok(active::swaps(context)?.remove(&active::escaped(&area.to_string_lossy())))
        };
        let entry = Entry::new(&self.name, "none".as_ref(), "swap", &["defaults".into()], [0, 0]);
        let edit =
            if self.persist { self.table.with(context, &entry, &[Field::Device])? } else { None };
        let is_off = find()?.is_none();
        if !is_off && edit.is_none() {
            return Plan::unchanged(format_args!("{} is in use as swap", self.name));
        }
        let changes =
            edit.iter().map(|edit| ("persist", if edit.is_new { "new" } else { "update" }));
        let plan = Plan::change(&self.name, "set up as swap", changes.collect(), move |outcome| {
            if is_off {
                context.program("swapon").args(["--", &self.name]).finish()?;
                outcome
                    .changes
                    .extend(find()?.iter().filter_map(Value::as_map).flat_map(Map::clone));
            }
            Ok(())
        })?;
        Ok(plan.then(|_| edit.map_or(Ok(()), |edit| self.table.store(context, edit))))
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(ignore_watch);
}
