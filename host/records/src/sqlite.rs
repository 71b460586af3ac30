//! The embedded database. With a write-ahead log a read never waits, so it needs no thread.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::mpsc;

use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior, params_from_iter};
use tokio::sync::oneshot;

use crate::{Result, Row, failed, schema};

pub struct Sqlite {
    reader: Mutex<Connection>,
    writer: mpsc::Sender<Change>,
}

struct Change {
    statement: &'static str,
    parameters: Vec<String>,
    done: oneshot::Sender<Result<Vec<Row>>>,
}

/// Makes the changes that are waiting in one transaction, so that a burst waits for the disk once.
fn keep_writing(connection: &Connection, changes: &mpsc::Receiver<Change>) {
    const MAX_BATCH: usize = 1000;
    let run = |statement| query(connection, statement, &[""; 0]);
    while let Ok(first) = changes.recv() {
        let batch: Vec<_> = [first].into_iter().chain(changes.try_iter().take(MAX_BATCH)).collect();
        let begun = run("BEGIN IMMEDIATE");
        let make = |change: &Change| match connection.is_autocommit() {
            // An error such as a full disk has ended the transaction.
            true => Err(failed("its transaction was rolled back")),
            false => query(connection, change.statement, &change.parameters),
        };
        let results: Vec<_> = batch.iter().map(make).collect();
        let committed = begun.and_then(|_| run("COMMIT"));
        if !connection.is_autocommit() {
            _ = run("ROLLBACK");
        }
        for (change, result) in batch.into_iter().zip(results) {
            _ = change.done.send(result.and_then(|rows| committed.clone().map(|_| rows)));
        }
    }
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
        let (reader, (sender, changes)) = (open()?, mpsc::channel());
        writer.set_prepared_statement_cache_capacity(32);
        std::thread::Builder::new()
            .spawn(move || keep_writing(&writer, &changes))
            .map_err(failed)?;
        Ok(Sqlite { reader: reader.into(), writer: sender })
    }

    pub fn read(&self, statement: &str, parameters: &[&str]) -> Result<Vec<Row>> {
        query(&self.reader.lock(), statement, parameters)
    }

    pub async fn write(&self, statement: &'static str, parameters: &[&str]) -> Result<Vec<Row>> {
        let parameters = parameters.iter().map(ToString::to_string).collect();
        let (done, result) = oneshot::channel();
        self.writer.send(Change { statement, parameters, done }).map_err(failed)?;
        result.await.map_err(failed)?
    }
}
