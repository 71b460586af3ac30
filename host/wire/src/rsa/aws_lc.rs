//! The RSA operations that Salt needs and `aws-lc-rs` leaves out: signing with SHA-1 and SHA-224,
//! OAEP with SHA-224, and no padding at all. The `rsa` crate has them, but its timing depends on
//! the key (RUSTSEC-2023-0071).

#![expect(unsafe_code, reason = "AWS-LC has these operations only in its C interface")]

use std::ffi::c_int;
use std::ptr::{NonNull, null_mut};

use aws_lc_sys as sys;

use super::Hash;

#[derive(Clone, Copy)]
pub enum Operation {
    Encrypt,
    Decrypt,
    Sign,
}

#[derive(Clone, Copy)]
pub enum Padding {
    Oaep(Hash),
    /// The input is then a digest.
    Pkcs1(Hash),
    None,
}

/// An RSA key, public or private.
pub struct Key(NonNull<sys::EVP_PKEY>);

// SAFETY: the key is never changed once it is made, and AWS-LC locks the caches inside it.
unsafe impl Send for Key {}
// SAFETY: as for `Send`.
unsafe impl Sync for Key {}

impl Drop for Key {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe { sys::EVP_PKEY_free(self.0.as_ptr()) }
    }
}

/// Empties the thread's queue of errors after a failure, so that other users of AWS-LC see none.
fn checked<T>(result: Option<T>) -> Option<T> {
    if result.is_none() {
        // SAFETY: it has no preconditions.
        unsafe { sys::ERR_clear_error() }
    }
    result
}

impl Key {
    /// Reads the DER that stands under this PEM label.
    pub fn parse(label: &str, der: &[u8]) -> Option<Key> {
        // SAFETY: the parsers read only within `der`, and give an owned pointer or null.
        // `EVP_PKEY_set1_RSA` takes a reference of its own, and `RSA_free` accepts null.
        let key = unsafe {
            let mut input = sys::CBS { data: der.as_ptr(), len: der.len() };
            let wrapped = |rsa: *mut sys::RSA| {
                let key = NonNull::new(sys::EVP_PKEY_new()).map(Key);
                let key = key.filter(|key| {
                    !rsa.is_null() && sys::EVP_PKEY_set1_RSA(key.0.as_ptr(), rsa) == 1
                });
                sys::RSA_free(rsa);
                key
            };
            match label {
                "PUBLIC KEY" => NonNull::new(sys::EVP_parse_public_key(&mut input)).map(Key),
                "PRIVATE KEY" => NonNull::new(sys::EVP_parse_private_key(&mut input)).map(Key),
                "RSA PUBLIC KEY" => wrapped(sys::RSA_public_key_from_bytes(input.data, input.len)),
                "RSA PRIVATE KEY" => {
                    wrapped(sys::RSA_private_key_from_bytes(input.data, input.len))
                }
                _ => None,
            }
        };
        // SAFETY: the key is valid.
        checked(key.filter(|key| unsafe { sys::EVP_PKEY_id(key.0.as_ptr()) } == sys::EVP_PKEY_RSA))
    }

    /// The size of the modulus, in bytes.
    pub fn size(&self) -> usize {
        // SAFETY: the key is valid.
        unsafe { sys::EVP_PKEY_size(self.0.as_ptr()) as usize }
    }

    /// The modulus, with its most significant byte first.
    pub fn modulus(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.size()];
        // SAFETY: `parse` made sure that the key is RSA, and the call writes `bytes.len()` bytes.
        unsafe {
            let modulus = sys::RSA_get0_n(sys::EVP_PKEY_get0_RSA(self.0.as_ptr()));
            sys::BN_bn2bin_padded(bytes.as_mut_ptr(), bytes.len(), modulus);
        }
        bytes
    }

    /// The public half, as the DER of a SubjectPublicKeyInfo.
    pub fn public_der(&self) -> Option<Vec<u8>> {
        // Beside the modulus there are only the exponent, an OID and a few lengths.
        let mut der = vec![0; 2 * self.size() + 64];
        // SAFETY: a fixed CBB writes only within `der`, and owns nothing that needs freeing.
        let length = unsafe {
            let mut builder = std::mem::zeroed();
            let is_written = sys::CBB_init_fixed(&mut builder, der.as_mut_ptr(), der.len()) == 1
                && sys::EVP_marshal_public_key(&mut builder, self.0.as_ptr()) == 1;
            is_written.then(|| sys::CBB_len(&builder))
        };
        der.truncate(checked(length)?);
        Some(der)
    }

    /// Gives `work` a context that `start` has prepared, with this padding.
    fn with_context(
        &self,
        start: unsafe extern "C" fn(*mut sys::EVP_PKEY_CTX) -> c_int,
        padding: Padding,
        work: impl FnOnce(*mut sys::EVP_PKEY_CTX) -> c_int,
    ) -> Option<()> {
        // SAFETY: the context is used only if it is not null, and is freed once. Digests are static.
        unsafe {
            let digest =
                |hash| if hash == Hash::Sha1 { sys::EVP_sha1() } else { sys::EVP_sha224() };
            let context =
                NonNull::new(sys::EVP_PKEY_CTX_new(self.0.as_ptr(), null_mut()))?.as_ptr();
            let pad = |kind| sys::EVP_PKEY_CTX_set_rsa_padding(context, kind) == 1;
            let is_ready = start(context) == 1
                && match padding {
                    Padding::None => pad(sys::RSA_NO_PADDING),
                    Padding::Pkcs1(hash) => {
                        pad(sys::RSA_PKCS1_PADDING)
                            && sys::EVP_PKEY_CTX_set_signature_md(context, digest(hash)) == 1
                    }
                    Padding::Oaep(hash) => {
                        pad(sys::RSA_PKCS1_OAEP_PADDING)
                            && sys::EVP_PKEY_CTX_set_rsa_oaep_md(context, digest(hash)) == 1
                            && sys::EVP_PKEY_CTX_set_rsa_mgf1_md(context, digest(hash)) == 1
                    }
                };
            let is_done = is_ready && work(context) == 1;
            sys::EVP_PKEY_CTX_free(context);
            checked(is_done.then_some(()))
        }
    }

    pub fn apply(&self, operation: Operation, padding: Padding, input: &[u8]) -> Option<Vec<u8>> {
        let (start, run): (unsafe extern "C" fn(_) -> _, unsafe extern "C" fn(_, _, _, _, _) -> _) =
            match operation {
                Operation::Encrypt => (sys::EVP_PKEY_encrypt_init, sys::EVP_PKEY_encrypt),
                Operation::Decrypt => (sys::EVP_PKEY_decrypt_init, sys::EVP_PKEY_decrypt),
                Operation::Sign => (sys::EVP_PKEY_sign_init, sys::EVP_PKEY_sign),
            };
        let (mut out, mut length) = (vec![0; self.size()], self.size());
        // SAFETY: each of the three reads `input.len()` bytes, and writes at most `length`.
        self.with_context(start, padding, |context| unsafe {
            run(context, out.as_mut_ptr(), &raw mut length, input.as_ptr(), input.len())
        })?;
        out.truncate(length);
        Some(out)
    }

    pub fn verify(&self, hash: Hash, digest: &[u8], signature: &[u8]) -> Option<()> {
        // SAFETY: it only reads the two slices, within their lengths.
        self.with_context(sys::EVP_PKEY_verify_init, Padding::Pkcs1(hash), |context| unsafe {
            sys::EVP_PKEY_verify(
                context,
                signature.as_ptr(),
                signature.len(),
                digest.as_ptr(),
                digest.len(),
            )
        })
    }
}
