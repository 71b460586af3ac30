//! Watches one request's work: its CPU time, its memory, and whether anyone still wants it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hostctl_config::Share;
use hostctl_sandbox::{Problem, Supervisor, thread_cpu_time};

use crate::scheduler::Scheduler;

/// The CPU time after which a job counts as long. Few pillars take a tenth of this.
const LONG: Duration = Duration::from_millis(50);
/// A thread of this niceness gets a tenth of the time of one without.
const NICENESS: i32 = 10;
/// A job that holds less is never ended for want of memory.
const MODEST_MEMORY: usize = 16 << 20;
const WASM_PAGE: usize = 64 << 10;

/// One request's work on a worker, which is ended if it passes its limits or loses its caller.
pub struct Job {
    pub tenant: String,
    scheduler: Arc<Scheduler>,
    share: Share,
    /// The CPU time of the job's thread when the job began.
    began: OnceLock<Duration>,
    memory: AtomicUsize,
    is_lowered: AtomicBool,
    is_abandoned: AtomicBool,
    is_evicted: AtomicBool,
}

/// Marks a job as abandoned when it is dropped.
pub struct AbandonOnDrop(pub Arc<Job>);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.is_abandoned.store(true, Relaxed);
    }
}

/// The process's resident bytes, without the pages of files, which the kernel can take back. Gives
/// `None` where `/proc` does not say.
pub fn process_memory() -> Option<usize> {
    let text = std::fs::read_to_string("/proc/self/statm").ok()?;
    let mut pages = text.split(' ').skip(1).map(|count| count.parse::<usize>().ok());
    Some(pages.next()??.saturating_sub(pages.next()??) * rustix::param::page_size())
}

impl Job {
    pub fn new(scheduler: Arc<Scheduler>, tenant: &str, share: Share) -> Job {
        let (began, memory, is_lowered, is_abandoned, is_evicted) = Default::default();
        Job {
            tenant: tenant.into(),
            scheduler,
            share,
            began,
            memory,
            is_lowered,
            is_abandoned,
            is_evicted,
        }
    }

    /// Starts the job's clock on the calling thread, whose priority is lowered for a slow tenant.
    pub fn begin(&self, is_of_slow_tenant: bool) {
        self.began.get_or_init(thread_cpu_time);
        if is_of_slow_tenant {
            self.lower();
        }
    }

    /// The CPU time that the job has used. Only the job's own thread can tell.
    pub fn cpu_time(&self) -> Duration {
        self.began.get().map_or(Duration::ZERO, |began| thread_cpu_time() - *began)
    }

    pub fn is_long(&self) -> bool {
        self.cpu_time() > LONG
    }

    pub fn is_lowered(&self) -> bool {
        self.is_lowered.load(Relaxed)
    }

    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }

    /// Whether the job has been told to end, to free its memory.
    pub fn is_evicted(&self) -> bool {
        self.is_evicted.load(Relaxed)
    }

    fn lower(&self) {
        self.is_lowered.store(true, Relaxed);
        // Only on Linux is this for the calling thread alone.
        if cfg!(target_os = "linux") {
            _ = rustix::process::setpriority_process(None, NICENESS);
        }
    }

    /// Ends the largest jobs, until the process would be within its limit with `more`.
    fn evict_for(&self, more: usize) -> Result<(), Problem> {
        let is_large = |job: &Job| job.memory.load(Relaxed) > MODEST_MEMORY;
        let used = is_large(self).then(process_memory).flatten();
        // Copies of a map share their memory until an answer is made of them, so the job's own count may
        // be ahead of the process's.
        let needed = used.map(|used| (used + more).max(self.memory.load(Relaxed)));
        if let Some(mut excess) =
            needed.and_then(|needed| needed.checked_sub(self.scheduler.memory_limit))
        {
            let mut jobs = self.scheduler.running();
            jobs.sort_by_cached_key(|job| {
                std::cmp::Reverse((job.is_evicted(), job.memory.load(Relaxed)))
            });
            for job in jobs.iter().filter(|job| is_large(job)) {
                job.is_evicted.fetch_or(excess > 0, Relaxed);
                excess = excess.saturating_sub(job.memory.load(Relaxed));
            }
        }
        if self.is_evicted() {
            return Err(Problem::new(
                "the server is short of memory (serve.memory_mb), and this compile had the most",
            ));
        }
        Ok(())
    }
}

impl Supervisor for Job {
    fn check_in(&self) -> Result<(), Problem> {
        let (spent, limit) = (self.cpu_time(), self.share.compile_seconds);
        if spent > LONG && !self.is_lowered() {
            self.scheduler.note_long_job(&self.tenant);
            self.lower();
        }
        if spent.as_secs() >= limit.get().into() {
            return Err(Problem::new(format!(
                "the compile passed its limit of {limit} s of CPU time (share.compile_seconds)"
            )));
        }
        if self.is_abandoned() {
            return Err(Problem::new("the caller has gone"));
        }
        self.evict_for(0)
    }

    fn take_memory(&self, bytes: usize) -> Result<(), Problem> {
        self.memory.fetch_add(bytes, Relaxed);
        if bytes >= WASM_PAGE { self.evict_for(bytes) } else { Ok(()) }
    }

    fn return_memory(&self, bytes: usize) {
        self.memory.fetch_sub(bytes, Relaxed);
    }
}
