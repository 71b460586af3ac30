//! The minion's key and its master's, in the files where Salt's minion keeps them.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hostctl_value::Value;
use hostctl_wire::msgpack::{MAX_CLEAR_VALUES, bytes_in, text_in, unpack};
use hostctl_wire::{PrivateKey, PublicKey};

use crate::error::at;
use crate::folder::write_new;
use crate::{DaemonError, Result, Settings};

const OWN: &str = "minion.pem";
pub const MASTERS: &str = "minion_master.pub";

fn read<T>(path: &Path, parse: fn(&str) -> hostctl_wire::Result<T>) -> Result<Option<T>> {
    match std::fs::read_to_string(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        text => parse(&text.map_err(at(path))?)
            .map(Some)
            .map_err(|cause| at(path)(std::io::Error::other(cause))),
    }
}

pub fn public(settings: &Settings, name: &str) -> Result<Option<PublicKey>> {
    read(&settings.plain.pki_dir.join(name), PublicKey::from_pem)
}

/// Reads the minion's key, which is made if there is none.
pub fn own(settings: &Settings) -> Result<PrivateKey> {
    let path = settings.plain.pki_dir.join(OWN);
    if let Some(key) = read(&path, PrivateKey::from_pem)? {
        return Ok(key);
    }
    write_new(&path, &PrivateKey::generate()?)?;
    // Another process may have been the first to make one.
    let key = read(&path, PrivateKey::from_pem)?
        .ok_or_else(|| at(&path)(std::io::ErrorKind::NotFound.into()))?;
    write_new(&path.with_extension("pub"), &key.public().pem())?;
    Ok(key)
}

/// Checks the key of a master that has accepted the minion, and pins it if none is pinned yet.
/// `reply` is that master's answer.
pub fn trust(settings: &Settings, name: &str, key: &PublicKey, reply: &Value) -> Result<()> {
    let refuse = |why: String| Err(DaemonError::FalseMaster { master: name.into(), why });
    let (plain, pin) = (&settings.plain, settings.plain.pki_dir.join(MASTERS));
    if !plain.master_finger.is_empty() && plain.master_finger != key.fingerprint() {
        return refuse(format!(
            "its fingerprint is {}, which is not master_finger",
            key.fingerprint()
        ));
    }
    if plain.verify_master_pubkey_sign {
        let name = format!("{}.pub", plain.master_sign_key_name);
        let load = unpack(bytes_in(reply, "load")?, MAX_CLEAR_VALUES)?;
        let signature = text_in(&load, "pub_sig")
            .ok()
            .and_then(|text| BASE64_STANDARD.decode(text.trim()).ok());
        let signed = text_in(&load, "pub_key")?.as_bytes();
        let is_signed =
            public(settings, &name)?.zip(signature).is_some_and(|(signer, signature)| {
                signer.verify(settings.algorithms.signing, signed, &signature).is_ok()
            });
        if !is_signed {
            return refuse(format!("its key has no signature that {name} verifies"));
        }
    } else if public(settings, MASTERS)?.is_some_and(|pinned| pinned.pem() != key.pem()) {
        return refuse(format!(
            "its key is not the one in {}; if the key has changed, delete that file",
            pin.display()
        ));
    }
    if pin.exists() { Ok(()) } else { write_new(&pin, &key.pem()) }
}
