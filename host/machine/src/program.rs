//! Runs a program within a time limit and a size limit.

use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::CallError;

/// Searched after `PATH`, as Salt does.
const SYSTEM_DIRECTORIES: &str = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/bin";

pub struct Run {
    pub command: Command,
    pub input: Vec<u8>,
    pub stderr_to_stdout: bool,
    pub time_limit: Duration,
    pub size_limit: usize,
}

pub struct Finished<Output = String> {
    pub pid: u32,
    /// Negative for a signal.
    pub status: i32,
    pub stdout: Output,
    pub stderr: Output,
}

impl Run {
    /// One of the system's own programs, whose output is to be parsed.
    pub fn query(
        program: &str,
        arguments: &[&str],
        time_limit: Duration,
    ) -> Result<Finished, CallError> {
        let path = find(program)
            .ok_or_else(|| CallError::other(format!("this machine has no '{program}' program")))?;
        let mut command = Command::new(path);
        command.args(arguments).env("LC_ALL", "C");
        Run { command, input: vec![], stderr_to_stdout: false, time_limit, size_limit: 64 << 20 }
            .finish()
    }

    pub fn finish(self) -> Result<Finished, CallError> {
        let Finished { pid, status, stdout, stderr } = self.finish_with_bytes()?;
        let [stdout, stderr] = [stdout, stderr].map(|raw| String::from_utf8_lossy(&raw).into());
        Ok(Finished { pid, status, stdout, stderr })
    }

    pub fn finish_with_bytes(self) -> Result<Finished<Vec<u8>>, CallError> {
        let Run { mut command, input, stderr_to_stdout, time_limit, size_limit } = self;
        let ((stdout, stdout_end), (stderr, stderr_end)) = (io::pipe()?, io::pipe()?);
        let stderr_end = if stderr_to_stdout {
            stdout_end.try_clone().inspect(|_| drop(stderr_end))?
        } else {
            stderr_end
        };
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(stdout_end)
            .stderr(stderr_end)
            .process_group(0)
            .spawn()?;
        // The command holds this process's ends of the pipes.
        drop(command);
        let (pid, group) = (child.id(), Pid::from_child(&child));
        let stop = move || _ = kill_process_group(group, Signal::KILL);
        let read = move |pipe: io::PipeReader| {
            let mut bytes = Vec::new();
            if pipe.take(size_limit as u64 + 1).read_to_end(&mut bytes)? > size_limit {
                stop();
                return Err(CallError::TooLarge(size_limit));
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
                Ok::<_, CallError>((
                    read(stdout)?,
                    stderr.join().expect("reading a pipe does not panic")?,
                ))
            });
            _ = sender.send((streams, child.wait()));
        });
        let (streams, status) = receiver.recv_timeout(time_limit).map_err(|_| {
            stop();
            CallError::TooSlow(time_limit)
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

pub fn find(program: &str) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if program.contains('/') {
        return Some(Path::new(program).into()).filter(is_executable);
    }
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .chain(env::split_paths(SYSTEM_DIRECTORIES))
        .map(|directory| directory.join(program))
        .find(is_executable)
}
