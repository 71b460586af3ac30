//! The states that compile for another machine. The executor checks their arguments and orders
//! them, and the conductor does their work.

use hostctl_lowstate::{Result, fail, function_of};
use hostctl_value::Map;

use crate::arguments::Arguments;
pub use crate::salt::docker::{ImageAbsent, ImagePresent};
pub use crate::salt::saltmod::{Batch, Rollout, RunFunction, RunRunner, RunStates, WaitForEvent};

/// The arguments of a state that declares [`Ask::RemoteStep`](crate::Ask::RemoteStep).
pub enum RemoteStep {
    States(RunStates),
    Function(RunFunction),
    Runner(RunRunner),
    WaitForEvent(WaitForEvent),
    ImagePresent(ImagePresent),
    ImageAbsent(ImageAbsent),
}

impl RemoteStep {
    pub fn of(chunk: &Map) -> Result<RemoteStep> {
        match &*function_of(chunk) {
            "salt.state" => Arguments::read(chunk).map(RemoteStep::States),
            "salt.function" => Arguments::read(chunk).map(RemoteStep::Function),
            "salt.runner" => Arguments::read(chunk).map(RemoteStep::Runner),
            "salt.wait_for_event" => Arguments::read(chunk).map(RemoteStep::WaitForEvent),
            "docker_image.present" => Arguments::read(chunk).map(RemoteStep::ImagePresent),
            "docker_image.absent" => Arguments::read(chunk).map(RemoteStep::ImageAbsent),
            other => fail!("{other} runs on the machine itself"),
        }
    }
}
