//! Salt's modules, and the table that describes them.
//!
//! Each folder of `salt/` is one module, with its execution functions and its states, and declares
//! them in its `MODULE`. The files beside this one are what those are written with. A module
//! reaches the machine only through [`hostctl_system::System`], which `clippy.toml` enforces.

mod accumulators;
pub mod arguments;
mod ask;
pub mod catalog;
pub mod compile_inputs;
mod context;
mod daemon_request;
pub mod dispatch;
mod function;
mod module;
pub mod operations;
mod plan;
pub mod remote_step;
mod salt;
mod signature;
mod sources;
mod state;
pub mod table;

pub use ask::Ask;
pub use context::{Context, RunContext};
pub use daemon_request::DaemonRequest;
pub use function::{Answer, Body, Class, Function, PathKind, Runner};
pub use plan::Plan;
pub use salt::cmd::shell::Shell;
pub use salt::grains::store::stored_grains;
pub use salt::mine::{MineEntry, MineQuery, MineRequest};
pub use salt::network::answer_from_grains;
pub use salt::schedule::PILLAR_SCHEDULE;
pub use salt::schedule::timing::Timing;
pub use salt::sdb::SecretRequest;
pub use signature::{Parameter, Signature};
pub use state::{AnyState, PluginState, StateFunction};
