//! How a function takes its arguments and reports failure.

use std::fmt;
use std::time::Duration;

use hostctl_value::{Map, Value};

pub type Function = fn(Arguments) -> Result<Value, CallError>;

/// Never quotes an argument, which may be secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    #[error("it needs the argument '{0}'")]
    MissingArgument(String),
    #[error("the argument '{0}' is not supported")]
    UnknownArgument(String),
    #[error("it was given too many arguments")]
    TooManyArguments,
    #[error("it needs a string, not {0}")]
    NotText(&'static str),
    #[error("it passed its limit of {} s (limits.command_seconds)", .0.as_secs_f64())]
    TooSlow(Duration),
    #[error("it gave more than its limit of {0} bytes (limits.output_mb)")]
    TooLarge(usize),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Other(String),
}

impl CallError {
    pub fn other(cause: impl fmt::Display) -> CallError {
        CallError::Other(cause.to_string())
    }
}

pub struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Map,
    pub time_limit: Duration,
    pub size_limit: usize,
}

impl Arguments {
    /// Matches the arguments to parameters. One whose name ends in `?` is null if left out.
    pub fn bind<const N: usize>(&self, parameters: [&str; N]) -> Result<[Value; N], CallError> {
        if self.positional.len() > N {
            return Err(CallError::TooManyArguments);
        }
        let names = parameters.map(|parameter| parameter.trim_end_matches('?'));
        let is_open = |key: &Value| {
            names[self.positional.len()..].iter().any(|name| key.as_str() == Some(name))
        };
        if let Some(unknown) = self.keywords.keys().find(|key| !is_open(key)) {
            return Err(CallError::UnknownArgument(unknown.to_string()));
        }
        let mut bound = [const { Value::Null }; N];
        for (index, slot) in bound.iter_mut().enumerate() {
            match self.positional.get(index).or(self.keywords.get(names[index])) {
                Some(value) => *slot = value.clone(),
                None if parameters[index].ends_with('?') => {}
                None => return Err(CallError::MissingArgument(names[index].into())),
            }
        }
        Ok(bound)
    }
}

pub fn text(value: &Value) -> Result<&str, CallError> {
    value.as_str().ok_or(CallError::NotText(value.kind()))
}

/// For a flag that is on unless it is given.
pub fn on_by_default(flag: &Value) -> bool {
    flag.is_null() || flag.is_truthy()
}
