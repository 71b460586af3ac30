//! Joins the compiler to an executor, here or on a target. Each machine gets a compile of its own,
//! made from its own grains and from what its [`Order`] carries, and from nothing else.

mod hosts;
mod images;
mod link;
mod machines;
mod order;
mod reply;
mod runners;
mod steps;

use std::sync::{Arc, LazyLock, OnceLock};

use hostctl_compiler::{Grains, Site};
use hostctl_executor::Failure;
use hostctl_targets::{Helpers, Roster};
pub use hosts::{Report as HostReport, max_hosts};
pub use order::{Job, Order};
pub use reply::{Finished, JobError, Reply, Verdict};

/// Whoever shows the work. `host` is nothing for the machine that hostctl runs on.
pub trait Watcher: Send + Sync {
    fn warn(&self, host: Option<&str>, message: &str);

    /// With no `doing`, its run is over.
    fn progress(&self, host: Option<&str>, doing: Option<&str>);

    /// One of several hosts is done with.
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

#[derive(Clone)]
pub struct Conductor {
    site: Arc<Site>,
    watcher: Arc<dyn Watcher>,
    shared: Arc<Shared>,
    /// The master, within an orchestration.
    master: Option<Local>,
    /// How many orchestrations this is inside.
    depth: usize,
}

struct Shared {
    helpers: LazyLock<Helpers>,
    roster: OnceLock<Result<Roster, JobError>>,
    gate: hosts::Gate,
}

impl Conductor {
    /// It must be used on a thread with a stack of [`Site::stack_size`].
    pub fn new(site: Site, watcher: Arc<dyn Watcher>) -> Conductor {
        let shared = Shared {
            helpers: LazyLock::new(|| Helpers::new(hostctl_store::data_directory("helpers"))),
            roster: OnceLock::new(),
            gate: hosts::Gate::new(max_hosts(site.config())),
        };
        Conductor { site: site.into(), watcher, shared: shared.into(), master: None, depth: 0 }
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    fn thread(&self) -> std::thread::Builder {
        std::thread::Builder::new().stack_size(Site::stack_size(self.site.config()))
    }
}
