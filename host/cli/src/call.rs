//! `hostctl call`, which stands in for `salt-call --local`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use hostctl_conductor::{JobError, job_for};
use hostctl_lowstate::Call;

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
    /// There is never a master
    #[arg(long, overrides_with = "local")]
    local: bool,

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
        let usual = std::env::var_os("SALT_CONFIG_DIR").map_or("/etc/salt".into(), PathBuf::from);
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

pub fn run(
    Options { function, arguments, out_file, targets, view, run, .. }: Options,
) -> Result<Reply> {
    let (positional, keywords) = hostctl_api::parse_arguments(&arguments);
    let is_state = function.starts_with("state.");
    let order = job_for(Call { function, positional, keywords })?;
    let Outcome { replies, opts } = run.run_job(targets, order)?;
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
