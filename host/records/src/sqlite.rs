//! The embedded database. With a write-ahead log a read never waits, so it needs no thread.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior, params_from_iter};

use crate::{Result, Row, failed, schema};

pub struct Sqlite {
    reader: Mutex<Connection>,
    writer: Arc<tokio::sync::Mutex<Connection>>,
}

fn query(
    connection: &Connection,
    statement: &str,
    parameters: &[impl rusqlite::ToSql],
) -> Result<Vec<Row>> {
    let mut statement = connection.prepare_cached(statement).map_err(failed)?;
    let width = statement.column_count();
    let rows = statement.query_map(params_from_iter(parameters), |row| {
        (0..width).map(|index| row.get(index)).collect()
    });
    rows.and_then(Iterator::collect).map_err(failed)
}

impl Sqlite {
    pub fn open(path: &str) -> Result<Sqlite> {
        let placed = |cause: &dyn std::fmt::Display| failed(format!("{path}: {cause}"));
        // SQLite would make it readable by all.
        OpenOptions::new()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path)
            .map_err(|cause| placed(&cause))?;
        let open = || Connection::open(path).map_err(|cause| placed(&cause));
        let mut writer = open()?;
        writer.pragma_update(None, "journal_mode", "wal").map_err(|cause| placed(&cause))?;
        let change =
            writer.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
        change.execute_batch(schema::START).map_err(failed)?;
        let version = query(&change, schema::VERSION, &[""; 0])?.concat();
        change.execute_batch(&schema::upgrade(version.first())?).map_err(failed)?;
        change.commit().map_err(failed)?;
        Ok(Sqlite { reader: open()?.into(), writer: Arc::new(writer.into()) })
    }

    pub fn read(&self, statement: &str, parameters: &[&str]) -> Result<Vec<Row>> {
        query(&self.reader.lock(), statement, parameters)
    }

    pub async fn write(&self, statement: &'static str, parameters: &[&str]) -> Result<Vec<Row>> {
        let parameters: Vec<_> = parameters.iter().map(ToString::to_string).collect();
        let writer = self.writer.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || query(&writer, statement, &parameters))
            .await
            .map_err(failed)?
    }
}
