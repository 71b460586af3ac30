//! A master's tenants, and the scheduler that shares its workers among them. It knows no protocol,
//! so any front end can put requests to it.

mod budget;
mod error;
mod job;
mod places;
mod scheduler;
mod tenant;
mod tenants;

pub use budget::{ByteBudget, Lease, LeasedAnswer};
pub use error::{SetupError, TenantError};
pub use job::{Job, process_memory};
pub use places::without_roots;
pub use scheduler::Scheduler;
pub use tenant::Tenant;
pub use tenants::Tenants;
