//! PostgreSQL.

use std::error::Error as StdError;

use futures_util::TryStreamExt;
use hostctl_config::Database;
use hostctl_sdk::sql::Rows;
use hostctl_value::{DEFAULT_DEPTH, Value, json};
use hostctl_web::Trust;
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::config::SslMode;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{FromSql, Kind, Type};
use tokio_postgres::{Client, Column};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::metered::{Meter, Metered, Socket};
use super::{Collector, Connection, Driving, Query, postgres_script};
use crate::{Bounds, Error, Result};

/// `BEGIN` spares the server's log a warning where no transaction is open.
const RESET: &str = "BEGIN; ROLLBACK; CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ALL; \
    UNLISTEN *; SELECT pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES";

pub struct Session {
    client: Client,
    driving: Driving,
    meter: Meter,
    /// Whether the driver has prepared statements of its own, to look up a type of the site's.
    knows_types: bool,
}

fn failed(error: tokio_postgres::Error) -> Error {
    if let Some(fault) = hostctl_web::tls::certificate_fault(&error) {
        return Error::failed("PostgreSQL", fault);
    }
    match (error.as_db_error(), error.source()) {
        (Some(cause), _) => Error::failed("PostgreSQL", cause.message()),
        (_, Some(cause)) => Error::failed("PostgreSQL", format_args!("{error}: {cause}")),
        _ => Error::failed("PostgreSQL", error),
    }
}

impl Session {
    pub fn open(database: &Database, bounds: Bounds) -> Result<Session> {
        let mut config = tokio_postgres::Config::new();
        config.dbname(&database.database).application_name("hostctl");
        database.user.iter().for_each(|user| _ = config.user(user));
        if let Some(password) = &database.password {
            config.password(password.reveal()?);
        }
        let host = database.host.as_deref().unwrap_or("localhost");
        let (driving, meter) = (Driving::new()?, Meter::new(bounds.size));
        let socket = async || {
            let opened = open_socket(host, database.port.unwrap_or(5432)).await;
            opened
                .map(|socket| Metered(socket, meter.clone()))
                .map_err(|cause| Error::failed("PostgreSQL", cause))
        };
        let is_required = database.tls || database.ca_file.is_some();
        let trust = if is_required {
            Trust::in_file_or_system(database.ca_file.as_deref())
        } else {
            Trust::Anything
        };
        let tls = MakeRustlsConnect::new(trust.client_config()?);
        let mut connect = async |mode| {
            let name = if host.starts_with('/') { "localhost" } else { host };
            let tls = MakeTlsConnect::<Metered>::make_tls_connect(&mut tls.clone(), name);
            let tls = tls.map_err(|cause| Error::failed("PostgreSQL", cause))?;
            let (client, connection) =
                config.ssl_mode(mode).connect_raw(socket().await?, tls).await.map_err(failed)?;
            tokio::spawn(connection);
            Ok(client)
        };
        let client = driving.within(bounds, async {
            if is_required {
                return connect(SslMode::Require).await;
            }
            // As libpq does by default: TLS if the server has it and lets this user in with it.
            match connect(SslMode::Prefer).await {
                Err(first) => connect(SslMode::Disable).await.map_err(|_: Error| first),
                client => client,
            }
        });
        Ok(Session {
            client: within_size(client, &meter, bounds)?,
            driving,
            meter,
            knows_types: false,
        })
    }
}

