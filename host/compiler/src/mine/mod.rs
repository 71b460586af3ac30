//! The mine, where there is no master. Nothing is stored: a minion's `mine_functions` are called when
//! another first asks for them.

pub(crate) mod cache;
pub(crate) mod population;
pub(crate) mod view;
