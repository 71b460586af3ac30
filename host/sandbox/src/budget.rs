//! What one render may spend, across all its stages and nested renders.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hostctl_config::Limits;
use rustix::time::{ClockId, clock_gettime};

use crate::Supervisor;
use crate::memory::Memory;
use crate::problem::{Failure, Problem};

/// The CPU time, waiting time, memory and host calls of one render, with their limits.
pub struct Budget {
    limits: Limits,
    /// The thread's CPU time at which the render must end. It is set when the first guest starts,
    /// since reading this clock takes a system call.
    deadline: Cell<Option<Duration>>,
    waited: Cell<Duration>,
    pub memory: Memory,
    host_calls: Cell<usize>,
}

/// The CPU time that the calling thread has used.
pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// The fatal failure of a render that has passed `limits.<setting>`.
pub fn exceeded(what: String, setting: &str) -> Failure {
    let help = format!(
        "look for an endless loop; if the work is meant, raise `limits: {{{setting}: ...}}` in \
            the config"
    );
    Failure::Fatal(
        Problem::new(format!("the render passed its limit of {what} (limits.{setting})"))
            .with_help(help),
    )
}

pub fn mebibytes(bytes: usize) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

impl Budget {
    pub fn new(limits: Limits, supervisor: Option<Arc<dyn Supervisor>>) -> Budget {
        Budget {
            limits,
            deadline: Cell::new(None),
            waited: Cell::default(),
            memory: Memory::new(limits.memory, supervisor),
            host_calls: Cell::new(0),
        }
    }

    pub fn start_clock(&self) {
        self.deadline
            .update(|deadline| deadline.or_else(|| Some(thread_cpu_time() + self.limits.time)));
    }

    pub fn check_time(&self) -> Result<(), Failure> {
        if self.deadline.get().is_some_and(|deadline| thread_cpu_time() > deadline) {
            return Err(exceeded(
                format!("{} s of CPU time", self.limits.time.as_secs_f64()),
                "time_seconds",
            ));
        }
        self.memory.supervisor.iter().try_for_each(|each| each.check_in()).map_err(Failure::Fatal)
    }

    /// Does `work` without charging its CPU time. This is for the host's own work, such as
    /// compiling a plugin.
    pub fn off_the_clock<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = thread_cpu_time();
        let result = work();
        self.deadline.update(|deadline| Some(deadline? + thread_cpu_time().saturating_sub(start)));
        result
    }

    /// Does `work`, and counts it as waiting. Each use of a capability has its own deadline, and
    /// this bounds their sum.
    pub fn wait_for<T>(&self, work: impl FnOnce() -> T) -> Result<T, Failure> {
        if self.waited.get() > self.limits.wait_time {
            let limit = self.limits.wait_time.as_secs_f64();
            return Err(exceeded(format!("{limit} s of waiting for answers"), "wait_seconds"));
        }
        let start = Instant::now();
        let result = self.off_the_clock(work);
        self.waited.update(|waited| waited + start.elapsed());
        Ok(result)
    }

    pub fn count_host_call(&self) -> Result<(), Failure> {
        if self.host_calls.replace(self.host_calls.get() + 1) >= self.limits.host_calls {
            return Err(exceeded(format!("{} host calls", self.limits.host_calls), "host_calls"));
        }
        Ok(())
    }

    pub fn host_calls(&self) -> usize {
        self.host_calls.get()
    }

    pub fn check_output(&self, bytes: usize) -> Result<(), Failure> {
        if bytes > self.limits.output {
            return Err(exceeded(
                format!("{} MiB of output", mebibytes(self.limits.output)),
                "output_mb",
            ));
        }
        Ok(())
    }

    pub fn check_nesting(&self, nesting: usize) -> Result<(), Failure> {
        if nesting > self.limits.nesting {
            return Err(exceeded(
                format!("{} levels of nesting between renders", self.limits.nesting),
                "nesting",
            ));
        }
        Ok(())
    }
}
