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
    /// Whether Salt would have managed what failed here.
    is_unsupported: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Error {
        Diagnostic::new(message).into()
    }

    pub fn with_help(mut self, help: Option<String>) -> Error {
        self.0.diagnostic.help = help;
        self
    }

    /// Marks it as the lack of a feature that Salt has.
    pub fn unsupported(mut self) -> Error {
        self.0.is_unsupported = true;
        self
    }

    pub fn is_unsupported(&self) -> bool {
        self.0.is_unsupported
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
        Error(Box::new(Fault { diagnostic, located: false, is_unsupported: false }))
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

macro_rules! unsupported {
    ($($message:tt)*) => { return Err($crate::error::error!($($message)*).unsupported()) };
}

pub(crate) use error;
pub(crate) use fail;
pub(crate) use unsupported;
