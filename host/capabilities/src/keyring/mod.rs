//! The site's OpenPGP keys.
//!
//! GnuPG has kept keys in four formats, so it is asked once to export them. Every message is then
//! decrypted in this process.

mod rsa;

use std::io::{self, BufRead};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use hostctl_system::processes::Child;
use pgp::composed::{DecryptionOptions, Deserializable, Message, SignedSecretKey, TheRing};
use pgp::packet::DataMode;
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

/// GnuPG must make sockets and locks in its folder. For a read-only one, this gives a private
/// folder of links to what is in it. The agent ends when that folder is removed.
fn writable_stand_in(directory: &Path) -> io::Result<Option<tempfile::TempDir>> {
    let entries = directory.read_dir()?;
    if rustix::fs::access(directory, rustix::fs::Access::WRITE_OK).is_ok() {
        return Ok(None);
    }
    let stand_in =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with("S.") && !name.ends_with(".lock") {
            symlink(std::path::absolute(entry.path())?, stand_in.path().join(name))?;
        }
    }
    Ok(Some(stand_in))
}

fn export(directory: &Path, bounds: Bounds) -> std::result::Result<Keys, String> {
    let stand_in = writable_stand_in(directory).map_err(|cause| cause.to_string())?;
    let directory = stand_in.as_ref().map_or(directory, tempfile::TempDir::path);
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
    // A key of a kind that cannot be read must not disable the others.
    let keys = SignedSecretKey::from_bytes_many(&exported.stdout[..]);
    let all: Vec<_> = keys.into_iter().flatten().flatten().collect();
    if all.is_empty() {
        return Err("no key is of a kind that is supported".into());
    }
    Ok(Keys { rsa: all.iter().flat_map(rsa::keys_in).collect(), all })
}
