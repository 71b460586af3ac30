//! `hostctl apply` and `hostctl orchestrate`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use hostctl_conductor::JobRequest;

use crate::output::Reply;
use crate::run::{Outcome, Replies, RunOptions, TargetOptions};
use crate::served::ServerOptions;
use crate::view::ViewOptions;

#[derive(Args)]
struct Common {
    /// Show what would change, and change nothing
    #[arg(long)]
    test: bool,
    /// SLS to leave out; may be a glob
    #[arg(long, value_name = "SLS", value_delimiter = ',')]
    exclude: Vec<String>,
    /// End the run at the first state that fails
    #[arg(long)]
    failhard: bool,
}

#[derive(Args)]
pub struct Options {
    /// SLS names, in place of those that the top file gives
    #[arg(value_name = "SLS", value_delimiter = ',')]
    names: Vec<String>,
    #[command(flatten)]
    common: Common,
    /// Wait for a run that is in progress, in place of failing
    #[arg(long)]
    queue: bool,
    #[command(flatten)]
    targets: TargetOptions,
    /// Give up on a target that has not finished by then
    #[arg(long, value_name = "SECONDS", requires = "target")]
    timeout: Option<u32>,
    #[command(flatten, next_help_heading = "Server")]
    server: ServerOptions,

    #[command(flatten, next_help_heading = "Output")]
    view: ViewOptions,

    #[command(flatten)]
    run: RunOptions,
}

#[derive(Args)]
pub struct Orchestration {
    /// The SLS of the orchestration
    #[arg(value_name = "SLS", value_delimiter = ',', required = true)]
    names: Vec<String>,
    #[command(flatten)]
    common: Common,
    #[command(flatten, next_help_heading = "Output")]
    view: ViewOptions,
    #[command(flatten)]
    run: RunOptions,
}

impl Common {
    fn order(self, names: Vec<String>, queue: bool) -> JobRequest {
        let flags = [("test", self.test), ("failhard", self.failhard), ("state_queue", queue)];
        let settings = flags.into_iter().filter(|(_, is_set)| *is_set).collect();
        JobRequest { settings, ..JobRequest::to_run(names, self.exclude) }
    }
}

fn show(view: &ViewOptions, Outcome { replies, opts }: Outcome) -> Result<Reply> {
    match replies {
        Replies::One(name, reply) => view.of_one(&name, reply?, &opts, false),
        Replies::Many(reports) => view.of_many(reports, &opts),
    }
}

pub fn run(
    Options { names, common, queue, targets, timeout, server, view, run }: Options,
) -> Result<Reply> {
    if server.server.is_some() {
        return show(&view, server.apply(run, common.order(names, queue))?);
    }
    let timeout = timeout.map(|seconds| Duration::from_secs(seconds.into()));
    show(&view, run.run_job(targets, JobRequest { timeout, ..common.order(names, queue) })?)
}

pub fn orchestrate(Orchestration { names, common, view, run }: Orchestration) -> Result<Reply> {
    show(&view, run.orchestrate(common.order(names, false))?)
}
