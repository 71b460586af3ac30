//! The helper for each architecture: the embedded one, and those that the operator supplied.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::{Result, unreachable};

/// Enough of a digest to tell one build from another.
const NAME_LENGTH: usize = 32;

/// The helper program for one architecture.
pub struct Helper {
    /// The name of the helper's file on a target, which is made from its digest.
    pub name: String,
    /// The program, if the operator supplied it. The embedded one is unpacked only when it is sent.
    supplied: Option<Vec<u8>>,
}

impl Helper {
    pub fn program(&self) -> &[u8] {
        self.supplied.as_deref().unwrap_or_else(|| Helpers::own())
    }
}

/// The helper programs that can be sent to targets, by architecture.
pub struct Helpers {
    directory: PathBuf,
    by_architecture: BTreeMap<String, Helper>,
}

/// An architecture's name as `uname -m` gives it. Container engines have their own for some.
fn as_uname_says(architecture: &str) -> &str {
    match architecture {
        "amd64" => "x86_64",
        "arm64" => "aarch64",
        "arm" => "armv7l",
        "386" | "x86" => "i686",
        other => other,
    }
}

impl Helpers {
    /// The embedded helper, and those in `directory`, each of which is named after its
    /// architecture.
    pub fn new(directory: PathBuf) -> Helpers {
        let own = Helper { name: env!("HELPER_SHA256")[..NAME_LENGTH].into(), supplied: None };
        let supplied = directory.read_dir().into_iter().flatten().flatten().filter_map(|file| {
            let architecture = file.file_name().into_string().ok()?;
            let is_plain = architecture.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let program = std::fs::read(file.path()).ok().filter(|_| is_plain)?;
            let name = hostctl_store::sha256(&program)[..NAME_LENGTH].into();
            Some((architecture, Helper { name, supplied: Some(program) }))
        });
        let own =
            cfg!(target_os = "linux").then(|| (as_uname_says(std::env::consts::ARCH).into(), own));
        Helpers { by_architecture: own.into_iter().chain(supplied).collect(), directory }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&String, &Helper)> {
        self.by_architecture.iter()
    }

    pub(crate) fn get(&self, architecture: &str) -> Result<&Helper> {
        let architecture = as_uname_says(architecture);
        self.by_architecture.get(architecture).ok_or_else(|| {
            let architecture = crate::printable(architecture);
            unreachable(format!(
                "its architecture is {architecture}, for which there is no helper. On such a \
                 machine, run `hostctl helper >helper` with this version of hostctl, and save the \
                 file here as {}",
                self.directory.join(&architecture).display()
            ))
        })
    }

    /// The embedded helper's program.
    pub fn own() -> &'static [u8] {
        static PROGRAM: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let packed = include_bytes!(concat!(env!("OUT_DIR"), "/helper.xz"));
            hostctl_store::packed::unpack(packed).expect("the build script packed it")
        });
        &PROGRAM
    }
}
