//! The jobs that a template or a state starts with a function such as `state.show_sls`. Each has a
//! compile of its own, for the same machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hostctl_compiler::{Hook, Site};
use hostctl_lowstate::{Failure, Returned};
use hostctl_modules::dispatch;
use hostctl_targets::Host;

use crate::reply::{JobError, Reply, Result, Verdict};
use crate::{Conductor, Local};

/// The exit status that Salt gives a run in which a state failed.
const STATE_FAILED: i64 = 2;

impl Conductor {
    /// A conductor one level deeper, unless that passes `limits.nesting`. `what` names the things
    /// that nest.
    pub(crate) fn deeper(&self, what: &str) -> Result<Conductor> {
        let limit = self.site.config().limits.nesting;
        if self.depth >= limit {
            return Err(JobError::Other(format!(
                "{what} nest more than {limit} deep (limits.nesting)"
            )));
        }
        Ok(Conductor { depth: self.depth + 1, ..self.clone() })
    }

    pub(crate) fn on_own_thread<T: Send>(
        &self,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        Site::on_own_thread(self.site.config(), work).map_err(JobError::other)?
    }

    /// The hook that answers one job's calls of functions such as `state.sls`. `holds_lock` says
    /// whether that job's run holds the machine's lock.
    ///
    /// A `host` gets a new connection, since the job's own is busy with the state that asked.
    pub(crate) fn nested_jobs(
        &self,
        site: Arc<Site>,
        minion: Local,
        host: Option<Host>,
        holds_lock: Arc<AtomicBool>,
    ) -> Hook {
        let outer = Conductor { site, master: None, locked: None, ..self.clone() };
        Arc::new(move |call| {
            let request = dispatch::job_for(call)?;
            let mut inner = outer.deeper("calls of state functions").map_err(Failure::new)?;
            inner.is_in_run |= holds_lock.load(Ordering::Relaxed);
            let result = inner.on_own_thread(|| match &host {
                Some(host) => inner.run_on(host, request),
                None => inner.run_here(&minion, request),
            });
            let has_failed =
                matches!(result, Ok(Reply::Run(_))) && Verdict::of(&result) != Verdict::Succeeded;
            let value = result.map_err(Failure::new)?.into();
            Ok(Returned { value, status: if has_failed { STATE_FAILED } else { 0 } })
        })
    }
}
