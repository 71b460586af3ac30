use std::fmt::Display;
use std::time::Duration;

use hostctl_config::ConfigError;
use hostctl_system::processes::ChildError;

/// Plugins see these, so none holds a credential. Of a URL they name only the origin.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the plugin '{plugin}' is refused: it may not {action}")]
    Refused { plugin: String, action: String, setting: String },
    #[error("there was no whole answer within {} s (limits.call_seconds)", .0.as_secs_f64())]
    TooSlow(Duration),
    #[error("the answer is larger than {} MiB (limits.reply_mb)", *.0 as f64 / 1_048_576.0)]
    TooLarge(usize),
    #[error(transparent)]
    Secret(#[from] ConfigError),
    #[error(transparent)]
    Setting(#[from] hostctl_web::WebError),
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn failed(what: impl Display, cause: impl Display) -> Error {
        Error::Failed(format!("{what}: {cause}"))
    }

    pub(crate) fn of_program(program: &str, error: ChildError) -> Error {
        match error {
            ChildError::TooSlow(limit) => Error::TooSlow(limit),
            ChildError::TooLarge(limit) => Error::TooLarge(limit),
            other => Error::failed(format_args!("cannot run {program}"), other),
        }
    }

    pub fn help(&self) -> Option<String> {
        let Error::Refused { setting, .. } = self else { return None };
        Some(format!("to allow it, add this to the config: {setting}"))
    }
}
