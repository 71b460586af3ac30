//! HTTP, SQL, commands, secrets and decryption, carried out for a plugin within what it was
//! granted. Credentials never leave this crate.

mod answers;
mod command;
mod error;
mod http;
mod key_values;
mod keyring;
mod sql;
mod vault;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use error::Error;
use hostctl_config::{Grant, Grants, Limits};
use hostctl_sdk::http::{Request, Response};
use hostctl_sdk::sql::Rows;
use hostctl_value::Value;
pub use key_values::KeyValues;
pub use keyring::Keyring;

type Result<T> = std::result::Result<T, Error>;

/// One plugin's grants, with its open connections.
pub struct Capabilities {
    plugin: String,
    grants: Grants,
    time_limit: Duration,
    size_limit: usize,
    http: http::Client,
    sql: sql::Pool,
    keyring: Arc<Keyring>,
}

/// What one call may take.
#[derive(Clone, Copy)]
struct Bounds {
    time: Duration,
    deadline: Instant,
    size: usize,
}

impl Bounds {
    fn time_left(&self) -> Result<Duration> {
        self.deadline.checked_duration_since(Instant::now()).ok_or(Error::TooSlow(self.time))
    }

    /// Reads to the end, or to just past the limit.
    fn read(
        &self,
        reader: impl std::io::Read,
        failed: impl FnOnce(std::io::Error) -> Error,
    ) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut reader.take(self.size as u64 + 1), &mut bytes)
            .map_err(failed)?;
        if bytes.len() > self.size { Err(Error::TooLarge(self.size)) } else { Ok(bytes) }
    }
}

impl Capabilities {
    pub fn new(
        plugin: &str,
        grants: Grants,
        limits: &Limits,
        keyring: Arc<Keyring>,
    ) -> Capabilities {
        Capabilities {
            plugin: plugin.into(),
            http: http::Client::new(&grants.http),
            sql: sql::Pool::default(),
            grants,
            time_limit: limits.call_time,
            size_limit: limits.reply,
            keyring,
        }
    }

    pub fn plugin(&self) -> &str {
        &self.plugin
    }

    fn bounds(&self) -> Bounds {
        Bounds {
            time: self.time_limit,
            deadline: Instant::now() + self.time_limit,
            size: self.size_limit,
        }
    }

    /// `grant` is what the plugin's entry in `grants` lacks.
    fn refusal(&self, action: String, grant: String) -> Error {
        let setting = format!("grants: {{{}: {{{grant}}}}}", self.plugin);
        Error::Refused { plugin: self.plugin.clone(), action, setting }
    }

    /// For Salt's functions that need a grant, and for the machine. `action` follows "it may not".
    pub fn check(&self, class: Grant, action: String) -> Result<()> {
        if self.grants.allow.contains(&class) {
            return Ok(());
        }
        Err(self.refusal(action, format!("allow: [{}]", class.name())))
    }

    pub fn send(&self, request: Request) -> Result<Response> {
        if let Some(answers) = &self.grants.answers {
            return answers::response(answers, &request);
        }
        self.http.send(request, self.bounds(), |origin| {
            self.refusal(format!("reach {origin}"), format!("http: ['{origin}']"))
        })
    }

    pub fn query(&self, connection: &str, statement: &str, parameters: &[Value]) -> Result<Rows> {
        if let Some(answers) = &self.grants.answers {
            return answers::rows(answers, connection);
        }
        let database = self.grants.sql.get(connection).ok_or_else(|| {
            let fields =
                "driver: mysql, host: HOST, user: USER, password: PASSWORD, database: NAME";
            self.refusal(
                format!("use the connection '{connection}'"),
                format!("sql: {{{connection}: {{{fields}}}}}"),
            )
        })?;
        self.sql.query(
            connection,
            database,
            &sql::Query { statement, parameters, bounds: self.bounds() },
        )
    }

    pub fn run(&self, name: &str, minion_id: &str, input: Vec<u8>) -> Result<Vec<u8>> {
        if let Some(answers) = &self.grants.answers {
            return answers::text(answers, "commands", name).map(Into::into);
        }
        let words = self.grants.commands.get(name).ok_or_else(|| {
            self.refusal(
                format!("run the command '{name}'"),
                format!("commands: {{{name}: [PROGRAM, ARGUMENT]}}"),
            )
        })?;
        command::run(words, minion_id, input, self.bounds())
    }

    pub fn secret(&self, name: &str) -> Result<String> {
        if let Some(answers) = &self.grants.answers {
            return answers::text(answers, "secrets", name);
        }
        let secret = self.grants.secrets.get(name).ok_or_else(|| {
            self.refusal(
                format!("read the secret '{name}'"),
                format!("secrets: {{{name}: {{file: PATH}}}}"),
            )
        })?;
        Ok(secret.reveal()?)
    }

    pub fn decrypt(&self, message: &[u8]) -> Result<Vec<u8>> {
        if let Some(answers) = &self.grants.answers {
            return answers::text(answers, "decrypt", String::from_utf8_lossy(message).trim())
                .map(Into::into);
        }
        if !self.grants.decrypt {
            return Err(self.refusal("decrypt".into(), "decrypt: true".into()));
        }
        self.keyring.decrypt(&self.plugin, message, self.bounds())
    }
}
