//! A minion whose key is accepted, and the proof that a request is its own.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use hostctl_api::KeyState;
use hostctl_records::{MinionRecord, Packed};
use hostctl_value::{Map, Value};
use hostctl_wire::msgpack::{bytes_in, text_in};
use hostctl_wire::{Grant, PublicKey, TOKEN_TEXT, WireError};
use parking_lot::Mutex;

use crate::{Master, Result};

/// How many of a minion's requests are remembered. Any that is older than those is refused.
const REMEMBERED: usize = 256;

/// What a master holds in memory for a minion.
pub struct Minion {
    pub id: String,
    pub key: PublicKey,
    pub grant: Grant,
    seed: String,
    /// The result of [`Grant::proof`].
    pub proof: OnceLock<Vec<u8>>,
    /// The `tok` that has been verified.
    token: OnceLock<Vec<u8>>,
    pub grains: Mutex<Option<Packed>>,
    /// Where it last signed in from.
    pub address: Mutex<Option<IpAddr>>,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    /// The time and the end of the HMAC of each request.
    requests: VecDeque<(i64, [u8; 8])>,
    /// The latest time of those that have been forgotten.
    forgotten: i64,
}

impl Minion {
    /// Checks that an opened message has this minion's id and its token.
    pub fn verify(&self, load: &Value) -> hostctl_wire::Result<()> {
        let token = bytes_in(load, "tok")?;
        if text_in(load, "id")? != self.id {
            return Err(WireError::NotAuthentic);
        }
        if self.token.get().is_none_or(|known| known != token) {
            self.key.verify_x931(TOKEN_TEXT, token)?;
            _ = self.token.set(token.into());
        }
        Ok(())
    }

    /// Says whether these very bytes have come no more than `repeats` times, and remembers them.
    pub fn is_fresh(&self, time: i64, sealed: &[u8], repeats: usize) -> bool {
        let (mut recent, request) =
            (self.recent.lock(), (time, sealed.last_chunk().copied().unwrap_or_default()));
        if time < recent.forgotten
            || recent.requests.iter().filter(|each| **each == request).count() > repeats
        {
            return false;
        }
        if recent.requests.len() == REMEMBERED {
            let oldest = recent.requests.pop_front().unwrap_or_default();
            recent.forgotten = recent.forgotten.max(oldest.0);
        }
        recent.requests.push_back(request);
        true
    }

    /// The grains of its last request for pillar, with its true id.
    pub fn known_grains(&self) -> Option<Map> {
        let packed = self.grains.lock().clone()?;
        let Value::Map(mut grains) = packed.value().ok()? else { return None };
        grains.insert("id", &self.id);
        Some(grains)
    }
}

impl Master {
    pub(crate) fn known(&self, id: &str) -> Option<Arc<Minion>> {
        self.minions.read().get(id).cloned()
    }

    pub(crate) fn accepted(&self) -> Vec<Arc<Minion>> {
        self.minions.read().values().cloned().collect()
    }

    /// Brings one minion in memory in line with its record.
    fn adopt(&self, id: &str, record: Option<MinionRecord>) -> Result<()> {
        let Some(record) = record.filter(|record| record.state == KeyState::Accepted) else {
            if self.minions.write().remove(id).is_some() {
                self.subscribers.ask_to_sign_in(id);
            }
            return Ok(());
        };
        if let Some(known) = self.known(id).filter(|known| known.seed == record.seed) {
            *known.grains.lock() = record.grains;
            return Ok(());
        }
        let grant = Grant {
            publish_port: self.publish_port,
            publish_key: self.pki.derive("publish", &record.seed),
            session_key: self.pki.derive("session", &record.seed),
        };
        let (proof, token, address, recent) = Default::default();
        let (key, grains) = (PublicKey::from_pem(&record.key)?, record.grains.into());
        let minion = Minion {
            id: id.into(),
            key,
            grant,
            seed: record.seed,
            proof,
            token,
            grains,
            address,
            recent,
        };
        self.minions.write().insert(id.into(), minion.into());
        Ok(())
    }

    /// Reads one minion from the database again.
    pub(crate) async fn refresh(&self, id: &str) -> Result<Option<Arc<Minion>>> {
        let _turn = self.refreshing.lock().await;
        self.adopt(id, self.records().minion(&self.name, id).await?)?;
        Ok(self.known(id))
    }

    pub(crate) async fn refresh_all(&self) -> Result<()> {
        let _turn = self.refreshing.lock().await;
        let mut gone: std::collections::HashSet<_> = self.minions.read().keys().cloned().collect();
        for record in self.records().minions(&self.name).await? {
            gone.remove(&record.id);
            self.adopt(&record.id.clone(), Some(record))?;
        }
        gone.iter().try_for_each(|id| self.adopt(id, None))
    }
}
