//! The `system` module: the machine's power, clock and name.

use hostctl_lowstate::{Result, Returned};

use super::status::now;
use crate::arguments::{Filled, Word};
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module =
    Module {
        functions: &[
            probe("system.get_computer_name", "", |_, _| {
                Ok(hostctl_system::network::hostname().into())
            }),
            probe("system.get_system_date", "", |_, _| now("%a %m/%d/%Y")),
            probe("system.get_system_date_time", "", |_, _| now("%Y-%m-%d %H:%M:%S")),
            probe("system.get_system_time", "", |_, _| now("%I:%M:%S %p")),
            command("system.halt", "", |context, _| {
                Ok(context.program("halt").output()?.trim_end().into())
            }),
            command("system.poweroff", "", |context, _| {
                Ok(context.program("poweroff").output()?.trim_end().into())
            }),
            command("system.reboot", "at_time=None", |context, arguments| {
                shut_down(context, arguments, "-r")
            }),
            command("system.shutdown", "at_time=None", |context, arguments| {
                shut_down(context, arguments, "-h")
            }),
        ],
        ..Module::EMPTY
    };

/// `at_time` is a number of minutes, or a time of day.
fn shut_down(context: &Context, arguments: Bound, flag: &str) -> Result<Returned> {
    let time = arguments.get::<Option<Filled<Word>>>("at_time")?;
    Ok(context
        .program("shutdown")
        .args([flag, time.as_deref().unwrap_or("now")])
        .output()?
        .trim_end()
        .into())
}
