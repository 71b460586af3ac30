//! What a master knows of each minion: its key, its grains, and its part of the mine.

use hostctl_api::KeyState;
use hostctl_value::Value;

use crate::{Records, Result, Row, columns, from_word, now, packed, random_hex, unpacked};

/// A minion's key, with what belongs to it.
pub struct MinionRecord {
    pub id: String,
    pub state: KeyState,
    /// The public key, as PEM.
    pub key: String,
    /// Random text from which, with the master's key, the session's keys are derived.
    pub seed: String,
    /// The last other key that was offered for this id, or nothing.
    pub denied: String,
    pub grains: Option<Packed>,
}

/// Data as the database holds it, which takes a fraction of the memory that a [`Value`] does.
#[derive(Clone, PartialEq)]
pub struct Packed(std::sync::Arc<str>);

impl Packed {
    pub fn new(value: &Value) -> Packed {
        Packed(packed(value).into())
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn value(&self) -> Result<Value> {
        unpacked(&self.0)
    }
}

fn record(row: Row) -> Result<MinionRecord> {
    let [id, state, key, seed, denied, grains] = columns(row)?;
    let grains = (!grains.is_empty()).then(|| Packed(grains.into()));
    Ok(MinionRecord { id, state: from_word(state)?, key, seed, denied, grains })
}

impl Records {
    /// A tenant's minions, in order of id.
    pub async fn minions(&self, tenant: &str) -> Result<Vec<MinionRecord>> {
        let statement = "SELECT minion, state, public_key, seed, denied, grains FROM hostctl_minions \
                         WHERE tenant = $1 ORDER BY minion";
        self.read(statement, &[tenant]).await?.into_iter().map(record).collect()
    }

    pub async fn minion(&self, tenant: &str, id: &str) -> Result<Option<MinionRecord>> {
        let statement = "SELECT minion, state, public_key, seed, denied, grains FROM hostctl_minions \
                         WHERE tenant = $1 AND minion = $2";
        self.read(statement, &[tenant, id]).await?.pop().map(record).transpose()
    }

    pub async fn count_keys(&self, tenant: &str, state: KeyState) -> Result<usize> {
        let statement =
            "SELECT CAST(count(*) AS TEXT) FROM hostctl_minions WHERE tenant = $1 AND state = $2";
        let found = self.read(statement, &[tenant, &state.to_string()]).await?;
        found.concat().concat().parse().map_err(crate::failed)
    }

    /// Keeps a key, unless the id has one. Says whether it did.
    pub async fn add_key(
        &self,
        tenant: &str,
        id: &str,
        key: &str,
        state: KeyState,
    ) -> Result<bool> {
        let statement = "INSERT INTO hostctl_minions VALUES ($1, $2, $3, $4, $5, '', '') \
                         ON CONFLICT DO NOTHING RETURNING minion";
        self.changes(statement, &[tenant, id, &state.to_string(), key, &random_hex()?]).await
    }

    /// Changes a key's state, which ends its sessions. Says whether it had another.
    pub async fn set_key_state(&self, tenant: &str, id: &str, state: KeyState) -> Result<bool> {
        let statement = "UPDATE hostctl_minions SET state = $1, seed = $2, grains = '' \
                         WHERE tenant = $3 AND minion = $4 AND state <> $1 RETURNING minion";
        let is_changed =
            self.changes(statement, &[&state.to_string(), &random_hex()?, tenant, id]).await?;
        if state != KeyState::Accepted {
            self.clear_mine(tenant, id, None).await?;
        }
        Ok(is_changed)
    }

    /// Gives a key another state, if it is still this key and still pending. Says whether it was.
    pub async fn settle_pending_key(
        &self,
        tenant: &str,
        id: &str,
        key: &str,
        state: KeyState,
    ) -> Result<bool> {
        let statement = "UPDATE hostctl_minions SET state = $1 WHERE tenant = $2 AND minion = $3 \
                         AND public_key = $4 AND state = 'pending' RETURNING minion";
        self.changes(statement, &[&state.to_string(), tenant, id, key]).await
    }

