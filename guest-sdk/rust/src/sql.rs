//! Queries on the connections that the operator granted.

use serde::de::DeserializeOwned;

use crate::{Map, Result, Value, imports};

/// The result of a query. Binary columns are bytes. Dates, times and decimals are text.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

impl Rows {
    /// Reads each row into a type whose fields are named after the columns.
    pub fn parse<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        let named = |row: Vec<Value>| Value::from(self.columns.iter().zip(row).collect::<Map>());
        self.rows.into_iter().map(|row| Ok(named(row).parse()?)).collect()
    }
}

/// Runs a statement on the connection that the operator granted under this name. `parameters` are
/// bound to the database's own placeholders: `?`, or `$1` in PostgreSQL.
pub fn query(connection: &str, statement: &str, parameters: &[Value]) -> Result<Rows> {
    imports::query(connection, statement, parameters)
}
