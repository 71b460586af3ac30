//! Private keys: making them, storing them and signing with them.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self as aws, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
use aws_lc_rs::{digest, rand};
use hostctl_lowstate::{Failure, Result, fail, failure, unsupported};
use pkcs8::pkcs5::pbes2;
use pkcs8::{EncryptedPrivateKeyInfo, PrivateKeyInfo};
use x509_cert::der::Decode;
use x509_cert::der::asn1::{Any, BitString, ObjectIdentifier};
use x509_cert::der::oid::db::{rfc5912, rfc8410};
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};

use super::pem::{self, Block};
use crate::arguments::choice;

choice!(Algorithm { Rsa = "rsa", Ec = "ec", Ed25519 = "ed25519" });
choice!(Digest { Sha256 = "sha256", Sha384 = "sha384", Sha512 = "sha512" });

/// Each curve's size in bits, and the scheme whose hash is as long as the curve can use.
static CURVES: [(u32, &aws::EcdsaSigningAlgorithm, &digest::Algorithm); 3] = [
    (256, &aws::ECDSA_P256_SHA256_ASN1_SIGNING, &digest::SHA256),
    (384, &aws::ECDSA_P384_SHA384_ASN1_SIGNING, &digest::SHA384),
    (521, &aws::ECDSA_P521_SHA512_ASN1_SIGNING, &digest::SHA512),
];

/// The rounds of PBKDF2 for a passphrase, which are OpenSSL's.
const ROUNDS: u32 = 2048;

impl Digest {
    /// The names of this digest's signatures, with RSA and with a curve.
    pub fn signatures(self) -> [ObjectIdentifier; 2] {
        match self {
            Digest::Sha256 => [rfc5912::SHA_256_WITH_RSA_ENCRYPTION, rfc5912::ECDSA_WITH_SHA_256],
            Digest::Sha384 => [rfc5912::SHA_384_WITH_RSA_ENCRYPTION, rfc5912::ECDSA_WITH_SHA_384],
            Digest::Sha512 => [rfc5912::SHA_512_WITH_RSA_ENCRYPTION, rfc5912::ECDSA_WITH_SHA_512],
        }
    }

    /// Whether a signature was made with this digest, or with a scheme that has no choice of one.
    pub fn fits(self, signature: &AlgorithmIdentifierOwned) -> bool {
        signature.oid == rfc8410::ID_ED_25519 || self.signatures().contains(&signature.oid)
    }
}

pub enum Key {
    Rsa(RsaKeyPair),
    /// A key, and the index of its curve.
    Ec(EcdsaKeyPair, usize),
    Ed25519(Ed25519KeyPair),
}

/// A key, with how it was stored.
pub struct Stored {
    pub key: Key,
    pub is_pem: bool,
}

fn fault(_: impl std::error::Error) -> Failure {
    failure!("the key cannot be used")
}

impl Key {
    pub fn generate(algorithm: Algorithm, bits: Option<u32>) -> Result<Key> {
        let rsa = |size| RsaKeyPair::generate(size).map(Key::Rsa);
        let ec =
            |curve: usize| EcdsaKeyPair::generate(CURVES[curve].1).map(|key| Key::Ec(key, curve));
        let made = match (algorithm, bits) {
            (Algorithm::Rsa, None | Some(2048)) => rsa(KeySize::Rsa2048),
            (Algorithm::Rsa, Some(3072)) => rsa(KeySize::Rsa3072),
            (Algorithm::Rsa, Some(4096)) => rsa(KeySize::Rsa4096),
            (Algorithm::Ec, None | Some(256)) => ec(0),
            (Algorithm::Ec, Some(384)) => ec(1),
            (Algorithm::Ec, Some(521)) => ec(2),
            (Algorithm::Ed25519, None) => Ed25519KeyPair::generate().map(Key::Ed25519),
            _ => fail!("'keysize' is 2048, 3072 or 4096 for rsa, and 256, 384 or 521 for ec"),
        };
        made.map_err(fault)
    }

