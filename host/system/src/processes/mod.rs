//! The machine's programs.

pub(crate) mod child;
mod confinement;
mod program;
mod words;

pub use child::{Child, ChildError, Finished, find_program};
pub use program::{Locale, Processes, Program};
pub use words::split_words;
