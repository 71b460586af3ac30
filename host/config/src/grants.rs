//! What the operator lets one plugin do: an entry of the `grants` setting.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fmt};

use hostctl_value::{Map, Value, map};
use serde::Deserialize;

use crate::{ConfigError, Grant, invalid};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    pub http: Vec<Origin>,
    pub sql: BTreeMap<String, Database>,
    /// Each is a program and its arguments, in which `%s` stands for the minion's id.
    pub commands: BTreeMap<String, Vec<String>>,
    pub secrets: BTreeMap<String, Secret>,
    pub decrypt: bool,
    /// The directories that an external pillar may read.
    pub files: Vec<PathBuf>,
    /// The classes of Salt's functions that an installed plugin may call.
    pub allow: Vec<Grant>,
    /// Under `plugin test`, these stand in for servers and programs.
    #[serde(skip)]
    pub answers: Option<Map>,
}

impl Grants {
    pub(crate) fn read(plugin: &str, setting: &Value) -> Result<Grants, ConfigError> {
        let key = format!("grants:{plugin}");
        let mut setting = setting.clone();
        if let Value::Map(setting) = &mut setting
            && let Some(origins) = setting.get_mut("http")
        {
            let in_full = |origin: &Value| match origin {
                Value::Str(origin) => map! { "origin" => origin }.into(),
                other => other.clone(),
            };
            *origins = origins.one_or_many().iter().map(in_full).collect();
        }
        let grants: Grants =
            setting.parse().map_err(|error| invalid(&key, format!("is wrong: {error}")))?;
        match grants.commands.iter().find(|(_, words)| words.is_empty()) {
            Some((name, _)) => {
                Err(invalid(&key, format!("has no program for the command '{name}'")))
            }
            None => Ok(grants),
        }
    }

    /// Adds what `other` allows. Where both have an origin or a name, this one's counts.
    pub(crate) fn include(&mut self, other: Grants) {
        self.http.extend(other.http);
        self.files.extend(other.files);
        other.sql.into_iter().for_each(|(name, each)| _ = self.sql.entry(name).or_insert(each));
        other
            .commands
            .into_iter()
            .for_each(|(name, each)| _ = self.commands.entry(name).or_insert(each));
    }
}

/// It is read when it is needed, and never printed.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected text, {file: PATH} or {env: NAME}")]
pub enum Secret {
    Text(String),
    Number(i64),
    File { file: PathBuf },
    Variable { env: String },
}

impl Secret {
    pub fn reveal(&self) -> Result<String, ConfigError> {
        match self {
            Secret::Text(text) => Ok(text.clone()),
            Secret::Number(number) => Ok(number.to_string()),
            Secret::File { file } => {
                Ok(crate::read_text(file)?.trim_end_matches(['\r', '\n']).into())
            }
            Secret::Variable { env } => env::var(env).map_err(|_| ConfigError::Unset(env.clone())),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Secret")
    }
}

/// A scheme, a host and a port, in the form that browsers compare.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct OriginName(String);

impl OriginName {
    pub fn of(url: &url::Url) -> Option<OriginName> {
        ["http", "https"]
            .contains(&url.scheme())
            .then(|| OriginName(url.origin().ascii_serialization()))
    }
}

impl TryFrom<String> for OriginName {
    type Error = &'static str;

    /// A path is refused, because it would look like a bound that it is not.
    fn try_from(text: String) -> Result<OriginName, &'static str> {
        let url = url::Url::parse(&text).ok();
        let name = url.as_ref().and_then(OriginName::of);
        name.filter(|name| url.is_some_and(|url| url.as_str() == format!("{name}/")))
            .ok_or("expected an origin such as https://example.com:8443, with no path or user")
    }
}

impl fmt::Display for OriginName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub origin: OriginName,
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    /// PEM certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Takes any certificate.
    #[serde(default)]
    pub insecure: bool,
    /// In place of the environment's.
    pub proxy: Option<Secret>,
    #[serde(skip)]
    pub ca_text: Option<String>,
    #[serde(skip)]
    pub vault: Option<Vault>,
}

/// What the host does for an origin that is a Vault server.
#[derive(Clone, Debug)]
pub struct Vault {
    pub url: String,
    /// With a role, the host logs in. Without one, it keeps the granted token alive.
    pub role: Option<AppRole>,
    /// The seconds that the token must have left, below which it is renewed.
    pub minimum_ttl: Option<u64>,
    /// The time that a renewal asks for. `false` turns renewal off.
    pub renew_increment: Value,
}

/// How the host gets a token from Vault.
#[derive(Clone, Debug)]
pub struct AppRole {
    pub mount: String,
    pub role_id: Secret,
    pub secret_id: Option<Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Driver {
    #[serde(alias = "mariadb")]
    Mysql,
    Postgres,
    Sqlite3,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Database {
    pub driver: Driver,
    /// A name, an address, or the path of a socket.
    pub host: Option<String>,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// For SQLite, a path.
    pub database: String,
    /// Requires TLS, with a certificate that is checked.
    #[serde(default)]
    pub tls: bool,
    /// Implies `tls`.
    pub ca_file: Option<PathBuf>,
    /// A client's certificate and key, for MySQL.
    pub identity: Option<(PathBuf, PathBuf)>,
}
