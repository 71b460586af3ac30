//! A minion's requests, once it has signed in.

use std::time::{SystemTime, UNIX_EPOCH};

use hostctl_value::{Map, Value, map};

use crate::msgpack::bytes_of;
use crate::seal::random;
use crate::{Algorithms, BAD_LOAD, Grant, PrivateKey, PublicKey, Result, WireError};

/// What a minion signs to make the `tok` of its requests.
pub const TOKEN_TEXT: &[u8] = b"salt";

/// What a minion has after a sign-in.
pub struct Session {
    pub id: String,
    pub grant: Grant,
    pub master: PublicKey,
    pub algorithms: Algorithms,
    pub token: Vec<u8>,
}

impl Session {
    pub fn new(id: &str, own: &PrivateKey, grant: Grant, master: PublicKey) -> Result<Session> {
        let (token, algorithms) = (own.sign_x931(TOKEN_TEXT)?, Algorithms::default());
        Ok(Session { id: id.into(), grant, master, algorithms, token })
    }

    /// Makes a request of a command and its `fields`, and gives its nonce too.
    pub fn envelope(&self, command: &str, fields: Map) -> (Value, String) {
        let nonce = hex::encode(random::<16>());
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let mut load = map! {
            "cmd" => command, "id" => &self.id, "nonce" => &nonce, "ts" => now as i64,
            "tok" => Value::Bytes(self.token.clone()),
        };
        load.extend(fields);
        let load = Value::Bytes(self.grant.session_key.seal("", &load.into()));
        let mut envelope =
            map! { "enc" => "aes", "version" => 3, "id" => &self.id, "load" => load };
        envelope.extend(self.algorithms.fields());
        (envelope.into(), nonce)
    }

    /// Reads the reply to the request with this nonce. A pillar needs
    /// [`open_pillar`](crate::open_pillar).
    pub fn open(&self, reply: &Value, nonce: &str) -> Result<Value> {
        if reply.as_str() == Some(BAD_LOAD) {
            return Err(WireError::SignInAgain);
        }
        self.grant.session_key.open(nonce, bytes_of(reply).ok_or(WireError::NotAuthentic)?)
    }
}