    fn from_der(der: &[u8]) -> Option<Key> {
        let rsa = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)).map(Key::Rsa);
        let ec = |curve: usize| {
            Some(Key::Ec(EcdsaKeyPair::from_private_key_der(CURVES[curve].1, der).ok()?, curve))
        };
        let ed25519 = || Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).map(Key::Ed25519).ok();
        rsa.ok().or_else(|| (0..CURVES.len()).find_map(ec)).or_else(ed25519)
    }

    /// Reads PEM or DER. A passphrase that the key does not need is passed over.
    pub fn read(bytes: &[u8], passphrase: Option<&str>) -> Result<Stored> {
        let blocks = pem::blocks(bytes);
        if blocks.iter().any(|block| !block.headers.is_empty()) {
            unsupported!(
                "the key is encrypted in OpenSSL's old way; `openssl pkcs8 -topk8` converts it"
            );
        }
        let mut der = pem::unwrapped(bytes, "PRIVATE KEY").into_iter().next().unwrap_or_default();
        if let Ok(sealed) = EncryptedPrivateKeyInfo::from_der(&der) {
            let passphrase = passphrase.ok_or_else(|| failure!("the key needs a passphrase"))?;
            der = sealed
                .decrypt(passphrase)
                .map_err(|_| failure!("the passphrase does not open the key"))?
                .as_bytes()
                .into();
        }
        let key = Key::from_der(&der).ok_or_else(|| {
            failure!(
                "it is not a private key of RSA from 2048 bits, of a NIST curve, or of Ed25519"
            )
        })?;
        Ok(Stored { key, is_pem: !blocks.is_empty() })
    }

    /// Whether the bytes hold a key that needs a passphrase.
    pub fn is_encrypted(bytes: &[u8]) -> bool {
        let ders = pem::unwrapped(bytes, "PRIVATE KEY");
        ders.first().is_some_and(|der| EncryptedPrivateKeyInfo::from_der(der).is_ok())
    }

    /// The key in PKCS #8.
    pub fn write(&self, passphrase: Option<&str>) -> Result<Block> {
        let der: Vec<u8> = match self {
            Key::Rsa(key) => key.as_der().map_err(fault)?.as_ref().into(),
            Key::Ec(key, _) => key.to_pkcs8v1().map_err(fault)?.as_ref().into(),
            Key::Ed25519(key) => key.to_pkcs8v1().map_err(fault)?.as_ref().into(),
        };
        let Some(passphrase) = passphrase else { return Ok(Block::new("PRIVATE KEY", der)) };
        let mut chance = [[0; 16]; 2];
        getrandom::fill(chance.as_flattened_mut()).map_err(Failure::new)?;
        let terms = pbes2::Parameters::pbkdf2_sha256_aes256cbc(ROUNDS, &chance[0], &chance[1])
            .map_err(Failure::new)?;
        let sealed =
            PrivateKeyInfo::from_der(&der).map_err(fault)?.encrypt_with_params(terms, passphrase);
        Ok(Block::new("ENCRYPTED PRIVATE KEY", sealed.map_err(Failure::new)?.as_bytes().into()))
    }

    /// The key's algorithm, and its size in bits where there is a choice.
    pub fn kind(&self) -> (Algorithm, Option<u32>) {
        match self {
            Key::Rsa(key) => (Algorithm::Rsa, Some(key.public_modulus_len() as u32 * 8)),
            Key::Ec(_, curve) => (Algorithm::Ec, Some(CURVES[*curve].0)),
            Key::Ed25519(_) => (Algorithm::Ed25519, None),
        }
    }

    pub fn public(&self) -> Result<SubjectPublicKeyInfoOwned> {
        let der = match self {
            Key::Rsa(key) => key.public_key().as_der(),
            Key::Ec(key, _) => key.public_key().as_der(),
            Key::Ed25519(key) => key.public_key().as_der(),
        };
        SubjectPublicKeyInfoOwned::from_der(der.map_err(fault)?.as_ref()).map_err(fault)
    }

    /// How a signature of this key is labelled.
    pub fn scheme(&self, digest: Digest) -> AlgorithmIdentifierOwned {
        let (oid, parameters) = match self {
            Key::Rsa(_) => (digest.signatures()[0], Some(Any::null())),
            Key::Ec(..) => (digest.signatures()[1], None),
            Key::Ed25519(_) => (rfc8410::ID_ED_25519, None),
        };
        AlgorithmIdentifierOwned { oid, parameters }
    }

    pub fn sign(&self, digest: Digest, message: &[u8]) -> Result<BitString> {
        let signature: Vec<u8> = match self {
            Key::Rsa(key) => {
                let padding =
                    [&aws::RSA_PKCS1_SHA256, &aws::RSA_PKCS1_SHA384, &aws::RSA_PKCS1_SHA512];
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(
                    padding[digest as usize],
                    &rand::SystemRandom::new(),
                    message,
                    &mut signature,
                )
                .map_err(fault)?;
                signature
            }
            // The library pairs each curve with one hash. ECDSA signs the number that a hash's first
            // bits make (FIPS 186-5, 6.4.1), so another hash is cut to that length, or led by zeros.
            Key::Ec(key, curve) => {
                let (hash, own) =
                    (digest::digest(CURVES[digest as usize].2, message), CURVES[*curve].2);
                let used = &hash.as_ref()[..hash.as_ref().len().min(own.output_len)];
                let number = [&vec![0; own.output_len - used.len()], used].concat();
                let number = digest::Digest::import_less_safe(&number, own).map_err(fault)?;
                key.sign_digest(&number).map_err(fault)?.as_ref().into()
            }
            Key::Ed25519(key) => key.sign(message).as_ref().into(),
        };
        BitString::from_bytes(&signature).map_err(fault)
    }
}

/// Whether the owner of a public key made this signature, with any scheme that [`Key::sign`] has.
pub fn has_signed(
    public: &SubjectPublicKeyInfoOwned,
    message: &[u8],
    signature: &BitString,
) -> bool {
    static SCHEMES: [&dyn aws::VerificationAlgorithm; 13] = [
        &aws::RSA_PKCS1_2048_8192_SHA256,
        &aws::RSA_PKCS1_2048_8192_SHA384,
        &aws::RSA_PKCS1_2048_8192_SHA512,
        &aws::ECDSA_P256_SHA256_ASN1,
        &aws::ECDSA_P256_SHA384_ASN1,
        &aws::ECDSA_P256_SHA512_ASN1,
        &aws::ECDSA_P384_SHA256_ASN1,
        &aws::ECDSA_P384_SHA384_ASN1,
        &aws::ECDSA_P384_SHA512_ASN1,
        &aws::ECDSA_P521_SHA256_ASN1,
        &aws::ECDSA_P521_SHA384_ASN1,
        &aws::ECDSA_P521_SHA512_ASN1,
        &aws::ED25519,
    ];
    SCHEMES.iter().any(|scheme| {
        let key = aws::UnparsedPublicKey::new(*scheme, public.subject_public_key.raw_bytes());
        key.verify(message, signature.raw_bytes()).is_ok()
    })
}
