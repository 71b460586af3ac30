//! Why a master cannot start, or cannot do what it is asked.

use std::path::PathBuf;

use hostctl_records::RecordsError;
use hostctl_tenants::TenantError;
use hostctl_wire::WireError;

pub type Result<T> = std::result::Result<T, MasterError>;

/// A failure of a master's, with a kind for each answer that a caller may need to give.
#[derive(Debug, thiserror::Error)]
pub enum MasterError {
    #[error(transparent)]
    Records(#[from] RecordsError),
    #[error(transparent)]
    Tenant(#[from] TenantError),
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error("the server cannot write its audit log")]
    Audit,
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    /// The request itself is at fault.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Missing(String),
    /// The tenant's trees are at fault. The text may quote them.
    #[error("{0}")]
    Tree(String),
}

pub fn invalid(cause: impl ToString) -> MasterError {
    MasterError::Invalid(cause.to_string())
}

pub fn of_tree(cause: impl ToString) -> MasterError {
    MasterError::Tree(cause.to_string())
}
