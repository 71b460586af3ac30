//! Why one state or function failed.

use std::fmt::Display;
use std::io;
use std::path::Path;

use minicbor::{Decode, Encode};

/// The error of a state or a function. Its message becomes the state's comment, so it never quotes
/// content, a password or a URL's credentials.
#[derive(Clone, Debug, thiserror::Error, Encode, Decode)]
#[error("{message}")]
pub struct Failure {
    #[n(0)]
    pub kind: FailureKind,
    #[n(1)]
    pub message: String,
}

/// The causes of a [`Failure`] that callers treat differently.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[non_exhaustive]
pub enum FailureKind {
    #[n(0)]
    Other,
    /// Salt can do this, and hostctl cannot.
    #[n(1)]
    Unsupported,
    /// The named argument has a value of the wrong kind.
    #[n(2)]
    WrongValue(#[n(0)] String),
}

/// The result of a state, a function or one of their steps.
pub type Result<T = ()> = std::result::Result<T, Failure>;

/// Makes a [`Failure`] from a format string.
#[macro_export]
macro_rules! failure {
    ($($message:tt)*) => { $crate::Failure::new(format_args!($($message)*)) };
}

/// Returns a [`Failure`] made from a format string.
#[macro_export]
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::failure!($($message)*)) };
}

/// Returns a [`Failure`] of the kind [`FailureKind::Unsupported`].
#[macro_export]
macro_rules! unsupported {
    ($($message:tt)*) => {
        return Err($crate::failure!($($message)*).of_kind($crate::FailureKind::Unsupported))
    };
}

impl Failure {
    pub fn new(cause: impl Display) -> Failure {
        Failure { kind: FailureKind::Other, message: cause.to_string() }
    }

    pub fn of_kind(self, kind: FailureKind) -> Failure {
        Failure { kind, ..self }
    }

    /// Puts what was being done before the message.
    pub fn during(self, doing: impl Display) -> Failure {
        Failure { message: format!("{doing}: {}", self.message), ..self }
    }
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Failure {
        Failure::new(cause)
    }
}

impl From<hostctl_data::regex::RegexError> for Failure {
    fn from(cause: hostctl_data::regex::RegexError) -> Failure {
        Failure::new(cause)
    }
}

/// Adds the action and the path to an error of the OS.
pub trait PathContext<T> {
    /// Makes the error "cannot `verb` `path`: cause".
    fn or_cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> PathContext<T> for std::result::Result<T, E> {
    fn or_cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| {
            failure!("cannot {verb} {}: {}", path.as_ref().display(), cause.into())
        })
    }
}
