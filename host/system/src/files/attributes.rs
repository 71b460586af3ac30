//! A file's owner, group and mode, as numbers.

use std::fmt;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// Permission bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(pub u32);

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:04o}", self.0)
    }
}

/// The owner, group and mode to give a file. One that is `None` stays as it is.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

impl Attributes {
    pub fn of(file: &Metadata) -> Attributes {
        Attributes {
            uid: Some(file.uid()),
            gid: Some(file.gid()),
            mode: Some(file.mode() & 0o7777),
        }
    }

    /// These attributes, with those of `rest` in place of any that is `None`.
    pub fn or(self, rest: Attributes) -> Attributes {
        Attributes {
            uid: self.uid.or(rest.uid),
            gid: self.gid.or(rest.gid),
            mode: self.mode.or(rest.mode),
        }
    }

    /// The attributes of the folders made to hold such a file. Whoever may use it may enter them.
    pub fn for_parents(self, mode: Option<Mode>) -> Attributes {
        let searchable = |mode: u32| (mode & 0o777) | ((mode | mode >> 1 | mode >> 2) & 0o111);
        Attributes { mode: mode.map(|mode| mode.0).or(self.mode.map(searchable)), ..self }
    }
}
