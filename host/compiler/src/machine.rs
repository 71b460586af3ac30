//! The machine on which a compile's probes and commands run.

use std::sync::Arc;

use hostctl_lowstate::operation::{Operation, OperationError};
use hostctl_lowstate::{Call, CommandLimits, Failure, Returned, Tree};
use hostctl_value::Value;

/// Where probes and commands run.
#[derive(Clone)]
pub enum Machine {
    Here,
    Elsewhere(Arc<dyn RemoteMachine>),
    /// No machine: the config's fixtures answer in its place.
    Absent,
}

/// A target, as a compile reaches it. `limits` are those of a render.
pub trait RemoteMachine: Send + Sync {
    /// Calls a function, which may ask the tree for grains meanwhile.
    fn call(
        &self,
        call: Call,
        tree: &dyn Tree,
        limits: Option<CommandLimits>,
    ) -> Result<Returned, Failure>;

    /// The inner error is the operation's own.
    fn perform(
        &self,
        operation: Operation,
        limits: Option<CommandLimits>,
    ) -> Result<Result<Value, OperationError>, Failure>;
}
