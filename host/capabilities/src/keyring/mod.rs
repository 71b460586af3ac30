//! The site's OpenPGP keys.
//!
//! GnuPG has kept keys in four formats, so it is asked once to export them. Every message is then
//! decrypted in this process, but for one to a kind of key that only GnuPG can use.

mod gnupg;
mod rsa;

use std::io::BufRead;

use std::path::{Path, PathBuf};

use std::sync::OnceLock;

use pgp::composed::{DecryptionOptions, Deserializable, Message, SignedSecretKey, TheRing};
use pgp::packet::DataMode;
use pgp::types::Password;

use crate::{Bounds, Error, Result};

#[derive(Default)]
pub struct Keyring {
    directory: Option<PathBuf>,
    is_withheld: bool,
    keys: OnceLock<std::result::Result<Keys, String>>,
}

struct Keys {
    all: Vec<SignedSecretKey>,
    rsa: Vec<rsa::Key>,
}

impl Keyring {
    pub fn new(directory: Option<PathBuf>) -> Keyring {
        Keyring { directory, ..Keyring::default() }
    }

    /// For a server's state renders.
    pub fn withheld() -> Keyring {
        Keyring { is_withheld: true, ..Keyring::default() }
    }

    pub(crate) fn decrypt(&self, plugin: &str, message: &[u8], bounds: Bounds) -> Result<Vec<u8>> {
        if self.is_withheld {
            return Err(Error::Failed(
                "a server decrypts only pillar; put the secret there".into(),
            ));
        }
        let directory = self.directory.as_ref().ok_or_else(|| Error::Refused {
            plugin: plugin.into(),
            action: "decrypt, since the config names no keys (in CI, pass --stand-in-secrets in their place)".into(),
            setting: "gpg_keydir: /etc/salt/gpgkeys".into(),
        })?;
        let keys = self.keys.get_or_init(|| export(directory, bounds));
        let shown = directory.display();
        let keys = keys.as_ref().map_err(|cause| {
            let cause = format!("{cause}; in CI, pass --stand-in-secrets in place of keys");
            Error::failed(format_args!("cannot read the keys in {shown}"), cause)
        })?;
        // The library's own errors can quote the message.
        let damaged = || Error::Failed("the PGP message is damaged".into());
        let (given, (message, _)) =
            (message, Message::from_reader(message).map_err(|_| damaged())?);
        let by_rsa = rsa::session_key(&keys.rsa, &message);
        let no_password = Password::empty();
        let ring = TheRing {
            secret_keys: keys.all.iter().filter(|_| by_rsa.is_none()).collect(),
            session_keys: by_rsa.into_iter().flatten().collect(),
            key_passwords: vec![&no_password],
            // GnuPG 2.3 and later write this mode by default.
            decrypt_options: DecryptionOptions::new().enable_gnupg_aead(),
            ..TheRing::default()
        };
        let plain = match message.decrypt_the_ring(ring, true) {
            Ok((plain, _)) => plain,
            Err(pgp::errors::Error::MissingKey) => {
                let done = gnupg::run(directory, "--decrypt", given.into(), bounds)?;
                let closed = || {
                    Error::Failed(format!(
                        "no key in {shown} opens the PGP message (a key with a passphrase cannot be used)"
                    ))
                };
                return (done.status == 0).then_some(done.stdout).ok_or_else(closed);
            }
            Err(_) => return Err(damaged()),
        };
        let mut plain = plain.decompress().map_err(|_| damaged())?;
        // The header is known once the reader has come to the data.
        plain.fill_buf().map_err(|_| damaged())?;
        let header = plain.literal_data_header().map_err(|_| damaged())?;
        let is_text =
            header.is_some_and(|header| matches!(header.mode(), DataMode::Text | DataMode::Utf8));
        let mut bytes = bounds.read(plain, |_| damaged())?;
        // Text mode stores CR LF, and GnuPG gives the text back without any CR.
        bytes.retain(|byte| !is_text || *byte != b'\r');
        Ok(bytes)
    }
}

fn export(directory: &Path, bounds: Bounds) -> std::result::Result<Keys, String> {
    let exported = gnupg::run(directory, "--export-secret-keys", vec![], bounds)
        .map_err(|error| error.to_string())?;
    if exported.stdout.is_empty() {
        let said = String::from_utf8_lossy(&exported.stderr);
        let cause =
            said.lines().find(|line| !line.contains("WARNING") && !line.ends_with("created"));
        return Err(format!(
            "there is no secret key without a passphrase{}",
            cause.map(|line| format!(" ({line})")).unwrap_or_default()
        ));
    }
    // A key of a kind that cannot be read must not disable the others.
    let keys = SignedSecretKey::from_bytes_many(&exported.stdout[..]);
    let all: Vec<_> = keys.into_iter().flatten().flatten().collect();

    Ok(Keys { rsa: all.iter().flat_map(rsa::keys_in).collect(), all })
}
