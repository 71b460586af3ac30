//! Why one state or function failed.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// It becomes the state's comment, so it never quotes content, a password or a URL's credentials.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failure(pub String);

pub type Result<T = ()> = std::result::Result<T, Failure>;

macro_rules! failure {
    ($($message:tt)*) => { $crate::Failure(format!($($message)*)) };
}

macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::Failure(format!($($message)*))) };
}

pub(crate) use {fail, failure};

impl Failure {
    pub fn new(cause: impl Display) -> Failure {
        Failure(cause.to_string())
    }
}

impl From<hostctl_machine::CallError> for Failure {
    fn from(cause: hostctl_machine::CallError) -> Failure {
        Failure::new(cause)
    }
}

impl From<hostctl_data::regex::RegexError> for Failure {
    fn from(cause: hostctl_data::regex::RegexError) -> Failure {
        Failure::new(cause)
    }
}

pub trait Attempt<T> {
    /// Makes an error "cannot `verb` `path`: cause".
    fn to(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> Attempt<T> for std::result::Result<T, E> {
    fn to(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| {
            failure!("cannot {verb} {}: {}", path.as_ref().display(), cause.into())
        })
    }
}
