//! Looks into a site without changing a machine: `check` finds its faults, `doctor` says how much
//! of it hostctl can run, and `explain` says where a value came from.

pub mod check;
pub mod doctor;
mod explain;
mod salt_names;

pub use explain::{Explanation, explain};
