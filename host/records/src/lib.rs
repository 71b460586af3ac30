//! What a server keeps: tokens, and each minion's last run.

mod postgres;
mod runs;
mod schema;
mod sqlite;
mod tokens;

use hostctl_config::{Database, Driver};
pub use tokens::{Revocation, Token, check_minion_id};

#[derive(Debug, thiserror::Error)]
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
    #[error("cannot make a token: {0}")]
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
