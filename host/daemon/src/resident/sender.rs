//! The thread that sends events and kept returns, so that a slow master holds up nothing else.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use hostctl_value::Map;

use crate::client::Client;
use crate::{Result, returns};

const KEPT_RETURNS_INTERVAL: Duration = Duration::from_secs(10);

pub enum Outgoing {
    Fire(Map),
    SendKeptReturns,
}

pub fn start(client: Arc<Client>, queue: usize) -> Result<SyncSender<Outgoing>> {
    let (sender, receiver) = sync_channel(queue);
    let work = move || {
        let mut next = Instant::now() + KEPT_RETURNS_INTERVAL;
        loop {
            let wait = next.checked_duration_since(Instant::now());
            if let Some(Ok(Outgoing::Fire(event))) = wait.map(|wait| receiver.recv_timeout(wait)) {
                _ = client
                    .fire(event)
                    .inspect_err(|cause| tracing::warn!("an event is dropped: {cause}"));
            } else {
                _ = returns::send_kept(&client)
                    .inspect_err(|cause| tracing::debug!("returns wait: {cause}"));
                next = Instant::now() + KEPT_RETURNS_INTERVAL;
            }
        }
    };
    std::thread::Builder::new().spawn(work)?;
    Ok(sender)
}
