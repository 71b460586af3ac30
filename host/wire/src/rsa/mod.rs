//! The RSA keys of masters and minions.

mod aws_lc;

use aws_lc::{Key, Operation, Padding};
use aws_lc_rs::digest::{self, Digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hostctl_value::Value;
use num_bigint::BigUint;

use crate::{Result, WireError};

/// In bytes. The upper bound limits the work that a stranger's key can cause.
const KEY_SIZES: std::ops::RangeInclusive<usize> = 256..=1024;
const MAX_PEM: usize = 16 << 10;
const FAILED: WireError = WireError::Key("an operation with it failed");

/// The hash in a signature or in OAEP. Minions in FIPS mode use SHA-224.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hash {
    #[default]
    Sha1,
    Sha224,
}

impl Hash {
    /// Reads a name such as `OAEP-SHA1`, whose `scheme` is `OAEP`.
    pub fn named(scheme: &str, name: &str) -> Result<Hash> {
        let mut all = [Hash::Sha1, Hash::Sha224].into_iter();
        all.find(|hash| hash.name(scheme) == name).ok_or(WireError::Algorithm)
    }

    pub fn name(self, scheme: &str) -> String {
        format!("{scheme}-{}", if self == Hash::Sha1 { "SHA1" } else { "SHA224" })
    }

    fn of(self, message: &[u8]) -> Digest {
        match self {
            Hash::Sha1 => digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, message),
            Hash::Sha224 => digest::digest(&digest::SHA224, message),
        }
    }
}

/// The algorithms that a minion has chosen.
#[derive(Clone, Copy, Default)]
pub struct Algorithms {
    pub wrapping: Hash,
    pub signing: Hash,
}

impl Algorithms {
    pub(crate) fn read(message: &Value) -> Result<Algorithms> {
        let named = |field, scheme| {
            let name = message.get(field).map(Value::to_string);
            name.map_or(Ok(Hash::Sha1), |name| Hash::named(scheme, &name))
        };
        Ok(Algorithms {
            wrapping: named("enc_algo", "OAEP")?,
            signing: named("sig_algo", "PKCS1v15")?,
        })
    }

    pub(crate) fn fields(self) -> [(&'static str, String); 2] {
        [("enc_algo", self.wrapping.name("OAEP")), ("sig_algo", self.signing.name("PKCS1v15"))]
    }
}

fn read_pem(text: &str, kind: &str) -> Result<Key> {
    let parse = || {
        let (_, rest) = (text.len() <= MAX_PEM).then_some(text)?.split_once("-----BEGIN ")?;
        let (label, rest) = rest.split_once("-----").filter(|(label, _)| label.ends_with(kind))?;
        let body: String = rest.split_once("-----END")?.0.split_whitespace().collect();
        Key::parse(label, &STANDARD.decode(body).ok()?)
    };
    let key = parse().ok_or(WireError::Key("it is not an RSA key in PEM, with no passphrase"))?;
    let is_sized = KEY_SIZES.contains(&key.size());
    is_sized.then_some(key).ok_or(WireError::Key("it must have from 2048 to 8192 bits"))
}

fn pem_lines(der: &[u8]) -> String {
    der.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect()
}

pub(crate) fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

/// A message in the padding of ANSI X9.31, which Salt uses with no hash.
fn x931_padded(size: usize, message: &[u8]) -> Vec<u8> {
    let filler = vec![0xbb; size.saturating_sub(message.len() + 3)];
    [&[0x6b], &filler[..], &[0xba], message, &[0xcc]].concat()
}

/// The modulus less `number`, in as many bytes.
fn negated(key: &Key, number: &[u8]) -> Vec<u8> {
    let rest =
        (BigUint::from_bytes_be(&key.modulus()) - BigUint::from_bytes_be(number)).to_bytes_be();
    [vec![0; key.size() - rest.len()], rest].concat()
}

/// A master's or a minion's public key.
pub struct PublicKey {
    key: Key,
    der: Vec<u8>,
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &PublicKey) -> bool {
        self.der == other.der
    }
}

impl PublicKey {
    pub fn from_pem(text: &str) -> Result<PublicKey> {
        let key = read_pem(text, "PUBLIC KEY")?;
        Ok(PublicKey { der: key.public_der().ok_or(FAILED)?, key })
    }

