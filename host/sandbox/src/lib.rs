//! Runs renderers, external pillars and modules as WebAssembly components. No other crate knows wasmtime.
//!
//! A [`Render`] is one use of the sandbox: one root, one minion, one budget and one read set. Each
//! stage of it runs in a fresh instance, which is thrown away when the stage ends. A module's
//! instance lasts until the render ends, or until the run of states does.

mod bindings;
mod budget;
mod built_in;
mod builtins;
mod capabilities;
mod compiled;
mod dispatch;
mod embedded;
mod engine;
mod functions;
mod imports;
mod instance;
mod kept;
mod memo;
mod memory;
mod modules;
mod outline;
mod parsed;
mod pipeline;
mod plugins;
mod problem;
mod reads;
mod render;
mod shared;
mod source_map;
mod system;
mod tree_modules;
mod wasi;

pub use bindings::hostctl::plugin::builtins::Kind as Callable;
pub use budget::thread_cpu_time;
pub use built_in::{Declaration, GuestFunctions, PYTHON};
pub use compiled::{Compiler, precompile};
pub use dispatch::{Answer, Functions, RunRequest, Standing};
pub use engine::{Sandbox, SandboxError};
pub use hostctl_minion::{Grains, Minion};
pub use hostctl_sdk::{Document, Table};
pub use kept::Instances;
pub use memo::{Memos, memory_of};
pub use modules::Described;
pub use outline::SEPARATOR;
pub use problem::{Location, Problem, ProblemKind};
pub use reads::{Read, ReadSet};
pub use render::{Extent, Outcome, PillarCall, Render, RenderOptions, StateCall};
pub use tree_modules::may_load_as;

/// Watches all the renders of one compile, on a server. An error ends the compile.
pub trait Supervisor: Send + Sync {
    /// Fails if the compile must end. It is called on the compile's thread, at each render and
    /// every few milliseconds within it.
    fn check_in(&self) -> Result<(), Problem>;

    /// Counts memory that the compile is taking, and fails if it may not have it.
    fn take_memory(&self, bytes: usize) -> Result<(), Problem>;

    fn return_memory(&self, bytes: usize);
}
pub use capabilities::{Secrets, stand_in};
