//! Why tenants cannot be set up, and why one's request cannot be served.

use hostctl_config::ConfigError;

/// Why a config's tenants cannot be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Setting(String),
}

/// Why one request of a tenant's was not served.
#[derive(Debug, thiserror::Error)]
pub enum TenantError {
    /// The tenant has used its share, and may ask again soon.
    #[error("{0}")]
    Busy(String),
    #[error("the compile crashed")]
    Crashed,
    /// The request names an environment that cannot be one.
    #[error(transparent)]
    WrongEnvironment(ConfigError),
    /// The reason is left out, since it would name another tenant.
    #[error("that environment is not this tenant's")]
    ForeignEnvironment,
    /// The cause may quote the config, so it is not for a minion.
    #[error("{0}")]
    TreesUnreadable(String),
}
