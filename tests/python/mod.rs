//! The Python plugin that the tests share, and real Salt beside it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

use crate::support::{HOSTCTL, Reply, Site, repository};

/// Runs real Salt, given [`salt_path`] as `PYTHONPATH`.
pub const SALT_CALL: &str =
    "python3 -c 'from salt.scripts import salt_call; salt_call()' --local --retcode-passthrough";

/// The folders that have Salt and the extensions.
pub fn salt_path() -> String {
    std::env::var("TEST_SALT_PATH").expect("set TEST_SALT_PATH as .ci/run does")
}

/// A prefix with the package `hostctl-python` in it. It is built once for each build of hostctl.
pub fn package() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("python-package");
        // The tests of services and of machines run side by side.
        let lock = File::open(HOSTCTL).unwrap();
        lock.lock().unwrap();
        let version = format!("{:?}", lock.metadata().unwrap().modified().unwrap());
        let stamp = prefix.with_extension("built");
        if fs::read_to_string(&stamp).ok().as_ref() != Some(&version) {
            _ = fs::remove_dir_all(&prefix);
            let extensions = include_str!("extensions.txt").lines().skip(1);
            let mut stage = Command::new(repository().join("packaging/stage-python"));
            stage.env("HOSTCTL", HOSTCTL).env("XDG_CACHE_HOME", crate::support::SHARED_CACHE);
            Reply::of(stage.arg(&prefix).args(extensions.flat_map(|name| ["--with", name]))).text();
            fs::write(stamp, version).unwrap();
        }
        prefix
    });
    &PREFIX
}

pub fn plugins() -> PathBuf {
    package().join("lib/hostctl/plugins")
}

impl Site {
    pub fn with_python(files: &[(&str, &str)]) -> Site {
        let site = Site::with(files);
        site.write("conf/minion.d/python.conf", json!({"plugin_dir": plugins()}).to_string());
        site
    }

    /// Applies an SLS with real Salt, and gives its results as hostctl prints them.
    pub fn apply_by_salt(&self, sls: &str) -> Reply {
        let config = "id: web1\nroot_dir: @ROOT@/salt\nfile_roots: {base: [@ROOT@/states]}";
        self.write("salt/minion", self.expand(config));
        let call = self.expand(&format!("{SALT_CALL} -c @ROOT@/salt --out json"));
        let script = format!("{call} saltutil.sync_all >&2 && {call} state.apply {sls}");
        let mut salt = Command::new("sh");
        salt.env("PYTHONPATH", salt_path()).env("DOCKER_HOST", self.expand("unix://@ROOT@/socket"));
        Reply::of(salt.args(["-c", &script])).unwrapped()
    }
}

impl Reply {
    /// Takes Salt's `local` from around its results.
    pub fn unwrapped(self) -> Reply {
        Reply { stdout: self.json()["local"].to_string(), ..self }
    }
}
