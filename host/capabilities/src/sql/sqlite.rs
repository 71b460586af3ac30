//! SQLite, read-only, and confined to the one file.

use std::time::Instant;

use hostctl_config::Database;
use hostctl_sdk::sql::Rows;
use hostctl_value::Value;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::Value as Cell;
use rusqlite::{ErrorCode, OpenFlags};

use super::{Collector, Connection, Query};
use crate::{Bounds, Error, Result};

pub struct Session(rusqlite::Connection);

fn failed(cause: rusqlite::Error) -> Error {
    Error::failed("SQLite", cause)
}

impl Session {
    pub fn open(database: &Database) -> Result<Session> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection =
            rusqlite::Connection::open_with_flags(&database.database, flags).map_err(failed)?;
        // Even a read-only connection can attach another file, or write a copy of its own.
        let only_queries = |context: AuthContext| match context.action {
            AuthAction::Select
            | AuthAction::Read { .. }
            | AuthAction::Function { .. }
            | AuthAction::Recursive => Authorization::Allow,
            _ => Authorization::Deny,
        };
        connection.authorizer(Some(only_queries)).map_err(failed)?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0).map_err(failed)?;
        Ok(Session(connection))
    }
}

impl Connection for Session {
    fn reset(&mut self, _: Bounds) -> Result<()> {
        Ok(())
    }

    fn query(&mut self, &Query { statement, parameters, bounds }: &Query) -> Result<Rows> {
        let failed = |cause: rusqlite::Error| match cause.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => Error::TooSlow(bounds.time),
            Some(ErrorCode::TooBig) => Error::TooLarge(bounds.size),
            _ => failed(cause),
        };
        self.0.busy_timeout(bounds.time_left()?).map_err(failed)?;
        self.0
            .progress_handler(1000, Some(move || Instant::now() > bounds.deadline))
            .map_err(failed)?;
        self.0
            .set_limit(Limit::SQLITE_LIMIT_LENGTH, bounds.size.try_into().unwrap_or(i32::MAX))
            .map_err(failed)?;
        let mut statement = self.0.prepare(statement).map_err(failed)?;
        let (mut collector, width) =
            (Collector::new(statement.column_names(), bounds), statement.column_count());
        let mut rows = statement
            .query(rusqlite::params_from_iter(parameters.iter().map(cell)))
            .map_err(failed)?;
        while let Some(row) = rows.next().map_err(failed)? {
            let values = (0..width).map(|index| row.get(index).map(value).map_err(failed));
            collector.add(values.collect::<Result<_>>()?)?;
        }
        Ok(collector.rows)
    }
}

fn cell(value: &Value) -> Cell {
    match value {
        Value::Null => Cell::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Bytes(bytes) => bytes.clone().into(),
        text => text.to_string().into(),
    }
}

fn value(cell: Cell) -> Value {
    match cell {
        Cell::Null => Value::Null,
        Cell::Integer(number) => number.into(),
        Cell::Real(number) => number.into(),
        Cell::Text(text) => text.into(),
        Cell::Blob(bytes) => Value::Bytes(bytes),
    }
}
