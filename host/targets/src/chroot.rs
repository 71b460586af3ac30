//! Starts the helper in a chroot. It runs from this user's cache and enters the root itself, so
//! nothing is left there.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use hostctl_store::Cache;
use parking_lot::Mutex;

use crate::pipe::Pipe;
use crate::{Helpers, Result, Timeouts, unreachable};

const UNUSED: Duration = Duration::from_secs(30 * 86_400);

/// The only variables of hostctl's environment that a chroot or an image's build gets.
pub const PROXY_VARIABLES: [&str; 6] =
    ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];

#[cfg(target_os = "linux")]
fn shell_in(root: &File) -> Option<File> {
    use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    openat2(root, "/bin/sh", flags, Mode::empty(), ResolveFlags::IN_ROOT).ok().map(File::from)
}

#[cfg(not(target_os = "linux"))]
fn shell_in(_: &File) -> Option<File> {
    None
}

/// A root's architecture, going by its shell. Gives `None` for a root with no shell, which has no
/// programs to disagree with ours.
fn architecture(root: &File) -> Option<&'static str> {
    let mut header = [0; 20];
    shell_in(root)?.read_exact(&mut header).ok().filter(|()| header.starts_with(b"\x7fELF"))?;
    // Each of these numbers fits one byte, which is either of two by the file's byte order.
    Some(match header[18] | header[19] {
        3 => "i686",
        21 => "ppc64le",
        22 => "s390x",
        40 => "armv7l",
        62 => "x86_64",
        183 => "aarch64",
        243 => "riscv64",
        _ => "unknown",
    })
}

pub fn start(root: &Path, helpers: &Helpers, timeouts: Timeouts) -> Result<Pipe> {
    /// A program cannot be run while it is being written.
    static WRITING: Mutex<()> = Mutex::new(());
    let failed = |cause| unreachable(format!("cannot open {}: {cause}", root.display()));
    let folder = File::open(root.join(".")).map_err(failed)?;
    let helper = helpers.get(architecture(&folder).unwrap_or(std::env::consts::ARCH))?;
    let (cache, _lock) = (Cache::open("helper").map_err(unreachable)?, WRITING.lock());
    let path = cache.path().join(&helper.name);
    if cache.get(&helper.name).is_none() {
        cache.drop_unused(UNUSED);
        cache.put(&helper.name, helper.program()).map_err(unreachable)?;
    }
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700)).map_err(unreachable)?;
    let mut command = Command::new(path);
    command.arg("chroot").arg(root).env_clear().env("HOME", "/root");
    command.env("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    command.envs(PROXY_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    Pipe::open(command, timeouts.bounds())?.await_greeting(timeouts, |_, _| Ok(()))
}
