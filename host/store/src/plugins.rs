//! Installed plugins. `NAME.wasm` is the component, and `NAME.json` pins it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use crate::{replace_file, sha256};

const FORMAT: u32 = 1;
const MAX_MIB: u64 = 128;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is damaged, or was written by a later hostctl", .0.display())]
    Pin(PathBuf),
    #[error("{} has changed since it was installed, so it is refused", .0.display())]
    Changed(PathBuf),
    #[error("'{0}' cannot name a plugin: use letters, digits, `_` and `-`")]
    Name(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    ExtPillar,
    Renderer,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(if *self == Kind::Renderer { "renderer" } else { "ext-pillar" })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Installed {
    format: u32,
    pub kind: Kind,
    pub sha256: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PluginDirectory(pub PathBuf);

fn failed(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    |cause| StoreError::Io { path: path.into(), cause }
}

/// On a server, a tenant may be able to put anything in the directory.
fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = fs::File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if !file.metadata().map(|found| found.is_file() && found.len() <= MAX_MIB << 20)? {
        return Err(io::Error::other(format!("it is not a file of at most {MAX_MIB} MiB")));
    }
    let mut content = Vec::new();
    file.take(MAX_MIB << 20).read_to_end(&mut content).map(|_| content)
}

impl PluginDirectory {
    pub fn of_user() -> PluginDirectory {
        PluginDirectory(crate::data_directory("plugins"))
    }

    pub fn check_name(name: &str) -> Result<(), StoreError> {
        let is_plain = |each: char| each.is_ascii_alphanumeric() || "_-".contains(each);
        if name.is_empty() || !name.chars().all(is_plain) {
            return Err(StoreError::Name(name.into()));
        }
        Ok(())
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.0.join(format!("{name}.{extension}"))
    }

    pub fn install(&self, name: &str, kind: Kind, wasm: &[u8]) -> Result<Installed, StoreError> {
        PluginDirectory::check_name(name)?;
        fs::create_dir_all(&self.0).map_err(failed(&self.0))?;
        let pin = Installed { format: FORMAT, kind, sha256: sha256(wasm) };
        let text = serde_json::to_string_pretty(&pin).expect("a pin is plain data") + "\n";
        for (extension, content) in [("wasm", wasm), ("json", text.as_bytes())] {
            let path = self.file(name, extension);
            replace_file(&path, content, 0o644).map_err(failed(&path))?;
        }
        Ok(pin)
    }

    pub fn names(&self) -> Result<Vec<String>, StoreError> {
        let entries = match fs::read_dir(&self.0) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(vec![]),
            entries => entries.map_err(failed(&self.0))?.flatten(),
        };
        let name =
            |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.into());
        let mut names: Vec<_> = entries.filter_map(name).collect();
        names.sort();
        Ok(names)
    }

    pub fn find(&self, name: &str) -> Result<Option<Installed>, StoreError> {
        if PluginDirectory::check_name(name).is_err() {
            return Ok(None);
        }
        let path = self.file(name, "json");
        let text = match read_bounded(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(failed(&path))?,
        };
        let pin = serde_json::from_slice(&text).ok().filter(|pin: &Installed| pin.format == FORMAT);
        pin.map(Some).ok_or(StoreError::Pin(path))
    }

    /// The component, if it is still what was pinned.
    pub fn read(&self, name: &str, pin: &Installed) -> Result<Vec<u8>, StoreError> {
        let path = self.file(name, "wasm");
        let wasm = read_bounded(&path).map_err(failed(&path))?;
        if sha256(&wasm) == pin.sha256 { Ok(wasm) } else { Err(StoreError::Changed(path)) }
    }
}
