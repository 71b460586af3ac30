//! The jobs that are running on this machine.

use std::path::PathBuf;

use hostctl_value::{Map, Value};
use rustix::process::{Pid, Signal, kill_process};

use crate::folder::{Record, replace};
use crate::{Job, Result, Settings};

const FOLDER: &str = "jobs";
/// The file that is replaced whenever a run of states ends.
pub const LAST_RUN: &str = "last-run";

/// Lists a job as running, until it is dropped.
pub struct Running {
    record: Record,
    last_run: Option<PathBuf>,
}

pub fn is_run(function: &str) -> bool {
    function.starts_with("state.")
}

impl Running {
    pub(crate) fn begin(settings: &Settings, job: &Job) -> Result<Running> {
        let mut fields = job.0.clone();
        fields.insert("pid", std::process::id());
        let record = Record::create(settings.own(FOLDER).join(job.jid()), &fields.into())?;
        let runs_states = job.calls().iter().any(|call| is_run(&call.function));
        Ok(Running { record, last_run: runs_states.then(|| settings.own(LAST_RUN)) })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.last_run.as_ref().map(|path| replace(path, b""));
        self.record.remove();
    }
}

fn pid_of(job: &Map) -> Option<Pid> {
    Pid::from_raw(job.get("pid")?.as_int()?.try_into().ok().filter(|pid| *pid > 0)?)
}

/// The jobs of other processes. The record of one that was killed is removed.
pub fn others(settings: &Settings) -> Vec<Map> {
    let read = |(mut record, is_held): (Record, bool)| {
        if !is_held {
            record.remove();
        }
        let job = record.value().filter(|_| is_held)?.as_map()?.clone();
        (pid_of(&job) != Some(rustix::process::getpid())).then_some(job)
    };
    Record::paths(&settings.own(FOLDER))
        .into_iter()
        .filter_map(Record::open)
        .filter_map(read)
        .collect()
}

/// A process, and after it all that it has started.
fn family(pid: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", pid.as_raw_nonzero()))
        .into_iter()
        .flatten()
        .flatten();
    let lists = Vec::from_iter(
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()),
    );
    let children = lists
        .iter()
        .flat_map(|list| list.split_whitespace())
        .filter_map(|word| Pid::from_raw(word.parse().ok()?));
    [pid].into_iter().chain(children.flat_map(family)).collect()
}

/// Sends a signal to a job and to its commands, and says what became of that.
pub fn signal(job: &Map, signal: Signal) -> Value {
    let jid = job.text("jid").unwrap_or_default();
    let sent = pid_of(job)
        .map(family)
        .unwrap_or_default()
        .into_iter()
        .filter(|pid| kill_process(*pid, signal).is_ok());
    match Vec::from_iter(sent).first() {
        Some(pid) => {
            format!("Signal {} sent to job {jid} at pid {}", signal.as_raw(), pid.as_raw_nonzero())
                .into()
        }
        None => format!("The job {jid} has ended already").into(),
    }
}
