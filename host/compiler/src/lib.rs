//! Compiles a minion's pillar and states from a site's trees, rendering every file in the sandbox.

pub mod check;
mod compile;
mod delivery;
pub mod doctor;
mod explain;
mod external;
mod functions;
mod git;
mod layout;
mod pillar;
mod renderer;
mod report;
mod session;
mod site;
mod sls;
mod snippet;
mod states;
mod top;
mod trace;

pub use compile::{Compile, Snapshot, Stage};
pub use delivery::{Allotment, Delivery};
pub use explain::Explanation;
pub use functions::{Hook, Machine, host_functions};
pub use hostctl_sandbox::Grains;
pub use report::Report;
pub use session::{Selection, Session};
pub use site::{Setup, Site, SiteError};
