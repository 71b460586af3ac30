//! The exchange in which a minion offers its key, and the master gives it keys for a session.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hostctl_value::{Map, Value, map};

use crate::msgpack::{MAX_CLEAR_VALUES, bytes_in, bytes_of, pack, text_in, unpack};
use crate::rsa::sha256_hex;
use crate::seal::random;
use crate::{Algorithms, PrivateKey, PublicKey, Result, SymmetricKey, WireError};

const MAX_NONCE: usize = 64;

/// A minion's request to sign in. Nothing in it is proven.
pub struct SignIn {
    pub id: String,
    /// The minion's public key, as PEM.
    pub key: String,
    pub algorithms: Algorithms,
    pub autosign_grains: Map,
    nonce: String,
    /// A secret that is wrapped to the master, which proves its key by sending it back.
    token: Option<Vec<u8>>,
}

/// What a master gives a minion whose key it has accepted.
#[derive(Clone)]
pub struct Grant {
    pub publish_port: u16,
    pub publish_key: SymmetricKey,
    pub session_key: SymmetricKey,
}

/// The master's answer to a sign-in.
pub enum Admission {
    Pending,
    Rejected,
    /// The master has no room for another key.
    Full,
    Accepted(Grant, PublicKey),
}

impl Grant {
    /// The master's signature of the publish key. It never changes, so it can be kept.
    pub fn proof(&self, master: &PrivateKey) -> Result<Vec<u8>> {
        master.sign_x931(sha256_hex(self.publish_key.text().as_bytes()).as_bytes())
    }
}

impl SignIn {
    /// A minion's own request.
    pub fn new(id: &str, key: &PublicKey) -> SignIn {
        let (algorithms, autosign_grains, token) = Default::default();
        let nonce = hex::encode(random::<16>());
        SignIn { id: id.into(), key: key.pem(), algorithms, autosign_grains, nonce, token }
    }

    pub(crate) fn read(load: &Value) -> Result<SignIn> {
        let nonce = Some(text_in(load, "nonce")?).filter(|nonce| nonce.len() <= MAX_NONCE);
        Ok(SignIn {
            id: text_in(load, "id")?.into(),
            key: text_in(load, "pub")?.into(),
            algorithms: Algorithms::read(load)?,
            autosign_grains: load
                .get("autosign_grains")
                .and_then(Value::as_map)
                .cloned()
                .unwrap_or_default(),
            nonce: nonce.ok_or(WireError::Field("nonce"))?.into(),
            token: load.get("token").and_then(bytes_of).map(Vec::from),
        })
    }

    /// The request as it is sent.
    pub fn envelope(&self) -> Value {
        let mut load = map! {
            "cmd" => "_auth", "id" => &self.id, "pub" => &self.key, "nonce" => &self.nonce,
            "autosign_grains" => self.autosign_grains.clone(),
        };
        load.extend(self.algorithms.fields());
        map! { "enc" => "clear", "version" => 3, "load" => load }.into()
    }

    fn signed(&self, master: &PrivateKey, mut load: Map) -> Result<Value> {
        load.insert("nonce", &self.nonce);
        let load = pack(&load.into());
        let signature = Value::Bytes(master.sign(self.algorithms.signing, &load)?);
        Ok(map! { "enc" => "clear", "load" => Value::Bytes(load), "sig" => signature }.into())
    }

    /// The reply to a minion that gets no keys. For [`Admission::Accepted`], use [`SignIn::accept`].
    pub fn decline(&self, master: &PrivateKey, why: &Admission) -> Result<Value> {
        let answer: Value = match why {
            Admission::Full => "full".into(),
            other => matches!(other, Admission::Pending).into(),
        };
        self.signed(master, map! { "ret" => answer })
    }

    /// The reply that gives `minion` its keys. `signer` is the key of `master_sign_pubkey`.
    pub fn accept(
        &self,
        master: &PrivateKey,
        signer: Option<&PrivateKey>,
        minion: &PublicKey,
        grant: &Grant,
        proof: &[u8],
    ) -> Result<Value> {
        let (Algorithms { wrapping, signing }, own) = (self.algorithms, master.public().pem());
        let mut load = map! {
            "enc" => "pub",
            "pub_key" => &own,
            "publish_port" => u32::from(grant.publish_port),
            "aes" => minion.wrap(wrapping, grant.publish_key.text().as_bytes())?,
            "session" => minion.wrap(wrapping, grant.session_key.text().as_bytes())?,
            "sig" => Value::Bytes(proof.into()),
        };
        // A token for another master does not open. The minion then says that the key has changed.
        if let Some(Ok(token)) = self.token.as_ref().map(|token| master.unwrap(wrapping, token)) {
            load.insert("token", minion.wrap(wrapping, &token)?);
        }
        if let Some(signer) = signer {
            load.insert("pub_sig", STANDARD.encode(signer.sign(signing, own.as_bytes())?));
        }
        self.signed(master, load)
    }

    /// Reads the master's reply. With `pinned`, it must be from that master.
    pub fn admission(
        &self,
        reply: &Value,
        own: &PrivateKey,
        pinned: Option<&PublicKey>,
    ) -> Result<Admission> {
        let (packed, Algorithms { wrapping, signing }) =
            (bytes_in(reply, "load")?, self.algorithms);
        let load = unpack(packed, MAX_CLEAR_VALUES)?;
        let master = text_in(&load, "pub_key").ok().map(PublicKey::from_pem).transpose()?;
        for key in pinned.into_iter().chain(&master) {
            key.verify(signing, packed, bytes_in(reply, "sig")?)?;
        }
        if text_in(&load, "nonce")? != self.nonce {
            return Err(WireError::NotAuthentic);
        }
        let Some(master) = master else {
            return match load.get("ret").ok_or(WireError::Field("ret"))? {
                Value::Bool(true) => Ok(Admission::Pending),
                Value::Bool(false) => Ok(Admission::Rejected),
                _ => Ok(Admission::Full),
            };
        };
        let key = |field| SymmetricKey::from_text(&own.unwrap(wrapping, bytes_in(&load, field)?)?);
        let port = load.get("publish_port").and_then(|port| port.to_string().parse().ok());
        let grant = Grant {
            publish_port: port.ok_or(WireError::Field("publish_port"))?,
            publish_key: key("aes")?,
            session_key: key("session")?,
        };
        let digest = sha256_hex(grant.publish_key.text().as_bytes());
        master.verify_x931(digest.as_bytes(), bytes_in(&load, "sig")?)?;
        Ok(Admission::Accepted(grant, master))
    }
}
