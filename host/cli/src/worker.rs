//! A site must be used on a thread whose stack has room for its guests.

use std::{panic, thread};

use anyhow::{Context, Result};
use hostctl_compiler::{Setup, Site};

pub fn run<T: Send + 'static>(
    setup: Setup,
    revision: Option<String>,
    work: impl FnOnce(Site) -> Result<T> + Send + 'static,
) -> Result<T> {
    let worker = thread::Builder::new().stack_size(Site::stack_size(setup.config()));
    let worker = worker
        .spawn(move || {
            let site = setup.open(revision)?;
            for warning in setup.take_warnings() {
                tracing::warn!("{warning}");
            }
            work(site)
        })
        .context("cannot start a thread")?;
    worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
}
