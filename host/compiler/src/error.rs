//! Why a site cannot be opened.

use hostctl_roots::OpenError;
use hostctl_sandbox::SandboxError;

/// Why a site cannot be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SiteError {
    #[error(transparent)]
    Roots(#[from] OpenError),
    #[error(transparent)]
    Config(#[from] hostctl_config::ConfigError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("the setting 'file_ignore_regex' is wrong: {0}")]
    IgnorePattern(#[from] hostctl_data::regex::RegexError),
    #[error("{0}")]
    Git(String),
}
