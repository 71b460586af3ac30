//! The connections on which minions wait for jobs. Each copy of a job is under its minion's own key,
//! so a subscriber that gives a false name gets only ciphertext.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use hostctl_records::{check_minion_id, next_microsecond};
use hostctl_value::Map;
use hostctl_wire::{Claim, Hash, Link, Publisher, SymmetricKey, WireError, seal_job};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::minion::Minion;
use crate::{Master, Result};

/// How many jobs may wait for one connection. With more, it is closed.
const BACKLOG: usize = 1024;

#[derive(Clone)]
enum Delivery {
    Job(Arc<Minion>, Map),
    /// A job that no key opens, which is the only way to make a minion sign in again.
    SignIn,
}

/// The open subscriptions, by the id that each has given. `salt-call` opens one beside its daemon's.
#[derive(Default)]
pub struct Subscribers(Mutex<HashMap<String, Vec<mpsc::Sender<Delivery>>>>);

impl Subscribers {
    fn send(&self, id: &str, delivery: &Delivery) {
        if let Some(all) = self.0.lock().get_mut(id) {
            all.retain(|each| each.try_send(delivery.clone()).is_ok());
        }
    }

    pub fn deliver(&self, minion: &Arc<Minion>, job: &Map) {
        self.send(&minion.id, &Delivery::Job(minion.clone(), job.clone()));
    }

    pub fn ask_to_sign_in(&self, id: &str) {
        self.send(id, &Delivery::SignIn);
    }

    fn forget_closed(&self, id: &str) {
        let mut all = self.0.lock();
        let own = all.entry(id.into()).or_default();
        own.retain(|each| !each.is_closed());
        if own.is_empty() {
            all.remove(id);
        }
    }
}

impl Master {
    /// The accepted minions in whose names this replica has a subscription.
    pub fn connected(&self) -> Vec<String> {
        let accepted = self.accepted();
        let subscribers = self.subscribers.0.lock();
        accepted
            .iter()
            .map(|minion| minion.id.clone())
            .filter(|id| subscribers.contains_key(id))
            .collect()
    }

    /// Finds whose publish key has sealed a claim, which does not say.
    async fn claimant(&self, sealed: Vec<u8>, peer: IpAddr) -> Result<String> {
        let mut candidates = self.accepted();
        let find = move |_: &_, _: &_| {
            // It has most likely just signed in from there.
            candidates.sort_by_cached_key(|minion| *minion.address.lock() != Some(peer));
            let found =
                candidates.iter().find(|minion| minion.grant.publish_key.has_sealed(&sealed));
            // After a swap of masters this is usual. The minion signs in, and connects again.
            let minion = found.ok_or(WireError::Closed)?;
            minion.verify(&minion.grant.publish_key.open("", &sealed)?)?;
            Ok(minion.id.clone())
        };
        self.in_turn(find).await
    }

    fn sealed(&self, delivery: Delivery) -> Result<Vec<u8>> {
        let settings = self.settings();
        let (key, mut job) = match delivery {
            Delivery::SignIn => (SymmetricKey::random(), Map::new()),
            Delivery::Job(minion, mut job) => {
                // The master has matched the target, and the minion need not learn of any other.
                job.insert("tgt", vec![&minion.id]);
                job.insert("tgt_type", "list");
                (minion.grant.publish_key.clone(), job)
            }
        };
        // A minion drops a serial that is not above its last, even after a restart of the master.
        job.insert("serial", next_microsecond());
        let hash = settings
            .sign_pub_messages
            .then(|| Hash::named("PKCS1v15", &settings.publish_signing_algorithm));
        Ok(seal_job(job, &key, hash.transpose()?.map(|hash| (&self.pki.key, hash)))?)
    }

    pub(crate) async fn send_jobs(self: Arc<Self>, link: Link, peer: IpAddr) -> Result<()> {
        let (mut publisher, claim) = Publisher::accept(link).await?;
        let id = match claim {
            Claim::Named(id) => check_minion_id(&id).map(|()| id)?,
            Claim::Sealed(sealed) => self.claimant(sealed, peer).await?,
        };
        let (sender, mut deliveries) = mpsc::channel(BACKLOG);
        if self.known(&id).is_none() {
            _ = sender.try_send(Delivery::SignIn);
        }
        self.subscribers.0.lock().entry(id.clone()).or_default().push(sender);
        let send_all = async {
            loop {
                let next = tokio::select! { next = deliveries.recv() => next, () = publisher.closed() => None };
                let Some(delivery) = next else { return Ok(()) };
                publisher.send(&self.sealed(delivery)?).await?;
            }
        };
        let ended = send_all.await;
        deliveries.close();
        self.subscribers.forget_closed(&id);
        ended
    }
}
