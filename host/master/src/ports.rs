//! Accepts minions' connections, and bounds how many there are and what each can hold.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use hostctl_wire::{Link, Meter, WireError};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::{Master, MasterError, Result};

/// What a connection may hold before it counts against its tenant's budget.
const FREE_BYTES: usize = 16 << 10;
/// A subscriber sends only its name.
const SUBSCRIPTION_BYTES: usize = 4 << 10;

/// A tenant's two ports, with the limits of their connections.
pub struct Ports {
    pub requests: TcpListener,
    pub jobs: TcpListener,
    pub connections: usize,
    pub message_bytes: usize,
}

impl Ports {
    pub(crate) fn publish_port(&self) -> u16 {
        self.jobs.local_addr().map_or(0, |address| address.port())
    }

    pub(crate) fn serve(self, master: &Arc<Master>) {
        let permits = Arc::new(Semaphore::new(self.connections));
        tokio::spawn(master.clone().accept(
            self.requests,
            permits.clone(),
            self.message_bytes,
            Master::answer_requests,
        ));
        tokio::spawn(master.clone().accept(
            self.jobs,
            permits,
            SUBSCRIPTION_BYTES,
            Master::send_jobs,
        ));
    }
}

impl Master {
    fn meter(&self) -> Meter {
        let (budget, mut lease) = (self.tenant().byte_budget(&self.services.budget).clone(), None);
        Box::new(move |held| {
            drop(lease.take());
            lease = (held > FREE_BYTES).then(|| budget.lease(held));
            !matches!(lease, Some(Err(_)))
        })
    }

    async fn accept<F: Future<Output = Result<()>> + Send + 'static>(
        self: Arc<Self>,
        listener: TcpListener,
        permits: Arc<Semaphore>,
        limit: usize,
        serve: fn(Arc<Master>, Link, IpAddr) -> F,
    ) {
        let mut is_stopping = self.services.is_stopping.clone();
        loop {
            let next = async { (permits.clone().acquire_owned().await, listener.accept().await) };
            let (permit, accepted) = tokio::select! {
                next = next => next,
                _ = is_stopping.wait_for(|is_stopping| *is_stopping) => return,
            };
            let Ok((stream, peer)) = accepted.inspect_err(|cause| {
                self.warn(format_args!("cannot accept a connection: {cause}"))
            }) else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            hostctl_wire::keep_alive(&stream);
            let (master, link) = (self.clone(), Link::new(stream, limit, Some(self.meter())));
            tokio::spawn(async move {
                match serve(master.clone(), link, peer.ip()).await {
                    Ok(()) | Err(MasterError::Wire(WireError::Closed | WireError::Io(_))) => {}
                    Err(cause) => {
                        master.warn(format_args!("the connection from {peer} is closed: {cause}"))
                    }
                }
                drop(permit);
            });
        }
    }
}
