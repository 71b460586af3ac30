//! The machine's files. Every change goes through a handle on the folder that holds the file, so a
//! path cannot be redirected between a check and its use.

mod access;
mod attributes;
mod content;
mod file_system;
mod in_place;
mod journal;
mod kernel;
mod place;
mod staging;
pub mod text;

pub use access::Access;
pub use attributes::{Attributes, Mode};
pub use content::{Content, Reader};
pub use file_system::Files;
pub use in_place::InPlace;
pub use journal::state_directory;
pub use place::{Links, Place};
pub use staging::Staging;
pub use text::{to_bytes, to_text};