async fn open_socket(host: &str, port: u16) -> std::io::Result<Box<dyn Socket>> {
    if host.starts_with('/') {
        return Ok(Box::new(UnixStream::connect(format!("{host}/.s.PGSQL.{port}")).await?));
    }
    let stream = TcpStream::connect((host, port)).await?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

/// The driver reports a socket that was cut off only as closed.
fn within_size<T>(result: Result<T>, meter: &Meter, bounds: Bounds) -> Result<T> {
    if meter.is_past_limit() { Err(Error::TooLarge(bounds.size)) } else { result }
}

impl Connection for Session {
    fn reset(&mut self, bounds: Bounds) -> Result<()> {
        if self.knows_types {
            return Err(Error::Failed("the driver's statements are gone".into()));
        }
        self.meter.restart();
        self.driving
            .within(bounds, async { self.client.batch_execute(RESET).await.map_err(failed) })
    }

    fn query(&mut self, &Query { statement, parameters, bounds }: &Query) -> Result<Rows> {
        let mut statements = postgres_script::statements(statement, parameters)?;
        let statement = statements.pop().unwrap_or_default();
        let rows = self.driving.within(bounds, async {
            // Only within a transaction does PgBouncer keep us on one connection.
            statements.insert(0, "BEGIN".into());
            self.client.batch_execute(&statements.join(";")).await.map_err(failed)?;
            let mut prepared = self.client.prepare(&statement).await.map_err(failed)?;
            self.knows_types = prepared
                .columns()
                .iter()
                .any(|column| Type::from_oid(column.type_().oid()).is_none());
            let mut collector = Collector::new(prepared.columns().iter().map(Column::name), bounds);
            if let Some(converting) = with_conversions(&statement, prepared.columns()) {
                prepared = self.client.prepare(&converting).await.map_err(failed)?;
            }
            let rows = self.client.query_raw(&prepared, [""; 0]);
            let mut rows = Box::pin(rows.await.map_err(failed)?);
            while let Some(row) = rows.try_next().await.map_err(failed)? {
                let cells = (0..row.len()).map(|index| row.try_get(index).map(|Cell(value)| value));
                collector.add(cells.collect::<std::result::Result<_, _>>().map_err(failed)?)?;
            }
            // Behind PgBouncer, a statement that is left would be in the way of the next client.
            drop((rows, prepared));
            let end = if self.knows_types { "DEALLOCATE ALL; COMMIT" } else { "COMMIT" };
            self.client.batch_execute(end).await.map_err(failed)?;
            Ok(collector.rows)
        });
        within_size(rows, &self.meter, bounds)
    }
}

/// Rows arrive in each type's own binary form. The server is asked to turn those that [`Cell`] does
/// not know into JSON or text.
fn with_conversions(statement: &str, columns: &[Column]) -> Option<String> {
    if columns.iter().all(|column| Cell::accepts(column.type_())) {
        return None;
    }
    let names: Vec<_> = (0..columns.len()).map(|index| format!("c{index}")).collect();
    let selected = names.iter().zip(columns).map(|(name, column)| match column.type_() {
        known if Cell::accepts(known) => name.clone(),
        list if matches!(list.kind(), Kind::Array(_)) => format!("to_json({name})"),
        _ => format!("CASE WHEN {name} IS NOT NULL THEN format('%s', {name}) END"),
    });
    let selected: Vec<_> = selected.collect();
    Some(format!(
        "WITH hostctl_rows({}) AS ({statement}\n) SELECT {} FROM hostctl_rows",
        names.join(", "),
        selected.join(", ")
    ))
}

type Converted<T> = std::result::Result<T, Box<dyn StdError + Sync + Send>>;

struct Cell(Value);

impl FromSql<'_> for Cell {
    fn from_sql(kind: &Type, raw: &[u8]) -> Converted<Cell> {
        Ok(Cell(match *kind {
            Type::BOOL => bool::from_sql(kind, raw)?.into(),
            Type::INT2 => i32::from(i16::from_sql(kind, raw)?).into(),
            Type::INT4 => i32::from_sql(kind, raw)?.into(),
            Type::INT8 => i64::from_sql(kind, raw)?.into(),
            Type::FLOAT4 => super::widened(f32::from_sql(kind, raw)?),
            Type::FLOAT8 => f64::from_sql(kind, raw)?.into(),
            Type::BYTEA => Value::Bytes(raw.into()),
            // jsonb starts with the byte of its version.
            Type::JSON | Type::JSONB => {
                json::parse(str::from_utf8(raw)?.trim_start_matches('\x01'), DEFAULT_DEPTH)?
            }
            _ => str::from_utf8(raw)?.into(),
        }))
    }

    fn from_sql_null(_: &Type) -> Converted<Cell> {
        Ok(Cell(Value::Null))
    }

    fn accepts(kind: &Type) -> bool {
        let numbers = [Type::BOOL, Type::INT2, Type::INT4, Type::INT8, Type::FLOAT4, Type::FLOAT8];
        let others =
            [Type::BYTEA, Type::JSON, Type::JSONB, Type::TEXT, Type::VARCHAR, Type::BPCHAR];
        numbers.contains(kind) || others.contains(kind)
    }
}
