//! An operator's decisions about keys.

use hostctl_api::{Key, KeyAction, KeyChange, KeyList, KeyState};
use hostctl_records::check_minion_id;
use hostctl_value::map;
use hostctl_wire::PublicKey;
use serde_json::json;

use crate::error::invalid;
use crate::{Master, Result, Sender};

impl Master {
    pub async fn keys(&self) -> Result<KeyList> {
        let mut keys = Vec::new();
        for record in self.records().minions(&self.name).await? {
            for (state, pem) in [(record.state, &record.key), (KeyState::Denied, &record.denied)] {
                if !pem.is_empty() {
                    let fingerprint = PublicKey::from_pem(pem)?.fingerprint();
                    keys.push(Key { minion: record.id.clone(), state, fingerprint });
                }
            }
        }
        Ok(KeyList { master: self.pki.key.public().fingerprint(), keys })
    }

    /// Carries out a decision, and gives the ids whose keys it changed.
    pub async fn change_keys(&self, sender: &Sender, change: &KeyChange) -> Result<Vec<String>> {
        let (KeyChange { action, minions }, records, mut changed) =
            (change, self.records(), Vec::new());
        minions.iter().try_for_each(|id| check_minion_id(id)).map_err(invalid)?;
        self.audit(
            json!({"action": format!("key {action}"), "sender": sender.name, "minions": minions}),
        )?;
        for id in minions {
            let is_changed = match action {
                KeyAction::Accept => {
                    records.set_key_state(&self.name, id, KeyState::Accepted).await
                }
                KeyAction::Reject => {
                    records.set_key_state(&self.name, id, KeyState::Rejected).await
                }
                KeyAction::Delete => records.delete_key(&self.name, id).await,
            };
            // The key may have changed even if what followed has failed.
            self.refresh(id).await?;
            self.announce_minion(id).await;
            if is_changed? {
                self.fire(
                    "salt/key",
                    map! { "id" => id, "act" => action.to_string(), "result" => true },
                )
                .await;
                changed.push(id.clone());
            }
        }
        Ok(changed)
    }
}
