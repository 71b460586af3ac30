//! The arguments and answers of operations, in the forms that the OS takes and gives.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use hostctl_lowstate::CommandLimits;
use hostctl_lowstate::operation::{Bytes, OperationError};
use hostctl_value::Value;

use crate::processes::ChildError;

/// The answer to an operation.
pub type Performed<T = Value> = Result<T, OperationError>;

pub fn path(bytes: &Bytes) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn bytes(text: impl AsRef<OsStr>) -> Value {
    Value::Bytes(text.as_ref().as_bytes().into())
}

/// Numbers in a list. One past the range of `i64` keeps its bits.
pub fn numbers(all: impl IntoIterator<Item = u64>) -> Value {
    all.into_iter().map(|number| number as i64).collect()
}

/// The result of a system call.
pub fn checked<T>(result: rustix::io::Result<T>) -> Performed<T> {
    Ok(result.map_err(std::io::Error::from)?)
}

/// Lets `wait` take as long as its caller asked, but no longer than a render may. `wait` gives
/// `None` if the time has passed.
pub fn within<T>(
    limits: Option<CommandLimits>,
    timeout: Option<Duration>,
    wait: impl FnOnce(Option<Duration>) -> Performed<Option<T>>,
) -> Performed<Option<T>> {
    let limit = limits.map(|limits| limits.time);
    match limit.filter(|limit| timeout.is_none_or(|asked| asked > *limit)) {
        Some(limit) => wait(Some(limit))?
            .map(Some)
            .ok_or_else(|| OperationError::Limit(ChildError::TooSlow(limit).to_string())),
        None => wait(timeout),
    }
}
