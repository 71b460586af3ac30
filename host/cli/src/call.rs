//! `hostctl call`, which stands in for `salt-call`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use hostctl_conductor::{JobError, job_for};
use hostctl_config::Role;
use hostctl_daemon::{Job, Minion, Settings};
use hostctl_lowstate::Call;
use hostctl_value::Map;

use crate::output::{self, Format, Reply};
use crate::run::{Outcome, Replies, RunOptions, TargetOptions};
use crate::view::ViewOptions;

/// Salt's exit statuses.
const PILLAR_FAILED: u8 = 5;
const NO_SUCH_FUNCTION: u8 = 255;

#[derive(Args)]
pub struct Options {
    /// Such as state.apply, pillar.get or grains.items
    function: String,

    /// Values, and key=value pairs, in YAML
    #[arg(value_name = "ARGUMENT", allow_negative_numbers = true)]
    arguments: Vec<String>,

    /// Write the output to this file, in place of stdout
    #[arg(long, alias = "output-file", value_name = "FILE")]
    out_file: Option<PathBuf>,

    /// Use no master, even if the config names one
    #[arg(long, overrides_with = "local")]
    local: bool,

    /// Take pillar and files from this master, whatever the config says
    #[arg(long, value_name = "HOST", conflicts_with_all = ["local", "target", "file_root", "pillar_root", "rev", "tenant"])]
    master: Option<String>,

    #[command(flatten)]
    targets: TargetOptions,
    #[command(flatten, next_help_heading = "Output")]
    view: ViewOptions,

    #[command(flatten)]
    run: RunOptions,

    #[command(flatten, next_help_heading = "Accepted for salt-call's sake, to no effect")]
    _ignored: Ignored,
}

#[derive(Args)]
struct Ignored {
    #[arg(long, value_name = "FILE")]
    log_file: Option<String>,
    #[arg(long, value_name = "LEVEL")]
    log_file_level: Option<String>,
    #[arg(long, alias = "output-indent", value_name = "N", allow_negative_numbers = true)]
    out_indent: Option<String>,
    #[arg(short, long, value_name = "SECONDS")]
    timeout: Option<String>,
    #[arg(long)]
    refresh_grains_cache: bool,
}

impl Options {
    /// Salt's config is in /etc/salt, and where there is none, its trees are under /srv.
    pub fn with_salts_defaults(mut self) -> Options {
        let site = &mut self.run.site;
        let usual = crate::site::salts_config_dir();
        site.config_dir = site.config_dir.take().or(usual.is_dir().then_some(usual));
        for (roots, usual) in
            [(&mut site.file_root, "/srv/salt"), (&mut site.pillar_root, "/srv/pillar")]
        {
            if site.config_dir.is_none() && roots.is_empty() {
                roots.extend(Some(PathBuf::from(usual)).filter(|path| path.is_dir()));
            }
        }
        self
    }
}

impl Options {
    /// Whether the call goes through a master. One that has trees of its own to use never does.
    fn has_master(&self) -> Result<bool> {
        let site = &self.run.site;
        let has_own_trees = self.local
            || !(site.file_root.is_empty()
                && site.pillar_root.is_empty()
                && self.targets.target.is_empty())
            || site.rev.is_some()
            || site.tenant.is_some();
        let named =
            site.config_dir.as_deref().filter(|_| !has_own_trees).map(hostctl_config::names_master);
        Ok(match named.transpose()?.flatten() {
            _ if self.master.is_some() => true,
            Some(false) if Path::new("/srv/salt").is_dir() => {
                tracing::warn!(
                    "the states are those in /srv/salt; for the master's, set `file_client: remote`"
                );
                false
            }
            named => named.is_some(),
        })
    }
}

/// Makes the call as the minion's daemon would, and reports it to the master.
fn call_with_master(mut run: RunOptions, master: Option<String>, call: Call) -> Result<Outcome> {
    let mut overrides = Map::from_iter(run.minion.id.clone().map(|id| ("id", id)));
    if let Some(master) = master {
        overrides.extend([("master", &*master), ("master_type", "str"), ("file_client", "remote")]);
        run.site.config_dir.get_or_insert("/etc/salt".into());
    }
    let config = run.site.load_as(Role::Daemon, overrides)?;
    let minion = Minion::new(Settings::of(&config)?, &config, None)?;
    minion.offer(&run.minion.resolve(&config, Role::Daemon)?.1);
    let (function, job, order) = (call.function.clone(), Job::own(call.clone()), job_for(call)?);
    minion.sign_in()?;
    let _running = minion.begin(&job);
    let outcome = run.run_as(&config, &minion, &function, order);
    minion.finish(&job, vec![crate::daemon::return_of(&function, &outcome)]);
    outcome
}

pub fn run(options: Options) -> Result<Reply> {
    let has_master = options.has_master()?;
    let Options { function, arguments, out_file, master, targets, view, run, .. } = options;
    let (positional, keywords) = hostctl_api::parse_arguments(&arguments);
    let is_state = function.starts_with("state.");
    let call = Call { function, positional, keywords };
    let Outcome { replies, opts } = match has_master {
        true => call_with_master(run, master, call)?,
        false => run.run_job(targets, job_for(call)?)?,
    };
    let mut reply = match replies {
        Replies::Many(reports) => view.of_many(reports, &opts)?,
        Replies::One(_, Ok(answer)) => view.of_one("local", answer, &opts, true)?,
        Replies::One(_, Err(JobError::NoSuchFunction(message))) => {
            output::say("error", message);
            Reply { text: String::new(), status: NO_SUCH_FUNCTION }
        }
        Replies::One(_, Err(error @ JobError::Pillar(_))) => failed(&view, error, PILLAR_FAILED)?,
        Replies::One(_, Err(error)) if is_state => failed(&view, error, 1)?,
        Replies::One(_, Err(error)) => return Err(error.into()),
    };
    if let Some(path) = out_file {
        std::fs::write(&path, std::mem::take(&mut reply.text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(reply)
}

/// A program that reads Salt's JSON expects a list of messages there.
fn failed(view: &ViewOptions, error: JobError, status: u8) -> Result<Reply> {
    output::say("error", &error);
    let is_data = matches!(view.out, Some(Format::Json | Format::Yaml));
    let text = if is_data {
        view.of_data("local", vec![error.to_string()].into())?
    } else {
        String::new()
    };
    Ok(Reply { text, status: if view.retcode_passthrough { status } else { 1 } })
}
