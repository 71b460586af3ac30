//! The `grains` module.

mod functions;
mod lists;
pub mod store;

use hostctl_lowstate::{Result, fail};
use hostctl_value::{Value, map};
use store::Key;

use crate::arguments::arguments;
use crate::ask::Ask;
use crate::context::Context;
use crate::function::{command, in_guest};
use crate::module::Module;
use crate::plan::{Plan, also_report};
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        in_guest("grains.equals", "key, value").without_pillar(),
        in_guest("grains.fetch", "key, default='', delimiter=':', ordered=True").without_pillar(),
        in_guest("grains.get", "key, default='', delimiter=':', ordered=True").without_pillar(),
        in_guest(
            "grains.filter_by",
            "lookup_dict, grain='os_family', merge=None, default='default', base=None",
        )
        .without_pillar(),
        in_guest("grains.has_value", "key").without_pillar(),
        in_guest("grains.item", "*args, default='', delimiter=':'").without_pillar(),
        in_guest("grains.items", "").without_pillar(),
        in_guest("grains.ls", "").without_pillar(),
        command("grains.append", "key, val, convert=False, delimiter=':'", functions::append)
            .asking(&[Ask::SetGrains]),
        command("grains.delkey", "key, force=False", functions::delete).asking(&[Ask::SetGrains]),
        command("grains.delval", "key, destructive=False, force=False", functions::delete)
            .asking(&[Ask::SetGrains]),
        command("grains.remove", "key, val, delimiter=':'", functions::remove)
            .asking(&[Ask::SetGrains]),
        command(
            "grains.set",
            "key, val='', force=False, destructive=False, delimiter=':'",
            functions::set,
        )
        .asking(&[Ask::SetGrains]),
        command(
            "grains.setval",
            "key, val, destructive=False, refresh_pillar=True",
            functions::setval,
        )
        .asking(&[Ask::SetGrains]),
        command(
            "grains.setvals",
            "grains, destructive=False, refresh_pillar=True",
            functions::setvals,
        )
        .asking(&[Ask::SetGrains]),
    ],
    states: &[
        state::<Absent>("grains.absent").asking(&[Ask::SetGrains]),
        state::<lists::Append>("grains.append").asking(&[Ask::SetGrains]),
        state::<Exists>("grains.exists"),
        state::<lists::ListAbsent>("grains.list_absent").asking(&[Ask::SetGrains]),
        state::<lists::ListPresent>("grains.list_present").asking(&[Ask::SetGrains]),
        state::<Present>("grains.present").asking(&[Ask::SetGrains]),
    ],
    ..Module::EMPTY
};

arguments! {
    /// The arguments that `grains.present` and `grains.absent` share.
    pub struct Grain { force: bool } with { key: Key }
}

impl Grain {
    /// Plans that the grain is `wanted`. Unless it `must_exist`, a missing grain is left so.
    fn plan<'a>(
        &'a self,
        context: &'a Context,
        wanted: Option<Value>,
        must_exist: bool,
    ) -> Result<Plan<'a>> {
        let (path, old) = (self.key.path(), self.key.current(context)?);
        let name = path.join(":");
        if old == wanted || (old.is_none() && !must_exist) {
            return Plan::unchanged(format_args!("The grain {name} is as wanted"));
        }
        let new = wanted.as_ref().unwrap_or(&Value::Null);
        if functions::needs_force(context, &path, old.as_ref(), new)? && !self.force {
            fail!("setting the grain {name} would replace other data, which only 'force' does");
        }
        Plan::change(
            format_args!("The grain {name}"),
            "changed",
            map! { &name => wanted.clone() },
            move |outcome| {
                // Salt gives the whole of the top-level grain.
                also_report(outcome, functions::store_at(context, &path, wanted)?);
                Ok(())
            },
        )
    }
}

arguments! {
    /// The state `grains.present`.
    pub struct Present { value: Value = Value::Null } with { grain: Grain }
}

impl State for Present {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.grain.plan(context, Some(self.value.clone()), true)
    }
}

arguments! {
    /// The state `grains.absent`.
    pub struct Absent { destructive: bool } with { grain: Grain }
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let plan = self.grain.plan(context, (!self.destructive).then_some(Value::Null), false)?;
        let name = self.grain.key.path().join(":");
        Ok(plan.also_reporting(move |_| match self.destructive {
            true => map! { "deleted" => name },
            false => map! { "grain" => name, "value" => Value::Null },
        }))
    }
}

arguments! {
    /// The state `grains.exists`.
    pub struct Exists {} with { key: Key }
}

impl State for Exists {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        if self.key.current(context)?.is_none() {
            fail!("there is no grain {}", self.key.name);
        }
        Plan::unchanged(format_args!("The grain {} exists", self.key.name))
    }
}
