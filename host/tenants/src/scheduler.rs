//! Shares the workers among tenants. The next job is that of the tenant which has had the least
//! CPU time. A tenant whose jobs are long gets at most half the workers, together with all like it,
//! and a lower priority from the kernel.

use std::collections::{HashMap, VecDeque};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use hostctl_config::Share;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::error::TenantError;
use crate::job::{AbandonOnDrop, Job};

/// A job that waits this long for a database or a server counts as long too.
const LONG_WAIT: Duration = Duration::from_secs(1);
/// How long one long job counts against its tenant.
const PROBATION: Duration = Duration::from_secs(5);

/// The worker threads, with a queue of jobs for each tenant.
pub struct Scheduler {
    state: Mutex<State>,
    has_work: Condvar,
    workers: usize,
    stack_size: usize,
    pub memory_limit: usize,
}

#[derive(Default)]
struct State {
    lanes: HashMap<String, Lane>,
    running: Vec<Arc<Job>>,
    /// The CPU time that the tenant served last had spent. A tenant that was idle starts from here,
    /// with no credit.
    clock: Duration,
}

#[derive(Default)]
struct Lane {
    waiting: VecDeque<Task>,
    running: usize,
    workers: usize,
    spent: Duration,
    slow_until: Option<Instant>,
}

struct Task {
    job: Arc<Job>,
    work: Work,
}

type Work = Box<dyn FnOnce(&Arc<Job>) + Send>;

impl Lane {
    fn is_slow(&self, now: Instant) -> bool {
        self.slow_until.is_some_and(|end| now < end)
    }
}

impl Scheduler {
    /// Starts the workers. Large jobs are ended when the process would pass `memory_limit` bytes.
    pub fn start(
        workers: usize,
        stack_size: usize,
        memory_limit: usize,
    ) -> io::Result<Arc<Scheduler>> {
        let (state, has_work) = Default::default();
        let scheduler = Arc::new(Scheduler { state, has_work, workers, stack_size, memory_limit });
        let (vacancy, vacancies) = std::sync::mpsc::channel();
        let spawn = {
            let scheduler = scheduler.clone();
            move || {
                let (scheduler, vacancy) = (scheduler.clone(), vacancy.clone());
                let thread = thread::Builder::new().stack_size(scheduler.stack_size);
                thread.spawn(move || (scheduler.work(), vacancy.send(()))).map(drop)
            }
        };
        (0..workers).try_for_each(|_| spawn())?;
        // A thread cannot raise its priority again, and passes it on to those that it starts.
        thread::Builder::new().spawn(move || {
            for () in vacancies {
                while spawn().is_err() {
                    thread::sleep(LONG_WAIT);
                }
            }
        })?;
        Ok(scheduler)
    }

    /// Runs `work` in the tenant's turn, and gives its result and CPU time. Dropping the future
    /// ends the job.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        tenant: &str,
        share: Share,
        work: impl FnOnce(&Arc<Job>) -> T + Send + 'static,
    ) -> Result<(T, Duration), TenantError> {
        let (sender, receiver) = oneshot::channel();
        let job = Arc::new(Job::new(self.clone(), tenant, share));
        let work = Box::new(move |job: &Arc<Job>| _ = sender.send((work(job), job.cpu_time())));
        let _abandon = AbandonOnDrop(job.clone());
        self.enqueue(Task { job, work }, share)?;
        receiver.await.map_err(|_| TenantError::Crashed)
    }

    fn enqueue(&self, task: Task, share: Share) -> Result<(), TenantError> {
        let State { lanes, clock, .. } = &mut *self.state.lock();
        let lane = lanes.entry(task.job.tenant.clone()).or_default();
        if lane.waiting.len() >= share.queue.get() as usize {
            return Err(TenantError::Busy(format!(
                "{} of this tenant's requests are waiting (share.queue)",
                share.queue
            )));
        }
        lane.workers = share.workers.get().into();
        lane.spent = lane.spent.max(*clock);
        lane.waiting.push_back(task);
        if lane.running < lane.workers {
            self.has_work.notify_one();
        }
        Ok(())
    }

    /// A worker's loop, which ends once its thread's priority is low and no slow tenant has work
    /// for it.
    fn work(&self) {
        let (mut state, mut is_lowered) = (self.state.lock(), false);
        loop {
            let Some((Task { job, work }, is_slow)) = self.next(&mut state, is_lowered) else {
                if is_lowered {
                    return;
                }
                self.has_work.wait(&mut state);
                continue;
            };
            drop(state);
            let start = Instant::now();
            job.begin(is_slow);
            if !job.is_abandoned() {
                _ = panic::catch_unwind(AssertUnwindSafe(|| work(&job)));
            }
            is_lowered = job.is_lowered();
            if start.elapsed() > LONG_WAIT || job.is_long() {
                self.note_long_job(&job.tenant);
            }
            state = self.state.lock();
            state.running.retain(|other| !Arc::ptr_eq(other, &job));
            let lane = state.lanes.entry(job.tenant.clone()).or_default();
            lane.running -= 1;
            lane.spent += job.cpu_time();
            if is_lowered {
                self.has_work.notify_one();
            }
        }
    }

    fn next(&self, state: &mut State, only_slow: bool) -> Option<(Task, bool)> {
        let now = Instant::now();
        let slow_jobs: usize =
            state.lanes.values().filter(|lane| lane.is_slow(now)).map(|lane| lane.running).sum();
        let may_run = |lane: &&mut Lane| {
            let has_room =
                if lane.is_slow(now) { slow_jobs < self.workers.div_ceil(2) } else { !only_slow };
            !lane.waiting.is_empty() && lane.running < lane.workers && has_room
        };
        let lane = state.lanes.values_mut().filter(may_run).min_by_key(|lane| lane.spent)?;
        let task = lane.waiting.pop_front()?;
        lane.running += 1;
        if !lane.is_slow(now) {
            state.clock = lane.spent;
        }
        state.running.push(task.job.clone());
        Some((task, lane.is_slow(now)))
    }

    /// Counts the tenant as slow for a while.
    pub fn note_long_job(&self, tenant: &str) {
        self.state.lock().lanes.entry(tenant.into()).or_default().slow_until =
            Some(Instant::now() + PROBATION);
    }

    pub fn running(&self) -> Vec<Arc<Job>> {
        self.state.lock().running.clone()
    }

    /// How many requests of each tenant wait.
    pub fn waiting(&self) -> Vec<(String, usize)> {
        self.state
            .lock()
            .lanes
            .iter()
            .map(|(name, lane)| (name.clone(), lane.waiting.len()))
            .collect()
    }
}
