//! What the helper needs of the OS beyond the standard library.
#![expect(unsafe_code, reason = "std has no namespaces, mounts or signal dispositions")]

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io, ptr};

use libc::{MS_BIND, MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_PRIVATE, MS_RDONLY, MS_REC, MS_REMOUNT};

/// Makes glibc use only its built-in name services. A static glibc would otherwise load the
/// target's NSS modules, which belong to another libc.
pub fn use_built_in_name_services() {
    #[cfg(target_env = "gnu")]
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                database: *const libc::c_char,
                services: *const libc::c_char,
            ) -> libc::c_int;
        }
        // SAFETY: both strings are static and end in NUL, and no other thread has started.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

/// Has the kernel reap this process's children, which for process 1 include every orphan.
pub fn reap_orphans() {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
}

fn checked(status: libc::c_int, doing: impl std::fmt::Display) -> io::Result<()> {
    if status == 0 {
        return Ok(());
    }
    Err(io::Error::other(format!("cannot {doing}: {}", io::Error::last_os_error())))
}

fn mount(source: &CStr, target: &Path, flags: libc::c_ulong) -> io::Result<()> {
    let path = CString::new(target.as_os_str().as_bytes())?;
    // SAFETY: both strings end in NUL, and these kinds of mount take no type and no data.
    let status =
        unsafe { libc::mount(source.as_ptr(), path.as_ptr(), ptr::null(), flags, ptr::null()) };
    checked(status, format_args!("mount {}", target.display()))
}

/// Enters a chroot at `root`. The mounts and the host name are this process's alone, and go when it
/// does.
pub fn enter_root(root: &Path) -> io::Result<()> {
    // SAFETY: neither flag touches memory or file descriptors.
    let status = unsafe { libc::unshare(libc::CLONE_NEWNS | libc::CLONE_NEWUTS) };
    checked(status, "enter a chroot, which needs root")?;
    mount(c"none", Path::new("/"), MS_REC | MS_PRIVATE)?;
    // A link here would be followed in the host's file system.
    let folder = |name| Some(root.join(name)).filter(|path| path.is_dir() && !path.is_symlink());
    for (source, name) in [(c"/dev", "dev"), (c"/proc", "proc")] {
        folder(name).map_or(Ok(()), |target| mount(source, &target, MS_BIND | MS_REC))?;
    }
    // The kernel is the host's, so no state may change its settings.
    for (source, name) in [(c"/proc/sys", "proc/sys"), (c"/sys", "sys")] {
        if let Some(target) = folder(name) {
            mount(source, &target, MS_BIND | MS_REC)?;
            let flags = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;
            mount(source, &target, MS_REMOUNT | MS_BIND | flags)?;
        }
    }
    std::os::unix::fs::chroot(root)?;
    std::env::set_current_dir("/")?;
    let stored = fs::read_to_string("/etc/hostname").unwrap_or_default();
    let name = stored.split_whitespace().next().unwrap_or("localhost");
    Ok(rustix::system::sethostname(name.as_bytes())?)
}