    /// The key as PEM, with no final newline: some minions compare the text with one that has none.
    pub fn pem(&self) -> String {
        format!("-----BEGIN PUBLIC KEY-----\n{}-----END PUBLIC KEY-----", pem_lines(&self.der))
    }

    /// What `salt-key --finger` prints for the key.
    pub fn fingerprint(&self) -> String {
        let digest = digest::digest(&digest::SHA256, pem_lines(&self.der).as_bytes());
        digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
    }

    /// Encrypts a short secret for the key's owner.
    pub fn wrap(&self, hash: Hash, secret: &[u8]) -> Result<Value> {
        self.key
            .apply(Operation::Encrypt, Padding::Oaep(hash), secret)
            .map(Value::Bytes)
            .ok_or(FAILED)
    }

    pub fn verify(&self, hash: Hash, message: &[u8], signature: &[u8]) -> Result<()> {
        self.key.verify(hash, hash.of(message).as_ref(), signature).ok_or(WireError::NotAuthentic)
    }

    /// Checks what [`PrivateKey::sign_x931`] made.
    pub fn verify_x931(&self, message: &[u8], signature: &[u8]) -> Result<()> {
        let found = self.key.apply(Operation::Encrypt, Padding::None, signature);
        let wanted = x931_padded(self.key.size(), message);
        let is_right =
            found.is_some_and(|found| found == wanted || negated(&self.key, &found) == wanted);
        is_right.then_some(()).ok_or(WireError::NotAuthentic)
    }
}

/// A master's or a minion's own key.
pub struct PrivateKey {
    key: Key,
    public: PublicKey,
}

impl PrivateKey {
    /// Makes a key of 2048 bits, as Salt does, and gives its PEM.
    pub fn generate() -> Result<String> {
        let der = KeyPair::generate(KeySize::Rsa2048)
            .and_then(|pair| pair.as_der())
            .map_err(|_| FAILED)?;
        Ok(format!(
            "-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----\n",
            pem_lines(der.as_ref())
        ))
    }

    pub fn from_pem(text: &str) -> Result<PrivateKey> {
        let key = read_pem(text, "PRIVATE KEY")?;
        let der = key.public_der().ok_or(FAILED)?;
        let public = PublicKey { key: Key::parse("PUBLIC KEY", &der).ok_or(FAILED)?, der };
        Ok(PrivateKey { key, public })
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// Decrypts what [`PublicKey::wrap`] made.
    pub fn unwrap(&self, hash: Hash, wrapped: &[u8]) -> Result<Vec<u8>> {
        self.key
            .apply(Operation::Decrypt, Padding::Oaep(hash), wrapped)
            .ok_or(WireError::NotAuthentic)
    }

    pub fn sign(&self, hash: Hash, message: &[u8]) -> Result<Vec<u8>> {
        self.key
            .apply(Operation::Sign, Padding::Pkcs1(hash), hash.of(message).as_ref())
            .ok_or(FAILED)
    }

    /// Signs a short message itself. Of the two signatures that fit, it gives the smaller.
    pub fn sign_x931(&self, message: &[u8]) -> Result<Vec<u8>> {
        let padded = x931_padded(self.key.size(), message);
        let signature = self.key.apply(Operation::Sign, Padding::None, &padded).ok_or(FAILED)?;
        Ok(negated(&self.key, &signature).min(signature))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operation_is_undone_only_by_its_own_key() {
        let [own, other] =
            [(); 2].map(|()| PrivateKey::from_pem(&PrivateKey::generate().unwrap()).unwrap());
        let public = PublicKey::from_pem(&own.public().pem()).unwrap();
        for hash in [Hash::Sha1, Hash::Sha224] {
            let Value::Bytes(wrapped) = public.wrap(hash, b"secret").unwrap() else { panic!() };
            assert_eq!(own.unwrap(hash, &wrapped).unwrap(), b"secret");
            assert!(other.unwrap(hash, &wrapped).is_err());
            public.verify(hash, b"text", &own.sign(hash, b"text").unwrap()).unwrap();
            assert!(public.verify(hash, b"text", &other.sign(hash, b"text").unwrap()).is_err());
        }
        for message in 0..16 {
            public.verify_x931(&[message], &own.sign_x931(&[message]).unwrap()).unwrap();
            assert!(public.verify_x931(&[99], &own.sign_x931(&[message]).unwrap()).is_err());
        }
        assert!(public.verify_x931(b"salt", &[0; 256]).is_err());
        assert!(PrivateKey::from_pem(&public.pem()).is_err());
    }
}
