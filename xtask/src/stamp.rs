//! A digest of all that the committed guests were built from. A checkout gives every file the same
//! age, so staleness is judged by content.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use toml::{Table, Value};

use crate::guests::GUESTS;
use crate::workspace;

pub const STAMP: &str = "host/sandbox/guests/sources.sha256";

/// The guests' sources, and the files that hold their toolchain and flags.
const SOURCES: [&str; 6] = [
    "guest-sdk",
    "plugins",
    "renderers",
    "tests/guests",
    "xtask/src/guests.rs",
    "xtask/src/main.rs",
];
const PROFILES: [&str; 3] = ["dev", "guest", "small-guest"];

pub fn source_stamp() -> Result<String> {
    let mut hasher = Sha256::new();
    for path in SOURCES {
        hash_sources(Path::new(path), &mut hasher)?;
    }
    hasher.update(build_settings(&read_toml("Cargo.toml")?, &read_toml("Cargo.lock")?)?);
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).chain(["\n".into()]).collect())
}

fn read_toml(name: &str) -> Result<Table> {
    Ok(fs::read_to_string(workspace().join(name))?.parse()?)
}

/// The guests' profiles, and the locked version and the features of each crate under them. A crate
/// that only the host uses is left out, so that changing it needs no new stamp.
fn build_settings(manifest: &Table, lock: &Table) -> Result<String> {
    let packages = lock["package"].as_array().context("Cargo.lock lists no packages")?;
    let mut waiting: Vec<_> = GUESTS.iter().map(|(package, _)| *package).collect();
    let mut used = BTreeSet::new();
    while let Some(name) = waiting.pop() {
        if used.insert(name) {
            let versions = packages.iter().filter(|package| package["name"].as_str() == Some(name));
            let needed = versions.filter_map(|package| package.get("dependencies")?.as_array());
            waiting.extend(needed.flatten().filter_map(|entry| entry.as_str()?.split(' ').next()));
        }
    }
    let locked = packages
        .iter()
        .filter(|package| package["name"].as_str().is_some_and(|name| used.contains(name)));
    let declared = used.iter().filter_map(|name| manifest["workspace"]["dependencies"].get(name));
    let profiles = PROFILES.iter().map(|name| &manifest["profile"][name]);
    Ok(locked.chain(declared).chain(profiles).map(Value::to_string).collect())
}

fn hash_sources(relative: &Path, hasher: &mut Sha256) -> Result<()> {
    let path = workspace().join(relative);
    if path.is_dir() {
        let mut names =
            fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
        names.sort();
        return names.iter().try_for_each(|name| hash_sources(&relative.join(name), hasher));
    }
    if path
        .extension()
        .is_some_and(|extension| ["rs", "toml", "wit"].iter().any(|kind| extension == *kind))
    {
        hasher.update(relative.as_os_str().as_encoded_bytes());
        hasher.update(fs::read(path)?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn committed_guests_were_built_from_these_sources() {
        let stamp = fs::read_to_string(workspace().join(STAMP)).unwrap();
        assert_eq!(
            stamp,
            source_stamp().unwrap(),
            "the guests' sources changed; run `cargo xtask guests`"
        );
    }

    #[test]
    fn the_stamp_follows_the_guests_crates_and_profiles_and_not_the_hosts() {
        let [manifest, lock] = ["Cargo.toml", "Cargo.lock"].map(|name| read_toml(name).unwrap());
        let stamp = |manifest: &Table, lock: &Table| build_settings(manifest, lock).unwrap();
        let with_new = |name: &str| {
            let mut lock = lock.clone();
            let mut packages = lock["package"].as_array_mut().unwrap().iter_mut();
            packages.find(|package| package["name"].as_str() == Some(name)).unwrap()["version"] =
                "99.0.0".into();
            stamp(&manifest, &lock)
        };
        assert_ne!(with_new("libyaml-safer"), stamp(&manifest, &lock));
        assert_eq!(with_new("axum"), stamp(&manifest, &lock));
        let mut slower = manifest.clone();
        slower["profile"]["guest"]["opt-level"] = 1.into();
        assert_ne!(stamp(&slower, &lock), stamp(&manifest, &lock));
    }
}
