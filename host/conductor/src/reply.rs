//! What became of a request.

use std::fmt;

use hostctl_compiler::Report;
use hostctl_targets::TargetError;
use hostctl_value::{Map, Value};

/// The results of a run of states.
pub struct Finished {
    /// Each state's result, in Salt's shape.
    pub states: Map,
    pub was_interrupted: bool,
    /// A name that holds no secret for each of the [`Finished::failed_states`].
    pub public_names: Vec<String>,
}

/// What a job gave: the results of a run, or data.
pub enum Reply {
    Run(Finished),
    /// A function's value or a render's output. For `cmd.*`, the status is the command's.
    Data {
        value: Value,
        status: i64,
    },
}

/// Why a job gave no reply.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JobError {
    #[error(transparent)]
    Pillar(Report),
    #[error(transparent)]
    Compile(#[from] Report),
    #[error("{0}")]
    NoSuchFunction(String),
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error("it was never started")]
    NotStarted,
    #[error("{0}")]
    Other(String),
}

pub type Result<T> = std::result::Result<T, JobError>;

impl JobError {
    pub(crate) fn other(cause: impl fmt::Display) -> JobError {
        JobError::Other(cause.to_string())
    }
}

/// How a job ended on one host, in short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Succeeded,
    Failed,
    /// The connection ended during the work.
    Lost,
    Unreachable,
    NotStarted,
}

impl Finished {
    pub fn failed_states(&self) -> impl Iterator<Item = &Value> {
        self.states.values().filter(|state| matches!(state.get("result"), Some(Value::Bool(false))))
    }

    pub fn has_succeeded(&self) -> bool {
        !self.was_interrupted && self.failed_states().next().is_none()
    }

    /// The states that changed something, or in a preview would have.
    pub fn changed_states(&self) -> impl Iterator<Item = &Value> {
        self.states.values().filter(|state| {
            state.get("changes").is_some_and(Value::is_truthy)
                || state.get("result").is_some_and(Value::is_null)
        })
    }

    pub fn has_changed(&self) -> bool {
        self.changed_states().next().is_some()
    }

    /// Why the run has not succeeded: its first failed state, or else an interrupt.
    pub(crate) fn failure_summary(&self) -> String {
        let field = |state: &Value, key| state.get(key).cloned().unwrap_or_default();
        let first = self.failed_states().next();
        first.map_or("the run was interrupted".into(), |state| {
            format!("the state '{}' failed: {}", field(state, "__id__"), field(state, "comment"))
        })
    }
}

impl From<Value> for Reply {
    fn from(value: Value) -> Reply {
        Reply::Data { value, status: 0 }
    }
}

impl From<Reply> for Value {
    fn from(reply: Reply) -> Value {
        match reply {
            Reply::Run(finished) => finished.states.into(),
            Reply::Data { value, .. } => value,
        }
    }
}

impl Verdict {
    pub fn of(result: &Result<Reply>) -> Verdict {
        match result {
            Ok(Reply::Run(finished)) if finished.has_succeeded() => Verdict::Succeeded,
            Ok(Reply::Data { value, status: 0 }) if !matches!(value, Value::Bool(false)) => {
                Verdict::Succeeded
            }
            Err(JobError::Target(TargetError::Unreachable(_))) => Verdict::Unreachable,
            Err(JobError::Target(TargetError::Lost(_))) => Verdict::Lost,
            Err(JobError::NotStarted) => Verdict::NotStarted,
            _ => Verdict::Failed,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Verdict::Succeeded => "succeeded",
            Verdict::Failed => "failed",
            Verdict::Lost => "connection lost",
            Verdict::Unreachable => "unreachable",
            Verdict::NotStarted => "never started",
        })
    }
}
