//! Which Wasm components are committed, and a digest of the sources that they were built from.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

/// Another compiler gives other bytes, so the committed components have exactly one.
pub const TOOLCHAIN: &str = "1.96.0";

/// Each guest's package, and where its component is committed.
pub const GUESTS: &[(&str, &str)] = &[
    ("hostctl-renderer-gpg", "host/sandbox/guests/gpg.wasm"),
    ("hostctl-renderer-jinja", "host/sandbox/guests/jinja.wasm"),
    ("hostctl-renderer-json", "host/sandbox/guests/json.wasm"),
    ("hostctl-renderer-toml", "host/sandbox/guests/toml.wasm"),
    ("hostctl-renderer-yaml", "host/sandbox/guests/yaml.wasm"),
    ("hostctl-pillar-cmd", "host/sandbox/guests/cmd.wasm"),
    ("hostctl-pillar-consul", "host/sandbox/guests/consul.wasm"),
    ("hostctl-pillar-file-tree", "host/sandbox/guests/file-tree.wasm"),
    ("hostctl-pillar-http", "host/sandbox/guests/http.wasm"),
    ("hostctl-pillar-netbox", "host/sandbox/guests/netbox.wasm"),
    ("hostctl-pillar-reclass", "host/sandbox/guests/reclass.wasm"),
    ("hostctl-pillar-saltclass", "host/sandbox/guests/saltclass.wasm"),
    ("hostctl-pillar-sql", "host/sandbox/guests/sql.wasm"),
    ("hostctl-pillar-vault", "host/sandbox/guests/vault.wasm"),
    ("hostctl-pillar-stack", "host/sandbox/guests/stack.wasm"),
    ("hostctl-test-courier", "tests/guests/courier.wasm"),
    ("hostctl-test-guest", "tests/guests/probe.wasm"),
];

pub const STAMP: &str = "host/sandbox/guests/sources.sha256";

const SOURCE_FOLDERS: [&str; 4] = ["guest-sdk", "plugins", "renderers", "tests/guests"];

pub fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace").into()
}

/// A checkout gives every file the same age, so staleness is judged by content.
pub fn source_stamp() -> io::Result<String> {
    let mut hasher = Sha256::new();
    for folder in SOURCE_FOLDERS {
        hash_sources(Path::new(folder), &mut hasher)?;
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).chain(["\n".into()]).collect())
}

fn hash_sources(relative: &Path, hasher: &mut Sha256) -> io::Result<()> {
    let path = workspace().join(relative);
    if path.is_dir() {
        let mut names = fs::read_dir(path)?
            .map(|entry| Ok(entry?.file_name()))
            .collect::<io::Result<Vec<_>>>()?;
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
}
