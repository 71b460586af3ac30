//! The `log` module. From `warning` up, a message is a warning of the render.

use hostctl_lowstate::Result;

use crate::function::{Answer, in_guest, on_controller};
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        in_guest("log.debug", "message"),
        in_guest("log.info", "message"),
        on_controller("log.critical", "message", |_, arguments| warn(arguments, "critical")),
        on_controller("log.error", "message", |_, arguments| warn(arguments, "error")),
        on_controller("log.exception", "message", |_, arguments| warn(arguments, "exception")),
        on_controller("log.warning", "message", |_, arguments| warn(arguments, "warning")),
    ],
    ..Module::EMPTY
};

fn warn(arguments: Bound, level: &str) -> Result<Answer> {
    Ok(Answer {
        warning: Some(format!("log.{level}: {}", arguments["message"])),
        ..Answer::pure(true)
    })
}
