//! The `salt` variable. Pure functions run here, so that they can change their arguments as Salt's
//! do. Any other name goes to the host, which runs it, refuses it or says that it is not supported.

mod config;
mod files;
pub mod for_host;
mod merge;
mod minion;

mod ini;
mod serializers;
pub mod targeting;
mod utilities;

use std::rc::Rc;

use hostctl_sdk::{Map, Table, Value};

use crate::builtin::{Args, Family, Registry};
use crate::error::Result;
use crate::eval::Vm;
use crate::filters;
use crate::object::{Custom, Obj};

pub const ALL: &[Registry] = &[
    minion::FUNCTIONS,
    config::FUNCTIONS,
    merge::FUNCTIONS,
    utilities::FUNCTIONS,
    files::FUNCTIONS,
    serializers::FUNCTIONS,
    targeting::FUNCTIONS,
    filters::digest::FUNCTIONS,
    filters::network::FUNCTIONS,
    filters::random::FUNCTIONS,
];

pub struct Functions;

impl Custom for Functions {
    fn type_name(&self) -> &'static str {
        "table of functions"
    }

    fn attribute(self: Rc<Self>, _vm: &Vm, name: &str) -> Result<Option<Obj>> {
        if name != "get" {
            return Ok(Some(Obj::custom(Member(name.into()))));
        }
        Ok(Some(Obj::function(|vm, args| {
            let [name, default] = args.bind(["key", "default?"])?;
            Ok(if has_function(vm, name.str()?)? {
                Obj::custom(Member(name.str()?.into()))
            } else {
                default.or(Obj::None)
            })
        })))
    }
}

/// A module, as in `salt.pillar`, or a function, as in `salt['pillar.get']`. It need not exist.
pub struct Member(pub String);

impl Custom for Member {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn attribute(self: Rc<Self>, _vm: &Vm, name: &str) -> Result<Option<Obj>> {
        Ok((!self.0.contains('.')).then(|| Obj::custom(Member(format!("{}.{name}", self.0)))))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, vm: &Vm, args: Args) -> Result<Obj> {
        match Family::SaltFunction.find(&self.0) {
            Some(function) if !is_overridden(vm, &self.0)? => function.call(vm, args),
            _ => call_host(vm, &self.0, args),
        }
    }
}

/// Whether the root's `_modules` define this function. Most roots have no module of its name, which
/// is known without asking again.
fn is_overridden(vm: &Vm, function: &str) -> Result<bool> {
    let modules = match vm.tree_modules.get() {
        Some(known) => known,
        None => {
            let found = vm.host.tree_modules()?;
            vm.tree_modules.get_or_init(|| found)
        }
    };
    let is_shadowed = modules.iter().any(|module| Some(&**module) == function.split('.').next());
    Ok(is_shadowed && vm.host.tree_defines(function)?)
}

pub fn has_function(vm: &Vm, name: &str) -> Result<bool> {
    let is_ours = Family::SaltFunction
        .names()
        .any(|known| known == name || known.split('.').next() == Some(name));
    Ok(is_ours || vm.host.has_function(name)?)
}

pub fn call_host(vm: &Vm, name: &str, args: Args) -> Result<Obj> {
    let result = vm.host.call(name, positional(&args)?, keywords(&args)?)?;
    vm.grains.forget_absent();
    // Of this module's functions, those that the host runs are those that change grains.
    if name.starts_with("grains.") {
        vm.grains.fetch_again(Table::Grains, vm.host);
    }
    Ok(result.into())
}

fn positional(args: &Args) -> Result<Vec<Value>> {
    args.positional.iter().map(Obj::to_value).collect()
}

fn keywords(args: &Args) -> Result<Map> {
    args.keywords.iter().map(|(name, value)| Ok((&**name, value.to_value()?))).collect()
}
