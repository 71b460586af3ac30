//! Applies lowstate to the machine that it runs on. It only orders and guards: requisites,
//! conditions, retries, and what a target may request. What a state does is up to its module.

mod conditions;
pub mod handover;
mod permit;
mod record;
mod requisites;
mod run;
mod slots;
mod task;
mod turns;

pub use permit::Permit;
pub use run::{apply, inspect};
pub use task::{calls_of, own_arguments};
