//! Reaches chroots, containers and SSH hosts, starts the helper there, and talks to it. Nothing that
//! a target says is trusted.

mod chroot;
mod connection;
mod engine;
mod helpers;
mod image;
mod line;
mod roster;
mod ssh;

use std::path::PathBuf;
use std::time::Duration;

pub use connection::{Connection, Patience};
pub use engine::{Engine, EngineKind};
pub use helpers::Helpers;
pub use image::Build;
pub use roster::{Host, Roster};
pub use ssh::{Ssh, answer_for_ssh};

#[derive(Clone)]
pub enum Address {
    Chroot(PathBuf),
    Container(Engine, String),
    Ssh(Ssh),
}

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// Nothing ran there.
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
    Overstepped(&'static str),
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
    pub fn connect(&self, helpers: &Helpers, patience: Patience) -> Result<Connection> {
        let line = match self {
            Address::Chroot(root) => chroot::start(root, helpers, patience),
            Address::Container(engine, name) => engine.start(name, helpers, patience),
            Address::Ssh(host) => host.start(helpers, patience),
        };
        Ok(Connection::new(line.map_err(unreachable)?, patience))
    }
}

fn unreachable(cause: impl ToString) -> TargetError {
    TargetError::Unreachable(cause.to_string())
}
