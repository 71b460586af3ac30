//! The static program that hostctl runs on a target, and what the two say to each other over its
//! standard input and output.
//!
//! hostctl sends one request at a time, and the helper ends it with [`FromHelper::Done`]. Meanwhile
//! the helper may ask, and before hostctl answers it may send a further request, such as a probe
//! for the template that was asked for.

mod frame;
mod messages;
#[cfg(target_os = "linux")]
mod program;

pub use frame::{Bounds, FrameError, encode, read_body, read_length};
pub use messages::{Completed, FromHelper, GREETING, ToHelper};
#[cfg(target_os = "linux")]
pub use program::{build_id, main};
