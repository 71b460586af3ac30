//! What replicas tell each other, through PostgreSQL's LISTEN and NOTIFY. With SQLite there is only
//! one server, so nothing is told.

use std::time::Duration;

use hostctl_value::Value;
use tokio::sync::mpsc;

use crate::postgres::Postgres;
use crate::{Backend, Records, Result, now, packed, random_hex, unpacked};

/// PostgreSQL refuses a payload of 8,000 bytes. A longer notice goes through a table.
const MAX_INLINE: usize = 7900;
const STORED: char = '#';
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// How often a quiet connection is checked, since a dead one would be quiet too.
const CHECK_PAUSE: Duration = Duration::from_secs(10);

/// What a replica hears.
pub enum Heard {
    Notice(Value),
    /// It has begun to listen. It may have missed notices before that.
    Listening,
}

impl Records {
    /// Whether other servers may use this database too.
    pub fn is_shared(&self) -> bool {
        matches!(self.0, Backend::Postgres(_))
    }

    /// Tells every replica, this one included.
    pub async fn announce(&self, notice: &Value) -> Result<()> {
        let Backend::Postgres(postgres) = &self.0 else { return Ok(()) };
        let mut payload = packed(notice);
        if payload.len() > MAX_INLINE {
            let id = format!("{STORED}{}", random_hex()?);
            postgres
                .query("INSERT INTO hostctl_notices VALUES ($1, $2, $3)", &[&id, &now(), &payload])
                .await?;
            payload = id;
        }
        postgres.query("SELECT pg_notify('hostctl', $1)::text", &[&payload]).await.map(drop)
    }

    /// Sends on what replicas announce, until nobody receives it.
    pub async fn listen(&self, heard: mpsc::Sender<Heard>) {
        let Backend::Postgres(postgres) = &self.0 else { return };
        while let Err(cause) = listen_once(postgres, &heard).await {
            tracing::error!("the other replicas cannot be heard: {cause}");
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    pub async fn forget_notices(&self, before: jiff::Timestamp) -> Result<()> {
        let statement = "DELETE FROM hostctl_notices WHERE sent < $1";
        self.write(statement, &[&format!("{before:.0}")]).await.map(drop)
    }
}

async fn listen_once(postgres: &Postgres, heard: &mpsc::Sender<Heard>) -> Result<()> {
    let mut listener = postgres.listen("LISTEN hostctl").await?;
    let mut next = Heard::Listening;
    while heard.send(next).await.is_ok() {
        let mut payload = loop {
            match tokio::time::timeout(CHECK_PAUSE, listener.next()).await {
                Ok(payload) => break payload?,
                Err(_) => listener.check().await?,
            }
        };
        if payload.starts_with(STORED) {
            let found = postgres
                .query("SELECT body FROM hostctl_notices WHERE id = $1", &[&payload])
                .await?;
            payload = found.concat().concat();
        }
        next = Heard::Notice(unpacked(&payload)?);
    }
    Ok(())
}
