//! The machine's programs.

pub(crate) mod child;
mod confinement;
mod program;

pub use child::{Child, ChildError, Finished, find_program};
pub use program::{Processes, Program};
