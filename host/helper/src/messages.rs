//! The messages between hostctl and its helper.

use hostctl_lowstate::operation::{Operation, OperationError};
use hostctl_lowstate::{Call, Failure, Fault, Lowstate, Request, Returned, RunResult, Settings};
use hostctl_value::{Map, Value};
use minicbor::{Decode, Encode};

/// The helper's first line. It changes with the protocol.
pub const GREETING: &str = concat!("hostctl-helper ", env!("CARGO_PKG_VERSION"), " protocol 3");

/// What hostctl sends.
#[derive(Debug, Encode, Decode)]
pub enum ToHelper {
    /// Detect the grains that are quick to find and the stored ones, or else the slow ones.
    #[n(0)]
    Grains {
        #[n(0)]
        id: Option<String>,
        #[n(1)]
        opts: Map,
        #[n(2)]
        slow: bool,
    },
    #[n(1)]
    Apply {
        #[n(0)]
        lowstate: Lowstate,
        #[n(1)]
        settings: Settings,
    },
    /// Call a function that runs on the target, for the operator or for a template.
    #[n(2)]
    Call {
        #[n(0)]
        call: Call,
        #[n(1)]
        settings: Settings,
    },
    /// The answer to a [`FromHelper::Ask`].
    #[n(3)]
    Answer(#[n(0)] Result<Value, Failure>),
    /// Start no further state. This may come at any time.
    #[n(4)]
    Interrupt,
    /// Wait for the machine's lock, and hold it for the run that is about to be compiled.
    #[n(5)]
    Lock(#[n(0)] Settings),
    /// Do what a plugin asks of the machine.
    #[n(6)]
    Perform(#[n(0)] Operation, #[n(1)] Settings),
}

/// What the helper sends. None of it is trusted.
#[derive(Debug, Encode, Decode)]
pub enum FromHelper {
    #[n(0)]
    Ask {
        #[n(0)]
        chunk: Option<usize>,
        #[n(1)]
        request: Request,
    },
    /// The step with this index is about to start.
    #[n(1)]
    Starting(#[n(0)] usize),
    #[n(2)]
    Warn(#[n(0)] Fault),
    #[n(3)]
    Done(#[n(0)] Result<Completed, Failure>),
}

/// The result of one of hostctl's requests.
#[derive(Debug, Encode, Decode)]
pub enum Completed {
    #[n(0)]
    Grains {
        #[n(0)]
        detected: Map,
        /// Those of the grains file.
        #[n(1)]
        stored: Map,
    },
    #[n(1)]
    Run(#[n(0)] RunResult),
    #[n(2)]
    Call(#[n(0)] Returned),
    #[n(3)]
    Locked,
    #[n(4)]
    Performed(#[n(0)] Result<Value, OperationError>),
}
