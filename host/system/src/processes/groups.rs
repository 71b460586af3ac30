//! The process groups of the programs that are running, so that none outlives its run.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

/// How long a program has to end by itself, once it is asked to.
const GRACE: Duration = Duration::from_secs(3);

static RUNNING: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// A process group that [`end_programs_and`] will end, until this is dropped.
pub(crate) struct Running(Pid);

impl Running {
    pub fn new(group: Pid) -> Running {
        RUNNING.lock().push(group);
        Running(group)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING.lock().retain(|group| *group != self.0);
    }
}

/// Ends every running program with all that it started, and then calls `exit`. No thread that
/// waits for a program goes on meanwhile.
pub fn end_programs_and(exit: impl FnOnce()) {
    let groups = RUNNING.lock();
    let signal_all =
        |signal| groups.iter().for_each(|group| _ = kill_process_group(*group, signal));
    signal_all(Signal::TERM);
    let start = Instant::now();
    while start.elapsed() < GRACE
        && groups.iter().any(|group| test_kill_process_group(*group).is_ok())
    {
        std::thread::sleep(Duration::from_millis(10));
    }
    signal_all(Signal::KILL);
    exit();
}
