//! Installed plugins. `NAME.wasm` is the component, and `NAME.json` pins it.

use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use crate::{Cache, replace_file, sha256};

const FORMAT: u32 = 1;
const MAX_MIB: u64 = 256;
/// A smaller file is hashed at each use, which takes no time worth saving.
const STAMPED_FROM: u64 = 8 << 20;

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
    #[error("cannot get the plugin '{name}' from the server: {cause}")]
    Fetch { name: String, cause: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    ExtPillar,
    /// Execution functions, state functions and grains.
    Module,
    Renderer,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Kind::ExtPillar => "ext-pillar",
            Kind::Module => "module",
            Kind::Renderer => "renderer",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Installed {
    format: u32,
    pub kind: Kind,
    pub sha256: String,
}

impl Installed {
    pub fn new(kind: Kind, sha256: String) -> Installed {
        Installed { format: FORMAT, kind, sha256 }
    }
}

/// A place that has plugins: a directory, or a minion's server.
pub trait PluginSource: Send + Sync {
    fn names(&self) -> Result<Vec<String>, StoreError>;

    fn find(&self, name: &str) -> Result<Option<Installed>, StoreError>;

    /// The component, if it is still what was pinned.
    fn read(&self, name: &str, pin: &Installed) -> Result<Vec<u8>, StoreError>;

    /// Whether the component is known to be what was pinned, without reading it.
    fn is_intact(&self, name: &str, pin: &Installed) -> bool;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PluginDirectory(pub PathBuf);

fn failed(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    |cause| StoreError::Io { path: path.into(), cause }
}

/// On a server, a tenant may be able to put anything in the directory.
fn open_bounded(path: &Path) -> io::Result<fs::File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = fs::File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if !file.metadata().map(|found| found.is_file() && found.len() <= MAX_MIB << 20)? {
        return Err(io::Error::other(format!("it is not a file of at most {MAX_MIB} MiB")));
    }
    Ok(file)
}

fn read_up_to(file: &fs::File, most: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.take(most).read_to_end(&mut content).map(|_| content)
}

/// Names one version of a large file, in the cache that says which have matched their pins. No
/// writer can keep a file's change time.
fn stamp(file: &fs::File, pin: &Installed) -> Option<(Cache, String)> {
    let found = file.metadata().ok().filter(|found| found.len() >= STAMPED_FROM)?;
    let version = (&pin.sha256, found.dev(), found.ino(), found.ctime(), found.ctime_nsec());
    Some((Cache::open("compiled").ok()?, sha256(format!("{version:?}").as_bytes()) + ".intact"))
}

fn is_stamped(file: &fs::File, pin: &Installed) -> bool {
    stamp(file, pin).is_some_and(|(cache, name)| cache.get(&name).is_some())
}

fn read_checked(file: &fs::File, path: &Path, pin: &Installed) -> Result<Vec<u8>, StoreError> {
    let stamp = stamp(file, pin);
    let wasm = read_up_to(file, MAX_MIB << 20).map_err(failed(path))?;
    if sha256(&wasm) != pin.sha256 {
        return Err(StoreError::Changed(path.into()));
    }
    if let Some((cache, name)) = stamp {
        _ = cache.put(&name, b"");
    }
    Ok(wasm)
}

impl PluginDirectory {
    pub fn of_user() -> PluginDirectory {
        PluginDirectory(crate::data_directory("plugins"))
    }

    /// Where a package has put plugins, beside the running program.
    pub fn of_package() -> Option<PluginDirectory> {
        let program = std::env::current_exe().ok()?;
        Some(PluginDirectory(program.parent()?.parent()?.join("lib/hostctl/plugins")))
    }

    pub fn check_name(name: &str) -> Result<(), StoreError> {
        let is_plain = |each: char| each.is_ascii_alphanumeric() || "_-".contains(each);
        if name.is_empty() || !name.chars().all(is_plain) {
            return Err(StoreError::Name(name.into()));
        }
        Ok(())
    }

    /// Whether this failure to list the directory means that it has no plugins. Under `sudo -u`, the
    /// home may be another user's.
    fn is_absent(&self, cause: &io::Error) -> bool {
        match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => true,
            io::ErrorKind::PermissionDenied => *self == PluginDirectory::of_user(),
            _ => false,
        }
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.0.join(format!("{name}.{extension}"))
    }

    /// Up to `most` bytes of a component from `offset` on, if it is still what was pinned.
    pub fn piece(
        &self,
        name: &str,
        pin: &Installed,
        offset: u64,
        most: u64,
    ) -> Result<Vec<u8>, StoreError> {
        let path = self.file(name, "wasm");
        let mut file = open_bounded(&path).map_err(failed(&path))?;
        if !is_stamped(&file, pin) {
            read_checked(&file, &path, pin)?;
        }
        let start = SeekFrom::Start(offset.min(MAX_MIB << 20));
        file.seek(start).and_then(|_| read_up_to(&file, most)).map_err(failed(&path))
    }

    /// The native code that lies beside a package's plugin. Since it is run unchecked, only root or
    /// this user may be able to write it.
    pub fn native_code(&self, sha256: &str) -> Option<fs::File> {
        let file = fs::File::open(self.file(sha256, "native")).ok()?;
        let found = file.metadata().ok()?;
        let is_owned = [0, rustix::process::geteuid().as_raw()].contains(&found.uid());
        (is_owned && found.mode() & 0o022 == 0).then_some(file)
    }

    pub fn install(&self, name: &str, kind: Kind, wasm: &[u8]) -> Result<Installed, StoreError> {
        PluginDirectory::check_name(name)?;
        fs::create_dir_all(&self.0).map_err(failed(&self.0))?;
        let pin = Installed::new(kind, sha256(wasm));
        let text = serde_json::to_string_pretty(&pin).expect("a pin is plain data") + "\n";
        for (extension, content) in [("wasm", wasm), ("json", text.as_bytes())] {
            let path = self.file(name, extension);
            replace_file(&path, content, 0o644).map_err(failed(&path))?;
        }
        Ok(pin)
    }
}

