//! One Salt module's part of the table.

use crate::function::{Function, Runner};
use crate::state::StateFunction;

/// What one folder of `salt/` offers. Each entry has its full name, such as `file.managed`.
pub struct Module {
    pub functions: &'static [Function],
    pub states: &'static [StateFunction],
    pub runners: &'static [Runner],
}

impl Module {
    pub const EMPTY: Module = Module { functions: &[], states: &[], runners: &[] };
}
