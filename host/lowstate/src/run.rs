//! What a run is given beside its lowstate, and what it reports.

use std::path::PathBuf;
use std::time::Duration;

use hostctl_value::Map;
use minicbor::{Decode, Encode};

use crate::failure::FailureKind;

/// The settings of one run, or of one call of a function.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Settings {
    /// Whether the run only previews its changes.
    #[n(0)]
    pub test: bool,
    /// Wait for another run to end, where the default is to fail.
    #[n(1)]
    pub queue: bool,
    /// Let states reach other machines, and take no lock.
    #[n(2)]
    pub is_orchestration: bool,
    /// Take no lock, because this run was started by one that holds it.
    #[n(3)]
    pub is_nested: bool,
    /// The bounds on each program, for a function that a template called.
    #[n(4)]
    pub command_limits: Option<CommandLimits>,
    /// The minion's `opts`.
    #[n(5)]
    pub opts: Map,
}

impl Settings {
    /// The path that a setting names.
    pub fn path(&self, key: &str, default: &str) -> PathBuf {
        self.opts.text(key).unwrap_or(default).into()
    }
}

/// The limits on one program: `limits.command_seconds`, and `limits.output_mb` in bytes.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct CommandLimits {
    #[n(0)]
    pub time: Duration,
    #[n(1)]
    pub size: usize,
}

/// An error or a warning about one chunk, found before the run starts.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Fault {
    #[n(0)]
    pub chunk: usize,
    /// The message, which continues "the state 'ID' ".
    #[n(1)]
    pub what: String,
    #[n(2)]
    pub help: Option<String>,
    #[n(3)]
    pub kind: FaultKind,
}

/// Which part of a chunk a [`Fault`] is about.
#[derive(Clone, Debug, Encode, Decode)]
pub enum FaultKind {
    #[n(0)]
    UnknownFunction,
    #[n(1)]
    UnknownArgument(#[n(0)] String),
    /// The arguments are known, and their values are refused for this reason.
    #[n(2)]
    WrongArguments(#[n(0)] FailureKind),
    #[n(3)]
    Other,
}

/// Receives news of a run while it goes on.
pub trait Progress: Sync {
    /// Reports a fault that does not stop the run.
    fn warn(&self, fault: Fault);

    /// The step with the index `done` is about to start.
    fn starting(&self, done: usize, total: usize, chunk: &Map);

    /// Whether the run is to end before its next state.
    fn is_interrupted(&self) -> bool;
}

/// How a run ended.
#[derive(Debug, Encode, Decode)]
pub enum RunResult {
    #[n(0)]
    Ran {
        /// Each state's result, in Salt's shape and in run order.
        #[n(0)]
        states: Map,
        /// How many states an interrupt or `failhard` kept from starting.
        #[n(1)]
        not_started: usize,
    },
    /// No state was run, because of these faults.
    #[n(1)]
    Refused(#[n(0)] Vec<Fault>),
}
