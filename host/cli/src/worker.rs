//! A site must be used on a thread whose stack has room for its guests.

use std::{panic, thread};

use anyhow::{Context, Result};
use hostctl_compiler::Site;
use hostctl_config::Config;

pub fn run<T: Send + 'static>(
    config: Config,
    threads: usize,
    revision: Option<String>,
    work: impl FnOnce(Site) -> Result<T> + Send + 'static,
) -> Result<T> {
    let worker = thread::Builder::new().stack_size(Site::stack_size(&config));
    let worker = worker
        .spawn(move || {
            let site = Site::open(config, threads, revision)?;
            site.take_warnings().iter().for_each(|warning| {
                crate::output::say("warning", crate::output::harmless(warning))
            });
            work(site)
        })
        .context("cannot start a thread")?;
    worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
}
