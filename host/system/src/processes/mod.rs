//! The machine's programs.

pub(crate) mod child;
pub(crate) mod confinement;
pub(crate) mod environment;
pub(crate) mod groups;
mod program;
mod words;

pub use child::{Child, ChildError, Finished, find_program};
pub use groups::end_programs_and;
pub use program::{Locale, Processes, Program};
pub use words::split_words;
