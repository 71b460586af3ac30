//! Salt's `pki_dir`: the master's own key, and the minions' keys that are imported from it.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::{fs, io};

use futures_util::future::try_join_all;
use hostctl_api::KeyState;
use hostctl_config::SaltMaster;
use hostctl_records::{Packed, check_minion_id};
use hostctl_value::Value;
use hostctl_wire::msgpack::{MAX_VALUES, unpack};
use hostctl_wire::{Hash, PrivateKey, PublicKey, SymmetricKey};

use crate::{Master, MasterError, Result};

/// In the order of precedence that Salt has for an id which is in several.
const FOLDERS: [(&str, KeyState); 3] = [
    ("minions_rejected", KeyState::Rejected),
    ("minions", KeyState::Accepted),
    ("minions_pre", KeyState::Pending),
];
const IMPORTED_AT_ONCE: usize = 64;

/// A master's own keys.
pub struct Pki {
    pub key: PrivateKey,
    /// The key that signs the public key, for `master_sign_pubkey`.
    pub signer: Option<PrivateKey>,
    secret: Vec<u8>,
}

fn unusable(path: &Path, cause: impl ToString) -> MasterError {
    MasterError::File { path: path.into(), cause: cause.to_string() }
}

fn read_key(path: &Path) -> Result<PrivateKey> {
    let text = fs::read_to_string(path).map_err(|cause| unusable(path, cause))?;
    PrivateKey::from_pem(&text).map_err(|cause| unusable(path, cause))
}

fn write_key(folder: &Path, pem: &str, public: &PublicKey) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let draft = folder.join("master.pem.new");
    let mut file =
        fs::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(pem.as_bytes()).and_then(|()| file.sync_all())?;
    fs::write(folder.join("master.pub"), public.pem() + "\n")?;
    fs::rename(draft, folder.join("master.pem"))
}

impl Pki {
    /// Reads `master.pem`. If there is none, a server with no replicas makes it.
    pub fn read(settings: &SaltMaster, is_alone: bool) -> Result<Pki> {
        let (folder, path) = (&settings.pki_dir, settings.pki_dir.join("master.pem"));
        if !path.try_exists().map_err(|cause| unusable(&path, cause))? {
            if !is_alone {
                let advice = "it is missing, and each replica needs the same one; `openssl genrsa 2048` makes it";
                return Err(unusable(&path, advice));
            }
            let pem = PrivateKey::generate()?;
            write_key(folder, &pem, PrivateKey::from_pem(&pem)?.public())
                .map_err(|cause| unusable(&path, cause))?;
            tracing::info!("made the key {}", path.display());
        }
        let signer = folder.join(format!("{}.pem", settings.master_sign_key_name));
        let key = read_key(&path)?;
        // This padding has no randomness, and a minion's own text never gets it.
        let secret = key.sign_x931(b"hostctl: the keys of sessions")?;
        Hash::named("PKCS1v15", &settings.publish_signing_algorithm)?;
        Ok(Pki {
            signer: settings.master_sign_pubkey.then(|| read_key(&signer)).transpose()?,
            key,
            secret,
        })
    }

    /// One of a session's keys. It is stored nowhere, and is the same on each replica.
    pub fn derive(&self, purpose: &str, seed: &str) -> SymmetricKey {
        SymmetricKey::derive(&self.secret, &format!("{purpose} {seed}"))
    }
}

/// What Salt's master had cached of a minion. Before 3008, each minion had a folder.
fn cached(folder: Option<&Path>, id: &str, bank: &str) -> Option<Value> {
    let read = |path: String| unpack(&fs::read(folder?.join(path)).ok()?, MAX_VALUES).ok();
    read(format!("{bank}/{id}.p")).or_else(|| match bank {
        "grains" => read(format!("minions/{id}/data.p"))?.get("grains").cloned(),
        _ => read(format!("minions/{id}/{bank}.p")),
    })
}

impl Master {
    /// Imports each key of `pki_dir` that has never been imported.
    pub(crate) async fn import_keys(&self) -> Result<()> {
        let (settings, mut found) = (self.settings(), Vec::new());
        let known: std::collections::HashSet<_> =
            self.records().imports(&self.name).await?.into_iter().collect();
        for (name, state) in FOLDERS {
            let folder = settings.pki_dir.join(name);
            let entries = match fs::read_dir(&folder) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>),
            };
            for entry in entries.map_err(|cause| unusable(&folder, cause))? {
                let read = || {
                    let id = entry
                        .file_name()
                        .into_string()
                        .ok()
                        .filter(|id| check_minion_id(id).is_ok());
                    let key = PublicKey::from_pem(
                        &fs::read_to_string(entry.path()).map_err(|cause| cause.to_string())?,
                    );
                    Ok::<_, String>((
                        id.ok_or("its name is no minion's id")?,
                        key.map_err(|cause| cause.to_string())?.pem(),
                    ))
                };
                match read() {
                    Ok((id, key)) => found.push((
                        hostctl_store::sha256(format!("{id}\n{key}").as_bytes()),
                        id,
                        key,
                        state,
                    )),
                    Err(_) if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
                    Err(cause) => self
                        .warn(format_args!("{} is not imported: {cause}", entry.path().display())),
                }
            }
        }
        let mut ids = std::collections::HashSet::new();
        found.retain(|(digest, id, ..)| ids.insert(id.clone()) && !known.contains(digest));
        for some in found.chunks(IMPORTED_AT_ONCE) {
            try_join_all(
                some.iter()
                    .map(|(digest, id, key, state)| self.import_key(digest, id, key, *state)),
            )
            .await?;
        }
        if !found.is_empty() {
            tracing::info!("imported {} keys from {}", found.len(), settings.pki_dir.display());
        }
        Ok(())
    }

    async fn import_key(&self, digest: &str, id: &str, key: &str, state: KeyState) -> Result<()> {
        let (records, settings) = (self.records(), self.settings());
        if !records.add_key(&self.name, id, key, state).await? {
            if records.minion(&self.name, id).await?.is_some_and(|known| known.key != key) {
                self.warn(format_args!("the key of '{id}' is not imported: the id has another"));
                return Ok(());
            }
        } else if state == KeyState::Accepted {
            if let Some(grains) = cached(settings.cachedir.as_deref(), id, "grains") {
                records.keep_grains(&self.name, id, Some(&Packed::new(&grains))).await?;
            }
            if let Some(Value::Map(mine)) = cached(settings.cachedir.as_deref(), id, "mine") {
                self.update_mine(id, &mine, false).await?;
            }
        }
        Ok(records.note_import(&self.name, digest).await?)
    }
}
