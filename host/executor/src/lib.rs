//! Applies lowstate to the machine that it runs on. It knows neither templates nor the command
//! line: whatever it needs from a site's trees, it asks of a [`Tree`].

mod accounts;
mod arguments;
mod context;
mod disk;
mod engine;
mod failure;
mod functions;
mod journal;
mod lowstate;
mod permit;
mod plan;
mod program;
mod sources;
mod states;
mod tree;

pub use context::Settings;
pub use engine::{Fault, FaultKind, Progress, Results, RunError, apply, inspect};
pub use failure::Failure;
pub use functions::{
    Call, Called, call, chunk_that_calls, function_names, is_native, needs_pillar,
};
pub use lowstate::{Lowstate, Requisite, Step, function_of};
pub use permit::{Permit, URL_ARGUMENTS};
pub use plan::Outcome;
pub use sources::redact;
pub use states::{errands, recursed_files, state_functions, stored_grains};
pub use tree::{Request, Tree};
