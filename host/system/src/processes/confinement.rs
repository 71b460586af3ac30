//! Gives a child process its user, root, directory and umask.

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use hostctl_lowstate::{Result, failure};

use super::child::{Child, find_program};
use crate::accounts::User;

const LOGIN_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const MAX_ENVIRONMENT: usize = 256 << 20;

pub fn c_path(path: &Path) -> Result<CString> {
    CString::new(path.as_os_str().as_bytes()).map_err(|_| failure!("a path has a NUL in it"))
}

/// The variables that the user's profile sets. None of this process's is passed on, since they may
/// hold secrets.
pub fn login_environment(user: &User, confinement: &Confinement) -> Vec<(String, String)> {
    let home = user.home.to_string_lossy();
    let plain = [
        ("HOME", &*home),
        ("USER", &user.name),
        ("LOGNAME", &user.name),
        ("SHELL", &user.shell),
        ("PATH", LOGIN_PATH),
    ];
    let mut command = Command::new(find_program("bash").unwrap_or("/bin/sh".into()));
    command.args(["-l", "-c", r"printf '\0'; env -0"]).env_clear().envs(plain);
    confinement.clone().apply_to(&mut command);
    let time_limit = Duration::from_secs(60);
    let run = Child {
        command,
        input: vec![],
        stderr_to_stdout: false,
        time_limit,
        size_limit: MAX_ENVIRONMENT,
    };
    let printed = run.finish().map(|finished| finished.stdout).unwrap_or_default();
    let set = printed.split('\0').skip(1).filter_map(|pair| pair.split_once('='));
    let all = plain.into_iter().chain(set).filter(|(name, _)| *name != "PWD");
    let mut all: Vec<(String, String)> =
        all.map(|(name, value)| (name.into(), value.into())).collect();
    // Salt reads this environment through Python, which adds the same where it finds no locale.
    if !all.iter().any(|(name, _)| ["LANG", "LC_ALL", "LC_CTYPE"].contains(&&**name)) {
        all.push(("LC_CTYPE".into(), "C.UTF-8".into()));
    }
    all
}

/// What a child process takes on before its program starts.
#[derive(Clone, Default)]
pub struct Confinement {
    pub umask: u32,
    pub root: Option<CString>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    /// The supplementary groups.
    pub groups: Option<Vec<u32>>,
    pub directory: Option<CString>,
}

impl Confinement {
    /// Makes `command` take on this confinement between fork and exec.
    #[allow(unsafe_code, reason = "std cannot set a child's umask or supplementary groups")]
    pub fn apply_to(self, command: &mut Command) {
        let checked = |status| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
        // SAFETY: between fork and exec this only makes system calls, on memory that it owns.
        unsafe {
            command.pre_exec(move || {
                libc::umask(self.umask as _);
                if let Some(root) = &self.root {
                    checked(libc::chroot(root.as_ptr()))?;
                }
                if let Some(groups) = &self.groups {
                    checked(libc::setgroups(groups.len() as _, groups.as_ptr()))?;
                }
                self.gid.map_or(Ok(()), |gid| checked(libc::setgid(gid)))?;
                self.uid.map_or(Ok(()), |uid| checked(libc::setuid(uid)))?;
                checked(libc::chdir(self.directory.as_deref().unwrap_or(c"/").as_ptr()))
            });
        }
    }
}
