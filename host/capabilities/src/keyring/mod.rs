//! The site's OpenPGP keys.
//!
//! GnuPG has kept keys in four formats, so it is asked once to export them. Every message is then
//! decrypted in this process.

mod rsa;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use hostctl_system::processes::Child;
use pgp::composed::{DecryptionOptions, Deserializable, Message, SignedSecretKey, TheRing};
use pgp::types::Password;

use crate::{Bounds, Error, Result};

const UNUSABLE: &str = "(ElGamal and Brainpool keys, and keys with a passphrase, cannot be used)";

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
            action: "decrypt, since the config names no keys".into(),
            setting: "gpg_keydir: /etc/salt/gpgkeys".into(),
        })?;
        let keys = self.keys.get_or_init(|| export(directory, bounds));
        let shown = directory.display();
        let keys = keys.as_ref().map_err(|cause| {
            Error::failed(format_args!("cannot read the keys in {shown}"), cause)
        })?;
        // The library's own errors can quote the message.
        let damaged = || Error::Failed("the PGP message is damaged".into());
        let (message, _) = Message::from_reader(message).map_err(|_| damaged())?;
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
        let (plain, _) = message.decrypt_the_ring(ring, true).map_err(|error| match error {
            pgp::errors::Error::MissingKey => {
                Error::Failed(format!("no key in {shown} opens the PGP message {UNUSABLE}"))
            }
            _ => damaged(),
        })?;
        bounds.read(plain.decompress().map_err(|_| damaged())?, |_| damaged())
    }
}

fn export(directory: &Path, bounds: Bounds) -> std::result::Result<Keys, String> {
    directory.read_dir().map_err(|cause| cause.to_string())?;
    let mut command = Command::new("gpg");
    command.arg("--homedir").arg(directory).args(["--batch", "--no-tty", "--export-secret-keys"]);
    let run = Child {
        command,
        input: vec![],
        stderr_to_stdout: false,
        time_limit: bounds.time,
        size_limit: bounds.size,
    };
    let exported =
        run.finish_with_bytes().map_err(|error| Error::of_program("gpg", error).to_string())?;
    if exported.stdout.is_empty() {
        let said = String::from_utf8_lossy(&exported.stderr);
        let cause =
            said.lines().find(|line| !line.contains("WARNING") && !line.ends_with("created"));
        return Err(format!(
            "there is no secret key without a passphrase{}",
            cause.map(|line| format!(" ({line})")).unwrap_or_default()
        ));
    }
    let keys = SignedSecretKey::from_bytes_many(&exported.stdout[..]);
    let all: Vec<_> =
        keys.and_then(Iterator::collect).map_err(|_| "a key is of a kind that is not supported")?;
    Ok(Keys { rsa: all.iter().flat_map(rsa::keys_in).collect(), all })
}
