//! `hostctl minion`, and the processes that it starts for its jobs.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use clap::Args;
use hostctl_conductor::{JobError, job_for};
use hostctl_config::{Config, Role};
use hostctl_daemon::{Job, Minion, Order, Return, Settings, Work, resident};
use hostctl_lowstate::Call;
use hostctl_value::map;

use crate::output::Reply;
use crate::run::{Outcome, Replies, RunOptions};

#[derive(Args)]
pub struct Options {
    /// Directory of Salt's `minion` file [default: /etc/salt]
    #[arg(short, long, value_name = "DIR")]
    config_dir: Option<PathBuf>,

    /// Do what the order on stdin says, and end
    #[arg(long, hide = true)]
    job: bool,
}

/// This very program, even if an upgrade has replaced its file, with the same command line.
fn again() -> Command {
    let (mut command, mut words) = (Command::new("/proc/self/exe"), std::env::args_os());
    command.arg0(words.next().unwrap_or_default()).args(words).arg("--job");
    command
}

pub fn run(Options { config_dir, job }: Options) -> Result<Reply> {
    let config_dir = config_dir.unwrap_or_else(crate::site::salts_config_dir);
    let order = job.then(|| Order::read(io::stdin())).transpose()?;
    let config = Config::load(Some(&config_dir), Role::Daemon, map! { "__cli" => "salt-minion" })?;
    let settings = Settings::of(&config)?;
    let Some(order) = order else {
        if config.id.is_none() {
            // As in Salt, the id must outlast a change of the machine's name.
            std::fs::write(config_dir.join("minion_id"), &settings.id)?;
        }
        drop(config);
        match resident::run(settings, again)? {}
    };
    let minion = Minion::new(settings, &config, Some(&order))?;
    let options = RunOptions::of_master(Some(config_dir), None)?;
    let printed = match order.work {
        Work::Run(job) => {
            return run_job(&options, &config, &minion, &job).map(|()| String::new().into());
        }
        Work::OfferGrains => minion.offer(&options.minion.resolve(&config, Role::Daemon)?.1),
        Work::Describe => {
            let data = options
                .data_of(&config, &minion, true)
                .inspect_err(|cause| tracing::error!("{cause:#}"));
            minion.describe(&config, data.ok().map(|data| data.pillar).as_deref())
        }
    };
    io::stdout().write_all(&printed)?;
    Ok(String::new().into())
}

fn run_job(options: &RunOptions, config: &Config, minion: &Arc<Minion>, job: &Job) -> Result<()> {
    if !minion.is_target(job, |with_pillar| options.data_of(config, minion, with_pillar))? {
        return Ok(());
    }
    let _running = minion.begin(job);
    let returned = |call: Call| {
        let function = call.function.clone();
        let outcome = match job.returner() {
            Some(name) => {
                Err(anyhow!("the job names the returner '{name}', and returners are not supported"))
            }
            None => job_for(call)
                .map_err(Into::into)
                .and_then(|order| options.clone().run_as(config, minion, &function, order)),
        };
        return_of(&function, &outcome)
    };
    minion.finish(job, job.calls().into_iter().map(returned).collect());
    Ok(())
}

pub fn return_of(function: &str, outcome: &Result<Outcome>) -> Return {
    match outcome.as_ref().map(|outcome| &outcome.replies) {
        Ok(Replies::One(_, result)) => Return::of(function, result.as_ref()),
        Ok(Replies::Many(_)) => unreachable!("a minion is one machine"),
        Err(cause) => Return::of(function, Err(&JobError::Other(format!("{cause:#}")))),
    }
}
