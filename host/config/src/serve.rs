//! The `serve` and `share` settings. docs/server.md has the tables.

use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};

use hostctl_value::{Map, Value, map};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Config, ConfigError, Database, Driver, invalid, section};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Serve {
    pub listen: String,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub plain_http: bool,
    pub metrics_listen: Option<String>,
    pub database: Database,
    pub audit_log: Option<PathBuf>,
    pub workers: NonZeroU16,
    pub memory_mb: NonZeroU32,
    pub connections: NonZeroU32,
    pub request_mb: NonZeroU16,
    pub request_seconds: NonZeroU16,
    pub salt_minions: bool,
    socket: Option<PathBuf>,
    pub minion_connections: NonZeroU32,
    pub minion_message_mb: NonZeroU16,
}

/// What one tenant may take of a server.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Share {
    pub workers: NonZeroU16,
    pub queue: NonZeroU32,
    pub compile_seconds: NonZeroU16,
    pub fetch_seconds: NonZeroU32,
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl Serve {
    /// `memory_mb`, in bytes.
    pub fn memory(&self) -> usize {
        (self.memory_mb.get() as usize) << 20
    }
}

impl Config {
    /// The socket on which a server takes the commands of operators on its own machine.
    pub fn socket(&self, settings: &Serve) -> PathBuf {
        let beside = match settings.database.driver {
            Driver::Sqlite3 => PathBuf::from(&settings.database.database),
            _ => self.directory().join("master"),
        };
        settings.socket.clone().unwrap_or(beside.with_file_name("hostctl.sock"))
    }

    /// `flags` go over the `serve` setting.
    pub fn serve(&self, flags: Map) -> Result<Serve, ConfigError> {
        let file = self.directory().join("hostctl.db");
        let defaults = map! {
            "listen" => "127.0.0.1:4507",
            "plain_http" => false,
            "database" => map! { "driver" => "sqlite3", "database" => &*file.to_string_lossy() },
            "workers" => (8 * cores()).clamp(16, 256),
            "memory_mb" => 4096,
            "connections" => 10_000,
            "request_mb" => 1,
            "request_seconds" => 10,
            "salt_minions" => false,
            "minion_connections" => 32_768,
            "minion_message_mb" => 32,
        };
        self.parsed("serve", defaults, flags)
    }

    pub fn share(&self) -> Result<Share, ConfigError> {
        let defaults = map! {
            "workers" => cores().clamp(4, 128),
            "queue" => 8192,
            "compile_seconds" => 60,
            "fetch_seconds" => 60,
        };
        self.parsed("share", defaults, Map::new())
    }

    pub fn directory(&self) -> &Path {
        Path::new(self.name("config_dir").unwrap_or("."))
    }

    fn parsed<T: DeserializeOwned>(
        &self,
        key: &str,
        defaults: Map,
        over: Map,
    ) -> Result<T, ConfigError> {
        let all: Map =
            [defaults, section(&self.settings, key)?, over].into_iter().flatten().collect();
        Value::from(all).parse().map_err(|cause| invalid(key, format!("is wrong: {cause}")))
    }
}
