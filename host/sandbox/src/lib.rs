//! Runs renderers and external pillars as WebAssembly components. No other crate knows wasmtime.
//!
//! A [`Render`] is one use of the sandbox: one root, one minion, one budget and one read set. Each
//! stage of it runs in a fresh instance, which is thrown away when the stage ends.

mod bindings;
mod budget;
mod capabilities;
mod compiled;
mod embedded;
mod engine;
mod imports;
mod instance;
mod memo;
mod memory;
mod outline;
mod pipeline;
mod plugins;
mod problem;
mod reads;
mod render;
mod source_map;
mod wasi;

pub use budget::thread_cpu_time;
pub use compiled::{Compiler, precompile};
pub use engine::{Sandbox, SandboxError};
use hostctl_capabilities::Capabilities;
pub use hostctl_minion::{Grains, Minion};
pub use hostctl_sdk::{Document, Table};
use hostctl_value::{Map, Value};
pub use memo::{Memos, memory_of};
pub use outline::SEPARATOR;
pub use plugins::PYTHON;
pub use problem::{Location, Problem};
pub use reads::{Read, ReadSet};
pub use render::{Extent, Extras, Outcome, PillarCall, Render};

/// The functions that a guest can ask the host to run.
pub trait Functions {
    /// `foreign` has the grants of the third party's plugin that is behind the call, if one is.
    fn call(
        &self,
        name: &str,
        arguments: Vec<Value>,
        keywords: Map,
        foreign: Option<&Capabilities>,
    ) -> Result<Answer, Problem>;

    /// Makes an earlier call again, unless that would have any effect.
    fn call_if_pure(&self, name: &str, arguments: Vec<Value>, keywords: Map) -> Option<Value>;
}

/// Watches all the renders of one compile, on a server. An error ends the compile.
pub trait Supervisor: Send + Sync {
    /// Is asked on the compile's thread, at each render and every few milliseconds within it.
    fn may_go_on(&self) -> Result<(), Problem>;

    fn take_memory(&self, bytes: usize) -> Result<(), Problem>;

    fn return_memory(&self, bytes: usize);
}

pub struct Answer {
    pub value: Value,
    /// Whether it came from the machine, the clock or chance, and so may differ next time.
    pub volatile: bool,
    pub warning: Option<String>,
}

impl Answer {
    pub fn pure(value: impl Into<Value>) -> Answer {
        Answer { value: value.into(), volatile: false, warning: None }
    }

    pub fn volatile(value: impl Into<Value>) -> Answer {
        Answer { volatile: true, ..Answer::pure(value) }
    }
}
