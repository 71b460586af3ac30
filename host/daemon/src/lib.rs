//! A minion that stays connected to its master, over Salt's protocol.
//!
//! The [`resident`] part only listens, keeps the schedule and polls the beacons, so that it stays
//! small. Each job gets a process of its own, in which a [`Minion`] reaches the master for pillar,
//! files and the mine.

mod beacons;
mod client;
mod error;
mod files;
mod folder;
mod functions;
mod job;
mod keys;
mod listener;
mod minion;
mod profile;
pub mod resident;
mod returns;
mod running;
mod schedule;
mod settings;

pub use error::{DaemonError, Result};
pub use job::{Job, Order, Work};
pub use minion::Minion;
pub use profile::Profile;
pub use returns::Return;
pub use settings::Settings;
