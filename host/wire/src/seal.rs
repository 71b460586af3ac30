//! Salt's symmetric cryptography: AES-192-CBC, and then HMAC-SHA256.

use aws_lc_rs::cipher::{
    AES_192, DecryptionContext, PaddedBlockDecryptingKey, PaddedBlockEncryptingKey,
    UnboundCipherKey,
};
use aws_lc_rs::iv::FixedLength;
use aws_lc_rs::{hmac, rand};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hostctl_value::Value;

use crate::msgpack::{MAX_VALUES, pack_into, unpack};
use crate::{Result, WireError};

const CIPHER_KEY: usize = 24;
const KEY: usize = CIPHER_KEY + 32;
const IV: usize = 16;
const TAG: usize = 32;
const PREFIX: &[u8] = b"pickle::";

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).expect("AWS-LC aborts if it has no randomness");
    bytes
}

/// A key for requests, for jobs, or for one pillar.
#[derive(Clone)]
pub struct SymmetricKey([u8; KEY]);

impl SymmetricKey {
    pub fn random() -> SymmetricKey {
        SymmetricKey(random())
    }

    /// The key that `secret` gives for this `purpose`. It tells nothing of any other.
    pub fn derive(secret: &[u8], purpose: &str) -> SymmetricKey {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA512, secret), purpose.as_bytes());
        SymmetricKey(std::array::from_fn(|index| tag.as_ref()[index]))
    }

    /// Reads a key in the form in which it travels.
    pub fn from_text(text: &[u8]) -> Result<SymmetricKey> {
        let bytes = STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(SymmetricKey).ok_or(WireError::Key("it is not 56 bytes in base64"))
    }

    pub fn text(&self) -> String {
        STANDARD.encode(self.0)
    }

    fn cipher(&self) -> UnboundCipherKey {
        UnboundCipherKey::new(&AES_192, &self.0[..CIPHER_KEY]).expect("the key has 24 bytes")
    }

    fn authenticator(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.0[CIPHER_KEY..])
    }

    /// Encrypts a value. `nonce` is that of the request which it answers, or empty.
    pub fn seal(&self, nonce: &str, value: &Value) -> Vec<u8> {
        let mut text = [PREFIX, nonce.as_bytes()].concat();
        pack_into(value, &mut text);
        let key = PaddedBlockEncryptingKey::cbc_pkcs7(self.cipher());
        let context = key.and_then(|key| key.encrypt(&mut text)).expect("CBC takes any length");
        let iv: &[u8] = (&context).try_into().expect("CBC has an IV");
        let mut sealed = Vec::with_capacity(IV + text.len() + TAG);
        sealed.extend_from_slice(iv);
        sealed.extend_from_slice(&text);
        sealed.extend_from_slice(hmac::sign(&self.authenticator(), &sealed).as_ref());
        sealed
    }

    /// Whether this key sealed it. The comparison takes constant time.
    pub fn has_sealed(&self, sealed: &[u8]) -> bool {
        let parts = sealed.split_last_chunk::<TAG>();
        parts.is_some_and(|(body, tag)| hmac::verify(&self.authenticator(), body, tag).is_ok())
    }

    /// Decrypts what [`SymmetricKey::seal`] made with the same nonce, once its HMAC is right.
    pub fn open(&self, nonce: &str, sealed: &[u8]) -> Result<Value> {
        let body = self.has_sealed(sealed).then(|| &sealed[..sealed.len() - TAG]);
        let (iv, text) =
            body.and_then(<[u8]>::split_first_chunk::<IV>).ok_or(WireError::NotAuthentic)?;
        let (mut text, context) = (text.to_vec(), DecryptionContext::Iv128(FixedLength::from(iv)));
        let key = PaddedBlockDecryptingKey::cbc_pkcs7(self.cipher());
        let plain = key.ok().and_then(|key| key.decrypt(&mut text, context).ok());
        let packed =
            plain.and_then(|plain| plain.strip_prefix(PREFIX)?.strip_prefix(nonce.as_bytes()));
        unpack(packed.ok_or(WireError::NotAuthentic)?, MAX_VALUES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_nonce_and_bytes_open() {
        let (key, value) = (SymmetricKey::random(), Value::from("text"));
        let sealed = key.seal("one", &value);
        assert_eq!(key.open("one", &sealed).unwrap(), value);
        assert!(key.open("two", &sealed).is_err());
        assert!(SymmetricKey::random().open("one", &sealed).is_err());
        for index in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[index] ^= 1;
            assert!(matches!(key.open("one", &changed), Err(WireError::NotAuthentic)));
            assert!(matches!(key.open("one", &sealed[..index]), Err(WireError::NotAuthentic)));
        }
    }
}
