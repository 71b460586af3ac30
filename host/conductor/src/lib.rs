//! Joins the compiler to an executor, here or on a target. Each machine gets a compile of its own,
//! made from its own grains and from what its [`JobRequest`] carries, and from nothing else.

mod confinement;
mod hosts;
mod images;
mod link;
mod machines;
mod mine;
mod minions;
mod nested;
mod plugins;
mod reply;
mod runners;
mod slots;
mod steps;

use std::sync::{Arc, LazyLock, OnceLock};

use hostctl_compiler::{Daemon, Grains, Site};
use hostctl_lowstate::Failure;
pub use hostctl_lowstate::{Job, JobRequest};
pub use hostctl_modules::dispatch::job_for;
pub use hostctl_modules::remote_step::Batch;
use hostctl_system::System;
use hostctl_targets::{Helpers, Roster};
pub use hosts::{Pace, Report as HostReport, max_hosts, names_group};
pub use minions::reply_of;
pub use reply::{Finished, JobError, Reply, Verdict};

/// How far a run of states has come.
pub struct Progress {
    pub done: usize,
    pub total: usize,
    /// The function and ID of the state in hand.
    pub state: String,
}

/// Shows the work as it goes. `host` is `None` for the machine that hostctl runs on.
pub trait Observer: Send + Sync {
    fn warn(&self, host: Option<&str>, message: &str);

    /// Says which state a host has in hand. `None` for `progress` means that its run is over.
    fn progress(&self, _host: Option<&str>, _progress: Option<Progress>) {}

    /// Says that the work on one of several hosts has ended.
    fn ended(&self, host: &str, verdict: Verdict);

    /// States are about to run, so from now on an interrupt should wait for the current one.
    fn defer_interrupts(&self);

    fn is_interrupted(&self) -> bool;
}

/// The machine that hostctl runs on, or that a grains file describes.
#[derive(Clone)]
pub struct Local {
    pub id: String,
    pub detect_grains: Arc<dyn Fn() -> Result<Grains, Failure> + Send + Sync>,
}

/// Carries out a site's jobs, on this machine and on targets.
#[derive(Clone)]
pub struct Conductor {
    site: Arc<Site>,
    observer: Arc<dyn Observer>,
    shared: Arc<Shared>,
    /// The master, within an orchestration.
    master: Option<Local>,
    /// How many orchestrations and nested jobs enclose this conductor.
    depth: usize,
    /// Whether this conductor works inside a run that holds the machine's lock.
    is_in_run: bool,
    /// The machine that hostctl runs on, if its lock was taken before the compile.
    locked: Option<System>,
    daemon: Option<Arc<dyn Daemon>>,
    /// The master whose minions an orchestration reaches too.
    operator: Option<hostctl_api::Operator>,
    /// Whether it reaches only those, and neither this machine nor a roster.
    is_confined: bool,
}

struct Shared {
    helpers: LazyLock<Helpers>,
    roster: OnceLock<Result<Roster, JobError>>,
    connections: hosts::Semaphore,
}

impl Conductor {
    /// Makes a conductor, which must be used on a thread with a stack of [`Site::stack_size`].
    pub fn new(site: Site, observer: Arc<dyn Observer>) -> Conductor {
        let shared = Shared {
            helpers: LazyLock::new(|| Helpers::new(hostctl_store::data_directory("helpers"))),
            roster: OnceLock::new(),
            connections: hosts::Semaphore::new(max_hosts(site.config())),
        };
        Conductor {
            site: site.into(),
            observer,
            shared: shared.into(),
            master: None,
            depth: 0,
            is_in_run: false,
            locked: None,
            daemon: None,
            operator: None,
            is_confined: false,
        }
    }

    /// The same, for a machine that is a minion with this daemon.
    pub fn with_daemon(&self, daemon: Arc<dyn Daemon>) -> Conductor {
        Conductor { daemon: Some(daemon), ..self.clone() }
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    fn thread(&self) -> std::thread::Builder {
        std::thread::Builder::new().stack_size(Site::stack_size(self.site.config()))
    }
}
