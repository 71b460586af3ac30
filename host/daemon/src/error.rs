//! Why a minion cannot go on with something.

use std::io;
use std::path::{Path, PathBuf};

use hostctl_wire::WireError;

pub type Result<T> = std::result::Result<T, DaemonError>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DaemonError {
    #[error("{0}")]
    Setting(String),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot talk to the master {master}: {cause}")]
    Unreachable { master: String, cause: WireError },
    #[error("the master {0} has not accepted this minion's key yet")]
    Pending(String),
    #[error("the master {0} has rejected this minion's key, or has another for its id")]
    Rejected(String),
    #[error("the master {master} is refused: {why}")]
    FalseMaster { master: String, why: String },
    #[error("the master's answer to {0} makes no sense")]
    Answer(&'static str),
    #[error("there is no master")]
    NoMaster,
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Adds a path to an error of the file system.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> DaemonError {
    move |cause| DaemonError::File { path: path.into(), cause }
}
