//! What a server keeps: tokens, minions' keys and data, and the history of jobs and runs.

mod jobs;
mod minions;
mod notices;
mod postgres;
mod runs;
mod schema;
mod sqlite;
mod tokens;

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hostctl_config::{Database, Driver};
use hostctl_value::Value;
use hostctl_wire::msgpack;
pub use jobs::{HistoryScope, Report, jid_at, next_microsecond};
pub use minions::{MinionRecord, Packed};
pub use notices::Heard;
pub use tokens::{Revocation, Token, check_minion_id};

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordsError {
    #[error("cannot use the database: {0}")]
    Database(String),
    #[error("the database has version {0} of the schema, which is from a later hostctl")]
    Later(usize),
    #[error(
        "a minion's id has 1 to 255 bytes, no `/`, `\\` or control character, and is not `.` or `..`"
    )]
    MinionId,
    #[error("there is no database at {}; give the server's config directory with -c", .0.display())]
    Absent(PathBuf),
    #[error("cannot make a secret: {0}")]
    Random(getrandom::Error),
}

type Result<T> = std::result::Result<T, RecordsError>;

fn failed(cause: impl std::fmt::Display) -> RecordsError {
    RecordsError::Database(cause.to_string())
}

/// Every column is text, so one statement serves both databases.
type Row = Vec<String>;

enum Backend {
    Sqlite(sqlite::Sqlite),
    Postgres(postgres::Postgres),
}

pub struct Records(Backend);

impl Records {
    /// Makes the tables, or brings them up to date.
    pub async fn open(database: &Database) -> Result<Records> {
        Ok(Records(match database.driver {
            Driver::Sqlite3 => Backend::Sqlite(sqlite::Sqlite::open(&database.database)?),
            Driver::Postgres => Backend::Postgres(postgres::Postgres::open(database).await?),
            Driver::Mysql => return Err(failed("its driver must be sqlite3 or postgres")),
        }))
    }

    /// As [`Records::open`], but it makes no SQLite file.
    pub async fn open_existing(database: &Database) -> Result<Records> {
        let path = Path::new(&database.database);
        if database.driver == Driver::Sqlite3 && !path.exists() {
            return Err(RecordsError::Absent(path.into()));
        }
        Records::open(database).await
    }

    pub async fn ping(&self) -> Result<()> {
        self.read(schema::VERSION, &[]).await.map(drop)
    }

    /// SQLite numbers parameters as it meets them, so `$1` must come before `$2`.
    async fn read(&self, statement: &'static str, parameters: &[&str]) -> Result<Vec<Row>> {
        match &self.0 {
            Backend::Sqlite(sqlite) => sqlite.read(statement, parameters),
            Backend::Postgres(postgres) => postgres.query(statement, parameters).await,
        }
    }

    /// Runs a statement that has `RETURNING`, and says whether it changed a row.
    async fn changes(&self, statement: &'static str, parameters: &[&str]) -> Result<bool> {
        Ok(!self.write(statement, parameters).await?.is_empty())
    }

    async fn write(&self, statement: &'static str, parameters: &[&str]) -> Result<Vec<Row>> {
        match &self.0 {
            Backend::Sqlite(sqlite) => sqlite.write(statement, parameters).await,
            Backend::Postgres(postgres) => postgres.query(statement, parameters).await,
        }
    }
}

fn columns<const N: usize>(row: Row) -> Result<[String; N]> {
    row.try_into().map_err(|_| failed("a table has other columns than it should"))
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn random_hex() -> Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(RecordsError::Random)?;
    Ok(hex::encode(random))
}

/// Reads a word such as `failed` or `pending`.
fn from_word<T: serde::de::DeserializeOwned>(word: String) -> Result<T> {
    serde_json::from_value(word.into()).map_err(failed)
}

/// Data as text. Unlike JSON, this keeps bytes, and keys that are not text.
fn packed(value: &Value) -> String {
    STANDARD.encode(msgpack::pack(value))
}

fn unpacked(text: &str) -> Result<Value> {
    msgpack::unpack(&STANDARD.decode(text).map_err(failed)?, usize::MAX).map_err(failed)
}
