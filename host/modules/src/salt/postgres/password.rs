//! A role's password, in the forms that PostgreSQL stores.

use std::num::NonZeroU32;

use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_lowstate::{Failure, Result};
use hostctl_value::Value;
use md5::{Digest, Md5};

use crate::arguments::Argument;

const SCRAM: &str = "SCRAM-SHA-256";
/// PostgreSQL's own default.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();

/// The `encrypted` argument.
#[derive(Clone, Copy)]
pub enum Hashing {
    Md5,
    Scram,
    Clear,
}

impl Argument for Hashing {
    const WANTED: &str = "md5, scram-sha-256, true or false";

    fn read(value: &Value) -> Option<Hashing> {
        match (value, value.as_str()) {
            (Value::Bool(true), _) | (_, Some("md5")) => Some(Hashing::Md5),
            (_, Some("scram-sha-256")) => Some(Hashing::Scram),
            (Value::Bool(false), _) => Some(Hashing::Clear),
            _ => None,
        }
    }
}

/// The verifier of RFC 5803.
fn scram(password: &str, iterations: NonZeroU32, salt: &[u8]) -> String {
    let (prepared, mut salted) =
        (stringprep::saslprep(password).unwrap_or(password.into()), [0; 32]);
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, iterations, salt, prepared.as_bytes(), &mut salted);
    let sign = |label: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &salted), label);
    let stored = digest::digest(&digest::SHA256, sign(b"Client Key").as_ref());
    let [salt, stored, server] = [salt, stored.as_ref(), sign(b"Server Key").as_ref()]
        .map(|bytes| BASE64_STANDARD.encode(bytes));
    format!("{SCRAM}${iterations}:{salt}${stored}:{server}")
}

impl Hashing {
    /// What the server is to store. It is `old` if that is already for this password.
    pub fn verifier(self, role: &str, password: &str, old: Option<&str>) -> Result<String> {
        let old_terms = || {
            let (iterations, salt) =
                old?.strip_prefix(SCRAM)?.split('$').nth(1)?.split_once(':')?;
            Some((iterations.parse().ok()?, BASE64_STANDARD.decode(salt).ok()?))
        };
        Ok(match self {
            Hashing::Md5 if !password.starts_with("md5") => {
                format!("md5{}", hex::encode(Md5::digest([password, role].concat())))
            }
            Hashing::Scram if !password.starts_with(SCRAM) => {
                let same = old_terms().map(|(iterations, salt)| scram(password, iterations, &salt));
                let mut salt = [0; 16];
                getrandom::fill(&mut salt).map_err(Failure::new)?;
                same.filter(|same| Some(&**same) == old)
                    .unwrap_or_else(|| scram(password, ITERATIONS, &salt))
            }
            _ => password.into(),
        })
    }
}