impl PluginSource for PluginDirectory {
    fn names(&self) -> Result<Vec<String>, StoreError> {
        let entries = match fs::read_dir(&self.0) {
            Err(cause) if self.is_absent(&cause) => return Ok(vec![]),
            entries => entries.map_err(failed(&self.0))?.flatten(),
        };
        let name =
            |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.into());
        let mut names: Vec<_> = entries.filter_map(name).collect();
        names.sort();
        Ok(names)
    }

    fn find(&self, name: &str) -> Result<Option<Installed>, StoreError> {
        if PluginDirectory::check_name(name).is_err() {
            return Ok(None);
        }
        let path = self.file(name, "json");
        let text = match open_bounded(&path).and_then(|file| read_up_to(&file, MAX_MIB << 20)) {
            Err(cause)
                if cause.kind() == io::ErrorKind::NotFound
                    || self.0.read_dir().is_err_and(|cause| self.is_absent(&cause)) =>
            {
                return Ok(None);
            }
            text => text.map_err(failed(&path))?,
        };
        let pin = serde_json::from_slice(&text).ok().filter(|pin: &Installed| pin.format == FORMAT);
        pin.map(Some).ok_or(StoreError::Pin(path))
    }

    fn read(&self, name: &str, pin: &Installed) -> Result<Vec<u8>, StoreError> {
        let path = self.file(name, "wasm");
        read_checked(&open_bounded(&path).map_err(failed(&path))?, &path, pin)
    }

    fn is_intact(&self, name: &str, pin: &Installed) -> bool {
        open_bounded(&self.file(name, "wasm")).is_ok_and(|file| is_stamped(&file, pin))
    }
}
