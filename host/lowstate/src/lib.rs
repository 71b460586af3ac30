//! The types that the compiler, the modules and the executor share: lowstate, calls, results, and
//! what a run may ask of its site. Those that travel to a target's helper derive their CBOR form.

mod call;
mod failure;
mod job;
mod lowstate;
pub mod operation;
mod outcome;
mod redact;
mod run;
pub mod slot;
mod tree;

pub use call::{Call, Returned, sorted};
pub use failure::{Failure, FailureKind, PathContext, Result};
pub use job::{Job, JobRequest, RunnerJob, Selection, Stage};
pub use lowstate::{Handover, Lowstate, Requisite, Step, field, function_of};
pub use outcome::Outcome;
pub use redact::redact;
pub use run::{CommandLimits, Fault, FaultKind, Progress, RunResult, Settings};
pub use tree::{Request, Tree};
