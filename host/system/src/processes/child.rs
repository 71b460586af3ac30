//! Runs a program within a time limit and a size limit.

use super::groups::Running;
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use hostctl_lowstate::Failure;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// The directories that are searched after `PATH`, as in Salt.
const SYSTEM_DIRECTORIES: &str = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/bin";

/// Why a program gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ChildError {
    #[error("this machine has no '{0}' program")]
    Missing(String),
    #[error("it passed its limit of {} s (limits.command_seconds)", .0.as_secs_f64())]
    TooSlow(Duration),
    #[error("it gave more than its limit of {0} bytes (limits.output_mb)")]
    TooLarge(usize),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<ChildError> for Failure {
    fn from(cause: ChildError) -> Failure {
        Failure::new(cause)
    }
}

/// A program that is about to run, in a process group of its own.
pub struct Child {
    pub command: Command,
    pub input: Vec<u8>,
    pub stderr_to_stdout: bool,
    pub time_limit: Duration,
    pub size_limit: usize,
}

/// What a program printed, and how it ended.
pub struct Finished<Output = String> {
    pub pid: u32,
    /// The exit status, or the negated number of the signal that ended it.
    pub status: i32,
    pub stdout: Output,
    pub stderr: Output,
}

impl Finished<Vec<u8>> {
    pub(super) fn decoded(self) -> Finished {
        let [stdout, stderr] =
            [self.stdout, self.stderr].map(|raw| String::from_utf8_lossy(&raw).into());
        Finished { pid: self.pid, status: self.status, stdout, stderr }
    }
}

/// Keeps every descriptor but the standard three from the program. wasmtime opens this process's
/// page map without close-on-exec, and whatever started hostctl may have left others open.
#[allow(unsafe_code, reason = "std cannot close a child's other descriptors")]
pub(crate) fn pass_no_other_descriptor(command: &mut Command) {
    // SAFETY: between fork and exec this only makes system calls, which close nothing before exec.
    unsafe {
        command.pre_exec(|| {
            #[cfg(target_os = "linux")]
            if libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) == 0 {
                return Ok(());
            }
            // Linux has that call only from 5.11.
            (3..1024).for_each(|descriptor| {
                _ = libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC)
            });
            Ok(())
        });
    }
}

/// Has the kernel end the program if this process is killed. The run's lock goes with this process,
/// so the program could otherwise work beside the next run.
#[allow(unsafe_code, reason = "std cannot set a child's parent-death signal")]
fn end_with_this_process(command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: between fork and exec this makes one system call.
    unsafe {
        command
            .pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?));
    }
}

impl Child {
    /// Runs one of the system's own programs, whose output is to be parsed.
    pub fn query(
        program: &str,
        arguments: &[&str],
        time_limit: Duration,
    ) -> Result<Finished, ChildError> {
        let path = find_program(program).ok_or_else(|| ChildError::Missing(program.into()))?;
        let mut command = Command::new(path);
        command.args(arguments).env("LC_ALL", "C");
        Child { command, input: vec![], stderr_to_stdout: false, time_limit, size_limit: 64 << 20 }
            .finish()
    }

    /// Runs the program to its end, and decodes its output as UTF-8, lossily.
    pub fn finish(self) -> Result<Finished, ChildError> {
        self.finish_with_bytes().map(Finished::decoded)
    }

    /// Runs the program to its end, or kills its process group if it passes a limit.
    pub fn finish_with_bytes(self) -> Result<Finished<Vec<u8>>, ChildError> {
        self.run(false)
    }

    /// With `spares_descendants`, the time limit kills only the program, and not what it started.
    pub(super) fn run(self, spares_descendants: bool) -> Result<Finished<Vec<u8>>, ChildError> {
        let Child { mut command, input, stderr_to_stdout, time_limit, size_limit } = self;
        let ((stdout, stdout_end), (stderr, stderr_end)) = (io::pipe()?, io::pipe()?);
        let stderr_end = if stderr_to_stdout {
            stdout_end.try_clone().inspect(|_| drop(stderr_end))?
        } else {
            stderr_end
        };
        pass_no_other_descriptor(&mut command);
        end_with_this_process(&mut command);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(stdout_end)
            .stderr(stderr_end)
            .process_group(0)
            .spawn()?;
        // The command holds this process's ends of the pipes.
        drop(command);
        let (pid, group) = (child.id(), Pid::from_child(&child));
        let _running = Running::new(group);
        let stop = move || _ = kill_process_group(group, Signal::KILL);
        let read = move |pipe: io::PipeReader| {
            let mut bytes = Vec::new();
            if pipe.take(size_limit as u64 + 1).read_to_end(&mut bytes)? > size_limit {
                stop();
                return Err(ChildError::TooLarge(size_limit));
            }
            Ok(bytes)
        };
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let stdin = child.stdin.take();
            let streams = thread::scope(|scope| {
                // A program need not read its input.
                scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(&input)));
                let stderr = scope.spawn(|| read(stderr));
                Ok::<_, ChildError>((
                    read(stdout)?,
                    stderr.join().expect("reading a pipe does not panic")?,
                ))
            });
            _ = sender.send((streams, child.wait()));
        });
        let (streams, status) = receiver.recv_timeout(time_limit).map_err(|_| {
            let kill = if spares_descendants { kill_process } else { kill_process_group };
            _ = kill(group, Signal::KILL);
            ChildError::TooSlow(time_limit)
        })?;
        let ((stdout, stderr), status) = (streams?, status?);
        Ok(Finished {
            pid,
            status: status.code().or(status.signal().map(|signal| -signal)).unwrap_or(-1),
            stdout,
            stderr,
        })
    }
}

/// The file that a program's name stands for, by this process's `PATH`.
pub fn find_program(program: &str) -> Option<PathBuf> {
    find_in(&super::environment::get("PATH").unwrap_or_default(), program)
}

pub(super) fn find_in(path: &OsStr, program: &str) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if program.contains('/') {
        return Some(Path::new(program).into()).filter(is_executable);
    }
    env::split_paths(path)
        .chain(env::split_paths(SYSTEM_DIRECTORIES))
        .map(|directory| directory.join(program))
        .find(is_executable)
}
