//! The `salt` variable. Pure functions run here, so that they can change their arguments as Salt's
//! do. Any other name goes to the host, which runs it, refuses it or says that it is not supported.

mod config;
mod files;
mod merge;
mod minion;
pub mod python;
mod serializers;
pub mod targeting;
mod utilities;

use std::rc::Rc;

use hostctl_sdk::{Map, Value};

use crate::builtin::{Args, Family, Registry};
use crate::error::{Error, Result};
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
        match python::call(vm, &self.0, &args)? {
            Some(result) => Ok(result),
            None => call_built_in(vm, &self.0, args),
        }
    }
}

fn call_built_in(vm: &Vm, name: &str, args: Args) -> Result<Obj> {
    match Family::SaltFunction.find(name) {
        Some(function) => function.call(vm, args),
        None => call_host(vm, name, args),
    }
}

pub fn has_function(vm: &Vm, name: &str) -> Result<bool> {
    Ok(python::defines(vm, name)? || is_built_in(vm, name)?)
}

fn is_built_in(vm: &Vm, name: &str) -> Result<bool> {
    let is_ours = Family::SaltFunction
        .names()
        .any(|known| known == name || known.split('.').next() == Some(name));
    Ok(is_ours || call_host(vm, "|has_function", Args::of([name.into()]))?.truth()?)
}

pub fn call_host(vm: &Vm, name: &str, args: Args) -> Result<Obj> {
    vm.host.call(name, positional(&args)?, keywords(&args)?).map(Obj::from).map_err(
        |mut refusal| {
            refusal.help = refusal
                .help
                .or_else(|| hostctl_data::suggestion(name, Family::SaltFunction.names()));
            Error::from(refusal)
        },
    )
}

fn positional(args: &Args) -> Result<Vec<Value>> {
    args.positional.iter().map(Obj::to_value).collect()
}

fn keywords(args: &Args) -> Result<Map> {
    args.keywords.iter().map(|(name, value)| Ok((&**name, value.to_value()?))).collect()
}
