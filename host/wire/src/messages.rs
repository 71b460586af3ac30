//! The envelopes of requests, and the forms of a pillar and of a job.

use hostctl_value::{Map, Value, map};

use crate::msgpack::{MAX_VALUES, bytes_in, pack, text_in, unpack};
use crate::{Algorithms, Hash, PrivateKey, PublicKey, Result, SignIn, SymmetricKey, WireError};

/// The reply, in the clear, that makes a minion sign in and try once more.
pub const BAD_LOAD: &str = "bad load";

/// A request as it arrives.
pub enum Envelope {
    SignIn(SignIn),
    Sealed(Sealed),
}

/// A request under a session key.
pub struct Sealed {
    /// Whose key it is said to be under.
    pub id: String,
    pub algorithms: Algorithms,
    pub load: Vec<u8>,
}

impl Envelope {
    /// Reads a request. Only a sign-in may be in the clear.
    pub fn read(envelope: &Value) -> Result<Envelope> {
        let kind = text_in(envelope, "enc")?;
        if envelope.get("version").and_then(Value::as_int).is_none_or(|version| version < 3) {
            return Err(WireError::OldVersion);
        }
        match (kind, envelope.get("load")) {
            ("clear", Some(load)) if text_in(load, "cmd")? == "_auth" => {
                SignIn::read(load).map(Envelope::SignIn)
            }
            ("aes", _) => Ok(Envelope::Sealed(Sealed {
                id: text_in(envelope, "id")?.into(),
                algorithms: Algorithms::read(envelope)?,
                load: bytes_in(envelope, "load")?.into(),
            })),
            _ => Err(WireError::Malformed("only a sign-in may be in the clear")),
        }
    }
}

/// The reply to `_pillar`. It is signed, and under a new key that only `minion` can unwrap.
pub fn seal_pillar(
    pillar: Map,
    nonce: &str,
    master: &PrivateKey,
    minion: &PublicKey,
    algorithms: Algorithms,
) -> Result<Value> {
    let key = SymmetricKey::random();
    let wrapped = minion.wrap(algorithms.wrapping, key.text().as_bytes())?;
    let data =
        pack(&map! { "key" => wrapped.clone(), "pillar" => pillar, "nonce" => nonce }.into());
    let signature = Value::Bytes(master.sign(algorithms.signing, &data)?);
    let sealed = key.seal("", &map! { "data" => Value::Bytes(data), "sig" => signature }.into());
    Ok(map! { "key" => wrapped, "pillar" => Value::Bytes(sealed) }.into())
}

/// Reads what [`seal_pillar`] made for the request with this nonce.
pub fn open_pillar(
    reply: &Value,
    nonce: &str,
    master: &PublicKey,
    minion: &PrivateKey,
    algorithms: Algorithms,
) -> Result<Value> {
    if reply.as_str() == Some(BAD_LOAD) {
        return Err(WireError::SignInAgain);
    }
    let key =
        SymmetricKey::from_text(&minion.unwrap(algorithms.wrapping, bytes_in(reply, "key")?)?)?;
    let signed = key.open("", bytes_in(reply, "pillar")?)?;
    master.verify(algorithms.signing, bytes_in(&signed, "data")?, bytes_in(&signed, "sig")?)?;
    let data = unpack(bytes_in(&signed, "data")?, MAX_VALUES)?;
    if data.get("key") != reply.get("key") || text_in(&data, "nonce")? != nonce {
        return Err(WireError::NotAuthentic);
    }
    data.get("pillar").cloned().ok_or(WireError::Field("pillar"))
}

/// A job as it is sent, under one minion's publish key. `signer` is for `sign_pub_messages`.
pub fn seal_job(
    job: Map,
    key: &SymmetricKey,
    signer: Option<(&PrivateKey, Hash)>,
) -> Result<Vec<u8>> {
    let (load, mut envelope) = (key.seal("", &job.into()), map! { "enc" => "aes" });
    if let Some((master, hash)) = signer {
        envelope.insert("sig", Value::Bytes(master.sign(hash, &load)?));
        envelope.insert("sig_algo", hash.name("PKCS1v15"));
    }
    envelope.insert("load", Value::Bytes(load));
    Ok(pack(&envelope.into()))
}

/// Reads a job. With `signer`, it must have that master's signature.
pub fn open_job(envelope: &Value, key: &SymmetricKey, signer: Option<&PublicKey>) -> Result<Value> {
    let load = bytes_in(envelope, "load")?;
    if let Some(master) = signer {
        master.verify(Algorithms::read(envelope)?.signing, load, bytes_in(envelope, "sig")?)?;
    }
    key.open("", load)
}
