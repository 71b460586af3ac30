//! `hostctl apply`.

use anyhow::Result;
use clap::Args;
use hostctl_compiler::Selection;
use hostctl_value::{Map, Value};

use crate::highstate::ViewOptions;
use crate::output::Reply;
use crate::run::{self, RunOptions};

#[derive(Args)]
pub struct Options {
    /// SLS names, in place of those that the top file gives
    #[arg(value_name = "SLS", value_delimiter = ',')]
    names: Vec<String>,

    /// Show what would change, and change nothing
    #[arg(long)]
    test: bool,

    /// SLS to leave out; may be a glob
    #[arg(long, value_name = "SLS", value_delimiter = ',')]
    exclude: Vec<String>,

    /// End the run at the first state that fails
    #[arg(long)]
    failhard: bool,

    /// Wait for a run that is in progress, in place of failing
    #[arg(long)]
    queue: bool,

    #[command(flatten, next_help_heading = "Output")]
    view: ViewOptions,

    #[command(flatten)]
    run: RunOptions,
}

pub fn run(Options { names, test, exclude, failhard, queue, view, run }: Options) -> Result<Reply> {
    let flags = [("test", test), ("failhard", failhard), ("state_queue", queue)];
    let settings = flags.into_iter().filter(|(_, is_set)| *is_set).collect();
    run.with_session(settings, Map::new(), move |session| {
        session.load_pillar()?;
        let excluded = exclude.into_iter().map(Value::from).collect();
        let finished =
            run::states(session, &Selection { names, excluded, ..Selection::default() })?;
        Ok(Reply {
            status: view.status(&finished),
            text: view.of_run(finished.states, session.opts(), false)?,
        })
    })
}
