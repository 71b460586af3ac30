//! Runs the machine's programs. Arguments never pass through a shell.

use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use hostctl_machine::{CallError, Finished, Run, find_program};
use hostctl_value::Map;

use crate::accounts::User;
use crate::context::Context;
use crate::failure::{Result, fail, failure};

const MAX_OUTPUT: usize = 256 << 20;

/// Of a failed program's output, the end says why.
const SHOWN_LINES: usize = 20;

const LOGIN_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone)]
pub struct Program<'a> {
    context: &'a Context<'a>,
    name: PathBuf,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    input: Vec<u8>,
    pub user: Option<String>,
    pub directory: Option<PathBuf>,
    pub root: Option<PathBuf>,
    pub time_limit: Option<Duration>,
}

pub fn exists(program: &str) -> bool {
    find_program(program).is_some()
}

impl<'a> Program<'a> {
    pub fn new(context: &'a Context, name: impl Into<PathBuf>) -> Program<'a> {
        Program {
            context,
            name: name.into(),
            arguments: vec![],
            variables: vec![],
            input: vec![],
            user: context.runas.clone(),
            directory: None,
            root: None,
            time_limit: None,
        }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    pub fn flag(self, flag: &str, wanted: bool) -> Self {
        self.args(wanted.then_some(flag))
    }

    pub fn option(self, flag: &str, value: Option<impl ToString>) -> Self {
        self.args(value.into_iter().flat_map(|value| [flag.into(), value.to_string()]))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn envs(self, variables: &Map) -> Self {
        variables
            .iter()
            .fold(self, |this, (name, value)| this.env(&name.to_string(), value.to_string()))
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Program { input: input.into(), ..self }
    }

    pub fn run_by(self, user: Option<&str>) -> Self {
        Program { user: user.map(String::from).or(self.user), ..self }
    }

    /// Nothing, if it passed its time limit and was killed.
    pub fn run_within_limit(self) -> Result<Option<Finished>> {
        let (command, name) = (self.command()?, self.name.display());
        let time_limit = self.time_limit.unwrap_or(Duration::MAX);
        let run = Run {
            command,
            input: self.input,
            stderr_to_stdout: false,
            time_limit,
            size_limit: MAX_OUTPUT,
        };
        match run.finish() {
            Ok(finished) => Ok(Some(finished)),
            Err(CallError::TooSlow(_)) => Ok(None),
            Err(CallError::TooLarge(_)) => {
                fail!("{name} printed more than {} MiB", MAX_OUTPUT >> 20)
            }
            Err(cause) => fail!("cannot run {name}: {cause}"),
        }
    }

    pub fn run(self) -> Result<Finished> {
        let name = self.name.clone();
        self.run_within_limit()?.ok_or_else(|| failure!("{} timed out", name.display()))
    }

    pub fn succeeds(self) -> Result<bool> {
        Ok(self.run()?.status == 0)
    }

    /// What it printed. It must end with status 0.
    pub fn output(self) -> Result<String> {
        let name = self.name.clone();
        let Finished { status, stdout, stderr, .. } = self.run()?;
        if status == 0 {
            return Ok(stdout);
        }
        let lines: Vec<_> =
            if stderr.trim().is_empty() { &stdout } else { &stderr }.lines().collect();
        let said = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
        fail!(
            "{} ended with status {status}: {}",
            name.display(),
            crate::sources::redact(said.trim())
        )
    }

    pub fn finish(self) -> Result {
        self.output().map(drop)
    }

    /// Leaves it running, with no pipe to this process.
    pub fn start(self) -> Result<u32> {
        let silent = std::process::Stdio::null;
        let child = self
            .command()?
            .stdin(silent())
            .stdout(silent())
            .stderr(silent())
            .process_group(0)
            .spawn();
        Ok(child.map_err(|cause| failure!("cannot run {}: {cause}", self.name.display()))?.id())
    }

    fn command(&self) -> Result<Command> {
        let name = self.name.to_string_lossy();
        let path = if self.root.is_some() { Some(self.name.clone()) } else { find_program(&name) };
        let mut command =
            Command::new(path.ok_or_else(|| failure!("this machine has no '{name}' program"))?);
        let accounts = &self.context.machine.accounts;
        let user = self.user.as_ref().map(|user| accounts.existing_user(user)).transpose()?;
        let user = user.filter(|user| user.uid != rustix::process::geteuid().as_raw());
        let mut confinement = Confinement { umask: self.context.umask, ..Confinement::default() };
        if let Some(user) = &user {
            let groups = accounts.groups_of(&user.name)?.into_iter().map(|group| group.gid);
            confinement.identity = Some((user.uid, user.gid, groups.chain([user.gid]).collect()));
            command.env_clear().envs(login_environment(user, &confinement));
        }
        let home = user.map(|user| user.home).or_else(std::env::home_dir);
        let home = home.filter(|home| self.root.is_none() && home.is_dir());
        confinement.root = self.root.as_deref().map(c_path).transpose()?;
        confinement.directory =
            self.directory.as_deref().or(home.as_deref()).map(c_path).transpose()?;
        confinement.impose_on(&mut command);
        command.args(&self.arguments).env("LC_ALL", "C").envs(self.variables.iter().cloned());
        Ok(command)
    }
}

fn c_path(path: &Path) -> Result<CString> {
    CString::new(path.as_os_str().as_bytes()).map_err(|_| failure!("a path has a NUL in it"))
}

/// What the user's profile sets up, and nothing of this process's, which may hold secrets.
fn login_environment(user: &User, confinement: &Confinement) -> Vec<(String, String)> {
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
    confinement.clone().impose_on(&mut command);
    let time_limit = Duration::from_secs(60);
    let run =
        Run { command, input: vec![], stderr_to_stdout: false, time_limit, size_limit: MAX_OUTPUT };
    let printed = run.finish().map(|finished| finished.stdout).unwrap_or_default();
    let set = printed.split('\0').skip(1).filter_map(|pair| pair.split_once('='));
    let all = plain.into_iter().chain(set).filter(|(name, _)| *name != "PWD");
    all.map(|(name, value)| (name.into(), value.into())).collect()
}

#[derive(Clone, Default)]
struct Confinement {
    umask: u32,
    root: Option<CString>,
    /// The user, the group, and the supplementary groups.
    identity: Option<(u32, u32, Vec<u32>)>,
    directory: Option<CString>,
}

impl Confinement {
    #[allow(unsafe_code, reason = "std cannot set a child's umask or supplementary groups")]
    fn impose_on(self, command: &mut Command) {
        let checked = |status| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
        // SAFETY: between fork and exec this only makes system calls, on memory that it owns.
        unsafe {
            command.pre_exec(move || {
                libc::umask(self.umask as _);
                if let Some(root) = &self.root {
                    checked(libc::chroot(root.as_ptr()))?;
                }
                if let Some((uid, gid, groups)) = &self.identity {
                    checked(libc::setgroups(groups.len() as _, groups.as_ptr()))?;
                    checked(libc::setgid(*gid))?;
                    checked(libc::setuid(*uid))?;
                }
                checked(libc::chdir(self.directory.as_deref().unwrap_or(c"/").as_ptr()))
            });
        }
    }
}
