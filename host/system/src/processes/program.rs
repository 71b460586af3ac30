//! Runs the machine's programs. Arguments never pass through a shell.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use hostctl_lowstate::{CommandLimits, Result, fail, failure};
use hostctl_value::Map;

use super::child::{Child, ChildError, Finished, find_in, find_program, pass_no_other_descriptor};
use super::confinement::{Confinement, c_path, login_environment};
use super::environment;
use crate::accounts::{Accounts, own_uid};

const MAX_OUTPUT: usize = 256 << 20;

/// How many lines of a failed program's output are shown. The last ones say why it failed.
const SHOWN_LINES: usize = 20;

/// Starts programs on the machine.
#[derive(Clone)]
pub struct Processes {
    /// The user that programs run as, unless they name another.
    pub runas: Option<String>,
    pub(crate) umask: u32,
    pub(crate) limits: Option<CommandLimits>,
    pub(crate) accounts: Arc<Accounts>,
}

impl Processes {
    /// Starts to build a command line.
    pub fn program(&self, name: impl Into<PathBuf>) -> Program<'_> {
        Program {
            processes: self,
            name: name.into(),
            arguments: vec![],
            variables: vec![],
            input: vec![],
            user: self.runas.clone(),
            directory: None,
            root: None,
            time_limit: None,
            umask: self.umask,
            has_clean_environment: false,
            stderr_to_stdout: false,
            spares_descendants: false,
            locale: Locale::C,
        }
    }

    /// The file that a program's name stands for.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        find_program(program)
    }

    pub fn has_program(&self, program: &str) -> bool {
        self.find(program).is_some()
    }

    /// Whether a process has a command line that matches this regular expression. This process and
    /// those that started it do not count, since the pattern may be among their arguments.
    pub fn any_matches(&self, pattern: &str) -> Result<bool> {
        let parent = |pid: &String| {
            let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
        };
        let own: Vec<_> =
            std::iter::successors(Some(std::process::id().to_string()), parent).collect();
        let found = self.program("pgrep").args(["-f", "--", pattern]).run()?.stdout;
        Ok(found.lines().any(|pid| own.iter().all(|own| own != pid)))
    }

    /// A variable of the environment that programs inherit.
    pub fn variable(&self, name: &str) -> Option<String> {
        environment::get(name).map(|value| value.to_string_lossy().into())
    }

    /// Sends a signal to one process. Gives false if there is no such process.
    pub fn signal(&self, id: u32, number: u32) -> Result<bool> {
        use rustix::process::{Pid, Signal, kill_process};
        let id = i32::try_from(id).ok().and_then(Pid::from_raw);
        let signal = i32::try_from(number).ok().and_then(Signal::from_named_raw);
        let (id, signal) =
            id.zip(signal).ok_or_else(|| failure!("that is not a process id and a signal"))?;
        match kill_process(id, signal) {
            Err(rustix::io::Errno::SRCH) => Ok(false),
            sent => {
                sent.map(|()| true).map_err(|cause| failure!("cannot send the signal: {cause}"))
            }
        }
    }

    /// Every variable that programs inherit.
    pub fn variables(&self) -> Map {
        let text = |text: OsString| text.to_string_lossy().into_owned();
        environment::all().into_iter().map(|(name, value)| (text(name), text(value))).collect()
    }

    /// Sets a variable for every later program, or with `None` removes it.
    pub fn set_variable(&self, name: &str, value: Option<&str>) {
        environment::set(name.into(), value.map(Into::into));
    }

    /// The most bytes that a function may return, if a template called it.
    pub fn size_limit(&self) -> Option<usize> {
        self.limits.map(|limits| limits.size)
    }
}

/// The locale that a program runs in.
#[derive(Clone, Copy)]
pub enum Locale {
    /// The C locale, whatever the environment says, for a program whose output is parsed.
    C,
    /// The C locale in each category that the program's own variables do not set, as Salt gives it.
    CByDefault,
    Inherited,
}

