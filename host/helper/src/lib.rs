//! What hostctl and its helper say to each other, over the helper's standard input and output.
//!
//! hostctl gives one [`Order`] at a time, and the helper ends it with [`Message::Done`]. Meanwhile
//! the helper may ask, and before hostctl answers it may give a further order, such as a probe for
//! the template that was asked for.

mod frame;
mod wire;

use std::time::Duration;

pub use frame::{Bounds, FrameError, encode, read_body, read_length};
use hostctl_executor::{Call, Fault, Lowstate, Request, Settings};
use hostctl_value::{Map, Value};
pub use wire::Wire;

/// The helper's first line. It changes with the protocol.
pub const GREETING: &str = concat!("hostctl-helper ", env!("CARGO_PKG_VERSION"), " protocol 1");

#[derive(Debug)]
pub enum Order {
    /// Those that are quick to find and the stored ones, or else the slow ones.
    Grains {
        id: Option<String>,
        opts: Map,
        slow: bool,
    },
    /// A template's probe or command.
    Probe {
        call: Call,
        time: Duration,
        size: usize,
    },
    /// Gives [`Applied`].
    Apply {
        lowstate: Lowstate,
        settings: Settings,
    },
    /// Gives the function's value and status.
    Call {
        call: Call,
        settings: Settings,
    },
    Answer {
        answer: Result<Value, String>,
    },
    /// It may come at any time.
    Interrupt {},
}

#[derive(Debug)]
pub enum Message {
    Ask {
        chunk: Option<usize>,
        request: Request,
    },
    /// The index of a step.
    Starting {
        step: usize,
    },
    Warn {
        fault: Fault,
    },
    Done {
        result: Result<Value, String>,
    },
}

pub enum Applied {
    Ran { states: Map, not_started: usize },
    Refused { faults: Vec<Fault> },
}
