//! MySQL and MariaDB.

use hostctl_config::Database;
use hostctl_sdk::sql::Rows;
use hostctl_value::{BigInt, Value};
use hostctl_web::Trust;
use mysql_async::consts::ColumnType;
use mysql_async::prelude::Queryable;
use mysql_async::{ClientIdentity, Column, Conn, OptsBuilder, SslOpts, Value as Cell};

use super::{Collector, Connection, Driving, Query};
use crate::{Bounds, Error, Result};

const BINARY_CHARACTER_SET: u16 = 63;

pub struct Session {
    connection: Conn,
    driving: Driving,
}

fn failed(error: mysql_async::Error) -> Error {
    if let Some(fault) = hostctl_web::tls::certificate_fault(&error) {
        return Error::failed("MySQL", fault);
    }
    match error {
        mysql_async::Error::Server(cause) => Error::failed("MySQL", cause.message),
        mysql_async::Error::Io(mysql_async::IoError::Io(cause)) => Error::failed("MySQL", cause),
        mysql_async::Error::Io(cause) => Error::failed("MySQL", cause),
        // This one quotes what the server sent.
        mysql_async::Error::Driver(mysql_async::DriverError::UnexpectedPacket { .. }) => {
            Error::failed("MySQL", "the server's answer makes no sense")
        }
        other => Error::failed("MySQL", other),
    }
}

impl Session {
    pub fn open(database: &Database, bounds: Bounds) -> Result<Session> {
        let host = database.host.as_deref().unwrap_or("localhost");
        let options = OptsBuilder::default()
            .ip_or_hostname(host)
            .socket(Some(host).filter(|host| host.starts_with('/')))
            .tcp_port(database.port.unwrap_or(3306))
            .prefer_socket(false)
            .max_allowed_packet(Some(bounds.size))
            .user(database.user.as_ref())
            .pass(database.password.as_ref().map(|password| password.reveal()).transpose()?)
            .db_name(Some(&database.database));
        let required = encryption(database)?;
        let driving = Driving::new()?;
        let connection = driving.within(bounds, async {
            if required.is_some() || host.starts_with('/') {
                return Conn::new(options.ssl_opts(required)).await.map_err(failed);
            }
            // As MySQL's own client does by default: TLS if the server has it, unchecked.
            let unchecked = SslOpts::default()
                .with_danger_accept_invalid_certs(true)
                .with_danger_skip_domain_validation(true);
            match Conn::new(options.clone().ssl_opts(unchecked)).await {
                Err(
                    mysql_async::Error::Driver(mysql_async::DriverError::NoClientSslFlagFromServer)
                    | mysql_async::Error::Io(_),
                ) => Conn::new(options).await,
                opened => opened,
            }
            .map_err(failed)
        })?;
        Ok(Session { connection, driving })
    }
}

fn encryption(database: &Database) -> Result<Option<SslOpts>> {
    if !database.tls && database.ca_file.is_none() && database.identity.is_none() {
        return Ok(None);
    }
    let roots = Trust::in_file_or_system(database.ca_file.as_deref()).roots()?;
    let identity = database.identity.clone();
    let options = SslOpts::default()
        .with_disable_built_in_roots(true)
        .with_root_certs(roots.iter().map(|root| root.to_vec().into()).collect())
        .with_client_identity(
            identity.map(|(chain, key)| ClientIdentity::new(chain.into(), key.into())),
        );
    Ok(Some(options))
}

impl Connection for Session {
    fn reset(&mut self, bounds: Bounds) -> Result<()> {
        self.driving
            .within(bounds, async { self.connection.reset().await.map(drop).map_err(failed) })
    }

    fn query(&mut self, &Query { statement, parameters, bounds }: &Query) -> Result<Rows> {
        self.driving.within(bounds, async {
            let parameters: Vec<_> = parameters.iter().map(cell).collect();
            let mut result =
                self.connection.exec_iter(statement, parameters).await.map_err(failed)?;
            let columns = result.columns_ref().to_vec();
            let mut collector = Collector::new(columns.iter().map(Column::name_str), bounds);
            let cut_off = |error: mysql_async::Error| {
                let is_too_large = error.to_string().contains("larger than max_allowed_packet");
                if is_too_large { Error::TooLarge(bounds.size) } else { failed(error) }
            };
            while let Some(row) = result.next().await.map_err(cut_off)? {
                collector.add(row.unwrap().into_iter().zip(&columns).map(value).collect())?;
            }
            Ok(collector.rows)
        })
    }
}

fn cell(value: &Value) -> Cell {
    match value {
        Value::Null => Cell::NULL,
        Value::Bool(flag) => flag.into(),
        Value::Int(number) => number.into(),
        Value::Float(number) => number.into(),
        Value::Bytes(bytes) => bytes.into(),
        text => text.to_string().into(),
    }
}

fn value((cell, column): (Cell, &Column)) -> Value {
    use ColumnType::{MYSQL_TYPE_DATE, MYSQL_TYPE_JSON, MYSQL_TYPE_NEWDECIMAL};
    let is_binary = column.character_set() == BINARY_CHARACTER_SET
        && !matches!(column.column_type(), MYSQL_TYPE_JSON | MYSQL_TYPE_NEWDECIMAL);
    match cell {
        Cell::NULL => Value::Null,
        Cell::Int(number) => number.into(),
        Cell::UInt(number) => BigInt::from(number).into(),
        Cell::Float(number) => super::widened(number),
        Cell::Double(number) => number.into(),
        Cell::Bytes(bytes) if is_binary => Value::Bytes(bytes),
        Cell::Bytes(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        Cell::Date(year, month, day, 0, 0, 0, 0) if column.column_type() != MYSQL_TYPE_DATE => {
            format!("{year:04}-{month:02}-{day:02} 00:00:00").into()
        }
        Cell::Date(..) => cell.as_sql(true).trim_matches('\'').into(),
        Cell::Time(is_negative, days, hours, minutes, seconds, micros) => {
            let (sign, hours) = (if is_negative { "-" } else { "" }, days * 24 + u32::from(hours));
            let fraction = if micros > 0 { format!(".{micros:06}") } else { String::new() };
            format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{fraction}").into()
        }
    }
}
