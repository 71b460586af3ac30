//! The machine that is being managed: this one, a chroot, a container or an SSH host.
//!
//! A state has all of it. In a render, a module needs `allow` among its grants. To run a program,
//! call `cmd.run_all` through [`Minion::host`](crate::Minion). In a component, `raw` has the whole
//! interface, with processes, sockets and HTTP.

#[cfg(target_arch = "wasm32")]
pub use crate::wasm::bindings::hostctl::plugin::system as raw;
use crate::{Result, imports};

/// A file's content, or `None` if there is no such file.
pub fn read(path: &str) -> Result<Option<Vec<u8>>> {
    imports::read(path)
}

/// Replaces a file's content in place. A new file gets `mode`, less the umask.
pub fn write(path: &str, content: &[u8], mode: u32) -> Result<()> {
    imports::write(path, content, mode)
}

/// Removes a file or a link.
pub fn remove(path: &str) -> Result<()> {
    imports::remove(path)
}