impl Locale {
    /// The variables that are set to `C`, with spaces between them.
    fn variables(self) -> &'static str {
        match self {
            Locale::C => "LC_ALL",
            Locale::CByDefault => {
                "LANGUAGE LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT \
                 LC_MESSAGES LC_MONETARY LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME"
            }
            Locale::Inherited => "",
        }
    }
}

/// A command line, and how it is to run.
#[derive(Clone)]
pub struct Program<'a> {
    processes: &'a Processes,
    name: PathBuf,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    input: Vec<u8>,
    pub user: Option<String>,
    pub directory: Option<PathBuf>,
    pub root: Option<PathBuf>,
    pub time_limit: Option<Duration>,
    pub umask: u32,
    /// Whether the program starts without this process's environment variables.
    pub has_clean_environment: bool,
    pub stderr_to_stdout: bool,
    /// Whether what the program started outlives its `time_limit`.
    pub spares_descendants: bool,
    pub locale: Locale,
}

impl Program<'_> {
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    /// Adds `flag` if it is `wanted`.
    pub fn flag(self, flag: &str, wanted: bool) -> Self {
        self.args(wanted.then_some(flag))
    }

    /// Adds `flag` and its value, if there is a value.
    pub fn option(self, flag: &str, value: Option<impl ToString>) -> Self {
        self.args(value.into_iter().flat_map(|value| [flag.into(), value.to_string()]))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    /// Sets each variable. One whose value is null is empty.
    pub fn envs(self, variables: &Map) -> Self {
        variables.iter().fold(self, |this, (name, value)| {
            this.env(
                &name.to_string(),
                if value.is_null() { String::new() } else { value.to_string() },
            )
        })
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Program { input: input.into(), ..self }
    }

    /// Sets the user that the program runs as. `None` keeps the one that is set.
    pub fn run_by(self, user: Option<&str>) -> Self {
        Program { user: user.map(String::from).or(self.user), ..self }
    }

    /// Runs the program to its end. `None` means that it passed its own `time_limit`, and was
    /// killed.
    pub fn run_within_limit(self) -> Result<Option<Finished>> {
        Ok(self.bytes_within_limit()?.map(Finished::decoded))
    }

    fn bytes_within_limit(self) -> Result<Option<Finished<Vec<u8>>>> {
        let (command, name) = (self.command()?, self.name.display());
        let (own_limit, limits) = (self.time_limit.unwrap_or(Duration::MAX), self.processes.limits);
        let child = Child {
            command,
            input: self.input,
            stderr_to_stdout: self.stderr_to_stdout,
            time_limit: limits.map_or(own_limit, |limits| limits.time.min(own_limit)),
            size_limit: limits.map_or(MAX_OUTPUT, |limits| limits.size),
        };
        let ended = child.run(self.spares_descendants);
        self.processes.accounts.invalidate_after(&self.name);
        match ended {
            Ok(finished) => Ok(Some(finished)),
            Err(ChildError::TooSlow(limit)) if limit == own_limit => Ok(None),
            Err(ChildError::TooLarge(_)) if limits.is_none() => {
                fail!("{name} printed more than {} MiB", MAX_OUTPUT >> 20)
            }
            Err(cause @ (ChildError::TooSlow(_) | ChildError::TooLarge(_))) => Err(cause.into()),
            Err(cause) => fail!("cannot run {name}: {cause}"),
        }
    }

    /// Runs the program to its end, whatever its status.
    pub fn run(self) -> Result<Finished> {
        self.run_for_bytes().map(Finished::decoded)
    }

    /// Like [`Program::run`], with the output as it was printed.
    pub fn run_for_bytes(self) -> Result<Finished<Vec<u8>>> {
        let name = self.name.clone();
        self.bytes_within_limit()?.ok_or_else(|| failure!("{} timed out", name.display()))
    }

    /// Runs the program, and gives what `cmd.run_all` does.
    pub fn report(self) -> Result<Map> {
        let Finished { pid, status, stdout, stderr } = self.run()?;
        let (stdout, stderr) = (stdout.trim_end(), stderr.trim_end());
        Ok(hostctl_value::map! {
            "pid" => pid, "retcode" => i64::from(status), "stdout" => stdout, "stderr" => stderr,
        })
    }

    pub fn succeeds(self) -> Result<bool> {
        Ok(self.run()?.status == 0)
    }

    /// Runs the program and gives its standard output. It must end with status 0.
    pub fn output(self) -> Result<String> {
        self.output_with(&[0])
    }

    /// Like [`Program::output`], for a program that has several statuses for success.
    pub fn output_with(self, successes: &[i32]) -> Result<String> {
        let name = self.name.clone();
        let Finished { status, stdout, stderr, .. } = self.run()?;
        if successes.contains(&status) {
            return Ok(stdout);
        }
        let lines: Vec<_> =
            if stderr.trim().is_empty() { &stdout } else { &stderr }.lines().collect();
        let said = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
        fail!(
            "{} ended with status {status}: {}",
            name.display(),
            hostctl_lowstate::redact(said.trim())
        )
    }

    /// Runs the program for its effect. It must end with status 0.
    pub fn finish(self) -> Result {
        self.output().map(drop)
    }

    /// Leaves the program running, with no pipe to this process, and gives its process id.
    pub fn start(self) -> Result<u32> {
        let silent = std::process::Stdio::null;
        let mut command = self.command()?;
        pass_no_other_descriptor(&mut command);
        let child =
            command.stdin(silent()).stdout(silent()).stderr(silent()).process_group(0).spawn();
        Ok(child.map_err(|cause| failure!("cannot run {}: {cause}", self.name.display()))?.id())
    }

    /// The file to execute, by the `PATH` and the directory that the program itself gets.
    fn locate(&self) -> Option<PathBuf> {
        let name = self.name.to_string_lossy();
        let own_path = self.variables.iter().rfind(|(variable, _)| variable == "PATH");
        match &self.directory {
            _ if self.root.is_some() => Some(self.name.clone()),
            Some(directory) if name.contains('/') => {
                find_program(&std::path::absolute(directory.join(&*name)).ok()?.to_string_lossy())
            }
            _ => {
                own_path.and_then(|(_, path)| find_in(path, &name)).or_else(|| find_program(&name))
            }
        }
    }

    fn command(&self) -> Result<Command> {
        let name = self.name.display();
        // The arguments may hold secrets.
        tracing::debug!("running the program {name}");
        let mut command = Command::new(
            self.locate().ok_or_else(|| failure!("this machine has no '{name}' program"))?,
        );
        environment::pass_to(&mut command);
        if self.has_clean_environment {
            command.env_clear();
        }
        let accounts = &self.processes.accounts;
        let user = self.user.as_ref().map(|user| accounts.existing_user(user)).transpose()?;

        let mut confinement = Confinement { umask: self.umask, ..Confinement::default() };
        if let Some(user) = user.as_ref().filter(|user| user.uid != own_uid()) {
            let groups = accounts.groups_of(&user.name)?.into_iter().map(|group| group.gid);
            (confinement.uid, confinement.gid) = (Some(user.uid), Some(user.gid));
            confinement.groups = Some(groups.chain([user.gid]).collect());
        }
        let login = user.as_ref().map(|user| login_environment(user, &confinement));
        if let Some(login) = &login {
            command.env_clear().envs(login.iter().cloned());
        }
        let home = user.map(|user| user.home).or_else(std::env::home_dir);
        let home = home.filter(|home| self.root.is_none() && home.is_dir());
        confinement.root = self.root.as_deref().map(c_path).transpose()?;
        confinement.directory =
            self.directory.as_deref().or(home.as_deref()).map(c_path).transpose()?;
        confinement.apply_to(&mut command);
        command.envs(self.locale.variables().split_whitespace().map(|name| (name, "C")));
        // As in Salt, the locale that a user logs in with outranks the default of a command.
        command.envs(
            login.filter(|_| matches!(self.locale, Locale::CByDefault)).into_iter().flatten(),
        );
        command.args(&self.arguments).envs(self.variables.iter().cloned());
        Ok(command)
    }
}
