//! The database that replicas share.

use std::error::Error;
use std::time::Duration;

use deadpool_postgres::{Manager, Pool};
use hostctl_config::Database;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Connection, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{RecordsError, Result, Row, failed, schema};

const CONNECTIONS: usize = 16;
/// For a connection and an answer together.
const PATIENCE: Duration = Duration::from_secs(5);
/// Replicas that start together take turns at the schema. The number is arbitrary.
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(4507)";

pub struct Postgres {
    pool: Pool,
    config: tokio_postgres::Config,
    tls: Option<MakeRustlsConnect>,
}

/// A connection of its own, which receives notifications.
pub struct Listener {
    client: Client,
    payloads: mpsc::UnboundedReceiver<String>,
}

impl Listener {
    fn new<S, T>((client, mut connection): (Client, Connection<S, T>)) -> Listener
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (sender, payloads) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(Ok(message)) =
                std::future::poll_fn(|context| connection.poll_message(context)).await
            {
                if let AsyncMessage::Notification(notification) = message {
                    _ = sender.send(notification.payload().to_owned());
                }
            }
        });
        Listener { client, payloads }
    }

    pub async fn next(&mut self) -> Result<String> {
        self.payloads.recv().await.ok_or_else(|| failed("it has closed the connection"))
    }

    pub async fn check(&self) -> Result<()> {
        within_time(async { self.client.batch_execute("").await.map_err(explained) }).await
    }
}

/// The driver's own text is as short as "db error".
fn explained(error: impl Error + 'static) -> RecordsError {
    if let Some(fault) = hostctl_web::tls::certificate_fault(&error) {
        return failed(fault);
    }
    let deepest = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    failed(deepest.map_or(error.to_string(), ToString::to_string))
}

impl Postgres {
    pub async fn open(database: &Database) -> Result<Postgres> {
        let mut config = tokio_postgres::Config::new();
        config
            .host(database.host.as_deref().unwrap_or("localhost"))
            .port(database.port.unwrap_or(5432));
        config.dbname(&database.database).application_name("hostctl");
        config.connect_timeout(PATIENCE).tcp_user_timeout(PATIENCE);
        database.user.iter().for_each(|user| _ = config.user(user));
        if let Some(password) = &database.password {
            config.password(password.reveal().map_err(failed)?);
        }
        let tls = if database.tls || database.ca_file.is_some() {
            config.ssl_mode(SslMode::Require);
            let tls =
                hostctl_web::Trust::in_file_or_system(database.ca_file.as_deref()).client_config();
            Some(MakeRustlsConnect::new(tls.map_err(failed)?))
        } else {
            None
        };
        let manager = match tls.clone() {
            Some(tls) => Manager::new(config.clone(), tls),
            None => Manager::new(config.clone(), NoTls),
        };
        let pool = Pool::builder(manager).max_size(CONNECTIONS).build().map_err(failed)?;
        let mut client = within_time(async { pool.get().await.map_err(explained) }).await?;
        let change = client.transaction().await.map_err(explained)?;
        change
            .batch_execute(&format!("{TAKE_TURN}; {}", schema::START))
            .await
            .map_err(explained)?;
        let found = change.query_opt(schema::VERSION, &[]).await.map_err(explained)?;
        let version = found.map(|row| row.try_get(0)).transpose().map_err(explained)?;
        change.batch_execute(&schema::upgrade(version.as_ref())?).await.map_err(explained)?;
        change.commit().await.map_err(explained)?;
        Ok(Postgres { pool, config, tls })
    }

    /// Opens a connection, and runs a LISTEN on it.
    pub async fn listen(&self, statement: &str) -> Result<Listener> {
        within_time(async {
            let listener = match self.tls.clone() {
                Some(tls) => self.config.connect(tls).await.map(Listener::new),
                None => self.config.connect(NoTls).await.map(Listener::new),
            };
            let listener = listener.map_err(explained)?;
            listener.client.batch_execute(statement).await.map_err(explained)?;
            Ok(listener)
        })
        .await
    }

    pub async fn query(&self, statement: &str, parameters: &[&str]) -> Result<Vec<Row>> {
        within_time(async {
            let client = self.pool.get().await.map_err(explained)?;
            let statement = client.prepare_cached(statement).await.map_err(explained)?;
            let parameters: Vec<_> =
                parameters.iter().map(|text| text as &(dyn ToSql + Sync)).collect();
            let rows = client.query(&statement, &parameters).await.map_err(explained)?;
            let texts = |row: &tokio_postgres::Row| {
                (0..row.len()).map(|index| row.try_get(index).map_err(explained)).collect()
            };
            rows.iter().map(texts).collect()
        })
        .await
    }
}

async fn within_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| failed(format!("it gave no answer within {} s", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, work).await.map_err(late)?
}
