//! RSA by AWS-LC. The OpenPGP library's own is several times slower, and its timing depends on the
//! key (RUSTSEC-2023-0071).

use aws_lc_rs::rsa::{Pkcs1PrivateDecryptingKey, PrivateDecryptingKey};
use pgp::composed::{Esk, Message, PlainSessionKey, SignedSecretKey};
use pgp::crypto::checksum;
use pgp::packet::PublicKeyEncryptedSessionKey;
use pgp::types::{KeyDetails, KeyId, PkeskBytes, PlainSecretParams, PublicParams, SecretParams};
use rsa::pkcs8::EncodePrivateKey;
use rsa::traits::PublicKeyParts;
use rsa::{BigUint, RsaPrivateKey};

pub struct Key {
    id: KeyId,
    private: Pkcs1PrivateDecryptingKey,
}

/// Those that AWS-LC takes, which is from 2048 bits up.
pub fn keys_in(key: &SignedSecretKey) -> impl Iterator<Item = Key> {
    let subkeys =
        key.secret_subkeys.iter().filter_map(|each| convert(&each.key, each.key.secret_params()));
    subkeys.chain(convert(&key.primary_key, key.primary_key.secret_params()))
}

fn convert(key: &impl KeyDetails, secret: &SecretParams) -> Option<Key> {
    let (PublicParams::RSA(public), SecretParams::Plain(PlainSecretParams::RSA(secret))) =
        (key.public_params(), secret)
    else {
        return None;
    };
    let (d, p, q, _) = secret.to_bytes().ok()?;
    let [d, p, q] = [d, p, q].map(|bytes| BigUint::from_bytes_be(&bytes));
    let whole = RsaPrivateKey::from_components(
        public.key.n().clone(),
        public.key.e().clone(),
        d,
        vec![p, q],
    );
    let private =
        PrivateDecryptingKey::from_pkcs8(whole.ok()?.to_pkcs8_der().ok()?.as_bytes()).ok()?;
    Some(Key { id: key.legacy_key_id(), private: Pkcs1PrivateDecryptingKey::new(private).ok()? })
}

/// Nothing, if the message is not for one of these keys. A session key that does not open gives
/// `Some(None)`, so that it is not tried again with the library's RSA.
pub fn session_key(keys: &[Key], message: &Message) -> Option<Option<PlainSessionKey>> {
    let Message::Encrypted { esk, .. } = message else { return None };
    let recipients = esk.iter().filter_map(|packet| match packet {
        Esk::PublicKeyEncryptedSessionKey(PublicKeyEncryptedSessionKey::V3 {
            id,
            values: PkeskBytes::Rsa { mpi },
            ..
        }) => Some((id, mpi)),
        _ => None,
    });
    let mut attempts = recipients
        .flat_map(|(id, sealed)| {
            let own = keys.iter().filter(move |key| id.is_wildcard() || *id == key.id);
            own.map(move |key| key.open(sealed.as_ref()))
        })
        .peekable();
    attempts.peek()?;
    Some(attempts.flatten().next())
}

impl Key {
    /// Inside are the cipher's number, the session key and a checksum (RFC 9580, section 5.1.3).
    fn open(&self, sealed: &[u8]) -> Option<PlainSessionKey> {
        let size = self.private.key_size_bytes();
        // OpenPGP drops a number's leading zeros.
        let sealed = [&vec![0; size.checked_sub(sealed.len())?], sealed].concat();
        let mut buffer = vec![0; size];
        let (cipher, rest) = self.private.decrypt(&sealed, &mut buffer).ok()?.split_first()?;
        let (key, sum) = rest.split_last_chunk()?;
        checksum::simple(*sum, key).ok()?;
        Some(PlainSessionKey::V3_4 { sym_alg: (*cipher).into(), key: key.into() })
    }
}
