//! Reaches chroots, containers and SSH hosts, starts the helper there, and talks to it. Nothing
//! that a target says is trusted.

mod chroot;
mod connection;
mod engine;
mod helpers;
mod image;
mod pipe;
mod roster;
mod ssh;

use std::path::PathBuf;
use std::time::Duration;

pub use connection::{Connection, Timeouts};
pub use engine::{Engine, EngineKind};
pub use helpers::Helpers;
pub use image::Build;
pub use roster::{Host, Roster};
pub use ssh::{Ssh, answer_for_ssh};

/// Where a target is, and how it is reached.
#[derive(Clone)]
pub enum Address {
    Chroot(PathBuf),
    Container(Engine, String),
    Ssh(Ssh),
}

/// Why a target could not be used, or why its connection ended.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// The target could not be reached, so nothing ran there.
    #[error("{0}")]
    Unreachable(String),
    #[error("the connection was lost{0}")]
    Lost(String),
    #[error("it did not finish within {} s", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("it did not answer within {} s (limits.target_seconds)", .0.as_secs_f64())]
    Silent(Duration),
    #[error("it was cut off, because it sent {0}")]
    Garbage(String),
    #[error("it was cut off, because it asked for {0}")]
    NotPermitted(&'static str),
    /// The target or its engine works, and says no.
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Roster(String),
}

type Result<T = ()> = std::result::Result<T, TargetError>;

/// The end of what a program said, in which nothing can steer a terminal.
fn printable(text: &str) -> String {
    const SHOWN: usize = 2000;
    let start = text.ceil_char_boundary(text.len().saturating_sub(SHOWN));
    let is_unsafe = |character: char| character.is_control() && character != '\n';
    text[start..].trim().replace("\r\n", "\n").replace(is_unsafe, "?")
}

impl Address {
    /// Starts the helper on the target, and connects to it.
    pub fn connect(&self, helpers: &Helpers, timeouts: Timeouts) -> Result<Connection> {
        let line = match self {
            Address::Chroot(root) => chroot::start(root, helpers, timeouts),
            Address::Container(engine, name) => engine.start(name, helpers, timeouts),
            Address::Ssh(host) => host.start(helpers, timeouts),
        };
        Ok(Connection::new(line.map_err(unreachable)?, timeouts))
    }
}

fn unreachable(cause: impl ToString) -> TargetError {
    TargetError::Unreachable(cause.to_string())
}