    pub async fn note_denied_key(&self, tenant: &str, id: &str, key: &str) -> Result<()> {
        let statement = "UPDATE hostctl_minions SET denied = $1 WHERE tenant = $2 AND minion = $3";
        self.write(statement, &[key, tenant, id]).await.map(drop)
    }

    /// Forgets a minion's key, grains and mine. Says whether it had a key.
    pub async fn delete_key(&self, tenant: &str, id: &str) -> Result<bool> {
        let statement =
            "DELETE FROM hostctl_minions WHERE tenant = $1 AND minion = $2 RETURNING minion";
        let is_deleted = self.changes(statement, &[tenant, id]).await?;
        self.clear_mine(tenant, id, None).await.map(|()| is_deleted)
    }

    /// The digests of the keys that have been imported. Such a key stays deleted once it is.
    pub async fn imports(&self, tenant: &str) -> Result<Vec<String>> {
        Ok(self
            .read("SELECT sha256 FROM hostctl_imports WHERE tenant = $1", &[tenant])
            .await?
            .concat())
    }

    pub async fn note_import(&self, tenant: &str, digest: &str) -> Result<()> {
        let statement = "INSERT INTO hostctl_imports VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.write(statement, &[tenant, digest]).await.map(drop)
    }

    pub async fn keep_grains(&self, tenant: &str, id: &str, grains: Option<&Packed>) -> Result<()> {
        let statement = "UPDATE hostctl_minions SET grains = $1 \
                         WHERE tenant = $2 AND minion = $3 AND state = 'accepted'";
        self.write(statement, &[grains.map_or("", |grains| &grains.0), tenant, id]).await.map(drop)
    }

    pub async fn keep_mine(
        &self,
        tenant: &str,
        id: &str,
        function: &str,
        value: &Value,
    ) -> Result<()> {
        let statement = "INSERT INTO hostctl_mine VALUES ($1, $2, $3, $4) \
                         ON CONFLICT (tenant, minion, fun) DO UPDATE SET answer = excluded.answer";
        self.write(statement, &[tenant, id, function, &packed(value)]).await.map(drop)
    }

    /// Forgets one function of a minion's mine, or all.
    pub async fn clear_mine(&self, tenant: &str, id: &str, function: Option<&str>) -> Result<()> {
        let statement =
            "DELETE FROM hostctl_mine WHERE tenant = $1 AND minion = $2 AND $3 IN (fun, '')";
        self.write(statement, &[tenant, id, function.unwrap_or_default()]).await.map(drop)
    }

    /// The names of the functions in a minion's mine.
    pub async fn mine_functions(&self, tenant: &str, id: &str) -> Result<Vec<String>> {
        let statement =
            "SELECT fun FROM hostctl_mine WHERE tenant = $1 AND minion = $2 ORDER BY fun";
        Ok(self.read(statement, &[tenant, id]).await?.concat())
    }

    /// Each minion's value of one function, in order of id.
    pub async fn mine(&self, tenant: &str, function: &str) -> Result<Vec<(String, Packed)>> {
        let statement = "SELECT minion, answer FROM hostctl_mine WHERE tenant = $1 AND fun = $2 ORDER BY minion";
        let entry = |row| columns(row).map(|[id, value]| (id, Packed(value.into())));
        self.read(statement, &[tenant, function]).await?.into_iter().map(entry).collect()
    }

    /// Says whether no replica has met this request before, and remembers it.
    pub async fn claim_request(&self, digest: &str) -> Result<bool> {
        let statement =
            "INSERT INTO hostctl_requests VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING digest";
        self.changes(statement, &[digest, &now()]).await
    }

    /// Forgets a request that could not be carried out, so that it can be sent again.
    pub async fn release_request(&self, digest: &str) -> Result<()> {
        self.write("DELETE FROM hostctl_requests WHERE digest = $1", &[digest]).await.map(drop)
    }

    /// Forgets the requests that are too old to be accepted again.
    pub async fn forget_requests(&self, before: jiff::Timestamp) -> Result<()> {
        let statement = "DELETE FROM hostctl_requests WHERE received < $1";
        self.write(statement, &[&format!("{before:.0}")]).await.map(drop)
    }
}
