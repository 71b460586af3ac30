//! Compiles a minion's pillar and states from a site's trees, rendering every file in the sandbox.
//!
//! A [`Setup`] opens a [`Site`], which gives a [`Compile`] for each minion. The public modules are
//! the steps of a compile, for `hostctl-analysis`, which takes them one at a time.

mod caches;
mod compile;
mod custom_grains;
mod daemon;
mod delivery;
mod error;
mod external;
mod functions;
mod git;
mod grain_changes;
mod layout;
mod machine;
mod merged_top;
mod mine;
pub mod pillar;
mod render_tree;
pub mod renderer;
mod report;
mod session;
mod site;
mod site_data;
mod sls;
mod snippet;
mod stages;
pub mod states;
mod stores;
pub mod top;
pub mod trace;
mod workers;

pub use compile::{Compile, Secrets};
pub use daemon::{Daemon, Hook};
pub use delivery::{Delivery, PillarInputs};
pub use error::SiteError;
pub use functions::grant_for;
pub use hostctl_lowstate::Stage;
pub use hostctl_modules::MineQuery;
pub use hostctl_sandbox::{
    Callable, Described, Grains, ProblemKind, Render, RunRequest, StateCall,
};
pub use machine::{Machine, RemoteMachine};
pub use mine::population::{Mine, Population};
pub use report::Report;
pub use session::Session;
pub use site::{Setup, Site};
pub use stages::Snapshot;
pub use workers::{PluginWork, Rendered, Workers};
