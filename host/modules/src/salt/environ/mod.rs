//! The `environ` module.

use hostctl_lowstate::{Result, Returned};

use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module =
    Module { functions: &[command("environ.get", "key, default=''", get)], ..Module::EMPTY };

fn get(context: &Context, arguments: Bound) -> Result<Returned> {
    let found = context.processes().variable(arguments.text("key")?);
    Ok(found.map_or_else(|| arguments["default"].clone().into(), Returned::from))
}
