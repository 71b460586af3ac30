//! The operations on programs.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use hostctl_lowstate::CommandLimits;
use hostctl_lowstate::operation::{Handle, OperationError, Spawn};
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal};

use super::answer::{Performed, checked, path, within};
use super::handles::{self, Child};
use crate::processes::child::pass_no_other_descriptor;
use crate::processes::confinement::{Confinement, c_path};
use crate::processes::environment;
use crate::processes::groups::Running;

/// The longest pause between two looks at a child that has a deadline.
const MAX_PAUSE: Duration = Duration::from_millis(20);

pub fn spawn(
    Spawn {
        program,
        arguments,
        environment: variables,
        directory,
        streams,
        uid,
        gid,
        groups,
        umask,
    }: Spawn,
) -> Performed {
    let mut command = Command::new(path(&program));
    if let Some((name, rest)) = arguments.split_first() {
        command.arg0(path(name)).args(rest.iter().map(path));
    }
    match variables {
        Some(all) => {
            _ = command.env_clear().envs(all.iter().map(|pair| (path(&pair.0), path(&pair.1))))
        }
        None => environment::pass_to(&mut command),
    }
    let [input, output, errors] = streams.map(|stream| -> Performed<Stdio> {
        stream.map_or(Ok(Stdio::null()), |open| Ok(handles::file(open)?.try_clone()?.into()))
    });
    command.stdin(input?).stdout(output?).stderr(errors?).process_group(0);
    let directory = c_path(directory.as_ref().map_or(".".as_ref(), path));
    let directory = Some(directory.map_err(io::Error::other)?);
    let umask = umask.unwrap_or(*crate::UMASK);
    Confinement { umask, root: None, uid, gid, groups, directory }.apply_to(&mut command);
    pass_no_other_descriptor(&mut command);
    let process = command.spawn()?;
    let (pid, _group) = (process.id(), Running::new(Pid::from_child(&process)));
    Ok(vec![handles::add_child(Child { process: process.into(), _group }), pid].into())
}

/// The exit status, or `None` if the time has passed. At a render's limit the program is killed.
pub fn wait(
    child: Handle,
    timeout: Option<Duration>,
    limits: Option<CommandLimits>,
) -> Performed<Option<i32>> {
    let child = handles::child(child)?;
    let mut process = child.process.lock();
    let status = within(limits, timeout, |timeout| {
        let Some(timeout) = timeout else { return Ok(Some(process.wait()?)) };
        let start = Instant::now();
        while process.try_wait()?.is_none() && start.elapsed() < timeout {
            std::thread::sleep(start.elapsed().min(MAX_PAUSE));
        }
        Ok(process.try_wait()?)
    });
    if let Err(OperationError::Limit(_)) = status {
        _ = process::kill_process_group(Pid::from_child(&process), Signal::KILL);
    }
    Ok(status?.map(|status| status.code().or(status.signal().map(|signal| -signal)).unwrap_or(-1)))
}

/// As `kill`, but 0 and -1, which would reach hostctl itself, are refused.
pub fn signal(pid: i32, number: i32) -> Performed<()> {
    let target = pid.checked_abs().filter(|_| pid != -1).and_then(Pid::from_raw);
    let target = checked(target.ok_or(Errno::INVAL))?;
    checked(match (Signal::from_named_raw(number), pid > 0) {
        (Some(signal), true) => process::kill_process(target, signal),
        (Some(signal), false) => process::kill_process_group(target, signal),
        (None, true) if number == 0 => process::test_kill_process(target),
        (None, false) if number == 0 => process::test_kill_process_group(target),
        (None, _) => Err(Errno::INVAL),
    })
}
