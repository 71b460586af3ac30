//! Answers a minion that offers its key.

use std::net::IpAddr;
use std::sync::Arc;

use hostctl_api::KeyState;
use hostctl_records::check_minion_id;
use hostctl_value::{Value, map};
use hostctl_wire::{Admission, PublicKey, SignIn};
use serde_json::json;

use crate::minion::Minion;
use crate::{Master, Result, autosign};

impl Master {
    pub(crate) async fn sign_in(self: &Arc<Self>, request: SignIn, peer: IpAddr) -> Result<Value> {
        check_minion_id(&request.id)?;
        let (key, master) = (PublicKey::from_pem(&request.key)?, self.clone());
        let (admitted, act) = match self.known(&request.id).filter(|known| known.key == key) {
            Some(minion) => (Ok(minion), "accept"),
            None => self.admit(&request, &key, peer).await?,
        };
        let data = map! {
            "id" => &request.id, "act" => act, "pub" => key.pem(), "result" => matches!(act, "accept" | "pend"),
        };
        let reply = self.in_turn(move |_, _| {
            let own = &master.pki.key;
            let minion = match admitted {
                Ok(minion) => minion,
                Err(why) => return Ok(request.decline(own, &why)?),
            };
            *minion.address.lock() = Some(peer);
            let proof = minion.proof.get().cloned().map_or_else(|| minion.grant.proof(own), Ok)?;
            let proof = minion.proof.get_or_init(|| proof);
            Ok(request.accept(
                own,
                master.pki.signer.as_ref(),
                &minion.key,
                &minion.grant,
                proof,
            )?)
        });
        let reply = reply.await?;
        self.fire("salt/auth", data).await;
        Ok(reply)
    }

    /// Decides about a key that is not known to be accepted, and gives the word for the event too.
    async fn admit(
        &self,
        request: &SignIn,
        key: &PublicKey,
        peer: IpAddr,
    ) -> Result<(std::result::Result<Arc<Minion>, Admission>, &'static str)> {
        // Each answer costs a signature, and anyone may ask for one.
        self.strangers.lock().await.tick().await;
        let (records, settings, id, pem) =
            (self.records(), self.settings(), &request.id, key.pem());
        let audit = |action: &str| {
            self.audit(json!({"action": action, "minion": id, "fingerprint": key.fingerprint(), "peer": peer}))
        };
        let record = records.minion(&self.name, id).await?;
        if let Some(other) = record.as_ref().filter(|record| record.key != pem) {
            if other.denied != pem {
                audit("key denied")?;
                records.note_denied_key(&self.name, id, &pem).await?;
            }
            return Ok((Err(Admission::Rejected), "denied"));
        }
        let known = record.map(|record| record.state);
        let state = known
            .filter(|state| *state != KeyState::Pending)
            .unwrap_or_else(|| autosign::decide(&settings, request));
        if known != Some(state) {
            let limit = if state == KeyState::Accepted {
                settings.max_minions
            } else {
                settings.max_pending_keys
            };
            if limit > 0 && records.count_keys(&self.name, state).await? >= limit {
                return Ok((Err(Admission::Full), "full"));
            }
            audit(&format!("key {state}"))?;
            match known {
                None => records.add_key(&self.name, id, &pem, state).await?,
                Some(_) => records.settle_pending_key(&self.name, id, &pem, state).await?,
            };
            self.announce_minion(id).await;
        }
        // Another sign-in may have taken the id meanwhile, so the record has the last word.
        Ok(match self.refresh(id).await?.filter(|minion| minion.key == *key) {
            Some(minion) => (Ok(minion), "accept"),
            None if state == KeyState::Rejected => (Err(Admission::Rejected), "reject"),
            None => (Err(Admission::Pending), "pend"),
        })
    }
}
