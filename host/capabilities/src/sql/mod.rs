//! Queries with parameters, on connections that are kept for the next one.

mod metered;
mod mysql;
mod postgres;
mod postgres_script;
mod sqlite;

use std::collections::HashMap;

use hostctl_config::{Database, Driver};
use hostctl_sdk::sql::Rows;
use hostctl_value::Value;
use parking_lot::Mutex;
use tokio::runtime::Runtime;

use crate::{Bounds, Error, Result};

pub struct Query<'a> {
    pub statement: &'a str,
    pub parameters: &'a [Value],
    pub bounds: Bounds,
}

trait Connection: Send {
    /// Clears what the last query left in the session, which also shows that it is still open.
    fn reset(&mut self, bounds: Bounds) -> Result<()>;
    fn query(&mut self, query: &Query) -> Result<Rows>;
}

/// The idle connections, by name.
#[derive(Default)]
pub struct Pool(Mutex<HashMap<String, Vec<Box<dyn Connection>>>>);

impl Pool {
    pub fn query(&self, name: &str, database: &Database, query: &Query) -> Result<Rows> {
        if query.parameters.iter().any(|parameter| !parameter.is_scalar()) {
            return Err(Error::Failed("a parameter of a query cannot be a list or a map".into()));
        }
        let idle = || self.0.lock();
        let kept = idle().get_mut(name).and_then(Vec::pop);
        let kept = kept.and_then(|mut kept| kept.reset(query.bounds).is_ok().then_some(kept));
        let mut connection = match (kept, database.driver) {
            (Some(kept), _) => kept,
            (None, Driver::Mysql) => Box::new(mysql::Session::open(database, query.bounds)?),
            (None, Driver::Postgres) => Box::new(postgres::Session::open(database, query.bounds)?),
            (None, Driver::Sqlite3) => Box::new(sqlite::Session::open(database)?),
        };
        // After a failure the connection may be anywhere in a reply, so it is dropped.
        let rows = connection.query(query)?;
        idle().entry(name.into()).or_default().push(connection);
        Ok(rows)
    }
}

/// Gathers rows up to the size limit.
struct Collector {
    rows: Rows,
    size: usize,
    limit: usize,
}

impl Collector {
    fn new(columns: impl IntoIterator<Item = impl Into<String>>, bounds: Bounds) -> Collector {
        let columns = columns.into_iter().map(Into::into).collect();
        Collector { rows: Rows { columns, rows: vec![] }, size: 0, limit: bounds.size }
    }

    fn add(&mut self, row: Vec<Value>) -> Result<()> {
        self.size += size_of::<Value>() + row.iter().map(weight).sum::<usize>();
        self.rows.rows.push(row);
        if self.size > self.limit { Err(Error::TooLarge(self.limit)) } else { Ok(()) }
    }
}

fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Str(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(items) => items.iter().map(weight).sum(),
            Value::Map(map) => map.keys().chain(map.values()).map(weight).sum(),
            _ => 0,
        }
}

/// Drives one connection, and only while it is asked to. Dropping it closes the socket, whatever
/// the server is still sending.
struct Driving(Option<Runtime>);

impl Driving {
    fn new() -> Result<Driving> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(Driving(Some(
            runtime.map_err(|cause| Error::failed("cannot open a connection", cause))?,
        )))
    }

    fn within<T>(&self, bounds: Bounds, work: impl Future<Output = Result<T>>) -> Result<T> {
        let timed = async { tokio::time::timeout_at(bounds.deadline.into(), work).await };
        let runtime = self.0.as_ref().expect("the runtime is taken only by drop");
        runtime.block_on(timed).map_err(|_| Error::TooSlow(bounds.time))?
    }
}

impl Drop for Driving {
    /// The default would wait for a name server that does not answer.
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// By way of its digits, so that 0.1 does not become 0.10000000149.
fn widened(number: f32) -> Value {
    number.to_string().parse::<f64>().ok().into()
}
