use hostctl_sdk::{Diagnostic, Place};

pub type Result<T> = std::result::Result<T, Error>;

/// Messages name types, variables and keys but never values, which may be secret.
#[derive(Debug)]
pub struct Error(Box<Fault>);

#[derive(Debug)]
struct Fault {
    diagnostic: Diagnostic,
    /// Whether the template or macro that is being unwound has added its line to the trace.
    located: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Error {
        Diagnostic::new(message).into()
    }

    pub fn with_help(mut self, help: Option<String>) -> Error {
        self.0.diagnostic.help = help;
        self
    }

    /// The innermost expression's place is the one that counts.
    #[cold]
    pub fn locate(mut self, place: impl FnOnce() -> Place) -> Error {
        if !std::mem::replace(&mut self.0.located, true) {
            self.0.diagnostic.trace.push(place());
        }
        self
    }

    /// Marks the way out of a macro, import or include, so that the caller adds its own line.
    pub fn leave_frame(mut self) -> Error {
        self.0.located = false;
        self
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error(Box::new(Fault { diagnostic, located: false }))
    }
}

impl From<hostctl_data::regex::RegexError> for Error {
    fn from(error: hostctl_data::regex::RegexError) -> Error {
        Error::new(error.to_string())
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Diagnostic {
        error.0.diagnostic
    }
}

macro_rules! error {
    ($($message:tt)*) => { $crate::error::Error::new(format!($($message)*)) };
}

macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::error::Error::new(format!($($message)*))) };
}

pub(crate) use {error, fail};
