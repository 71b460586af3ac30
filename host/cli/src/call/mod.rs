//! `hostctl call`, which stands in for `salt-call --local`.

mod state;
mod words;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use hostctl_compiler::Session;
use hostctl_value::{Map, Value};
use state::Job;

use crate::highstate::ViewOptions;
use crate::output::{self, Format, Reply};
use crate::run::{self, RunOptions};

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
    #[arg(short, long, value_name = "LEVEL", overrides_with = "log_level")]
    log_level: Option<String>,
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

/// Takes out the arguments that steer the compile, and gives them as settings and as pillar.
fn take_compile_arguments(function: &str, keywords: &mut Map) -> Result<(Map, Map)> {
    let (mut settings, mut pillar) = (Map::new(), Map::new());
    if function.starts_with("state.") || function.starts_with("pillar.") {
        for (key, setting) in [
            ("saltenv", "saltenv"),
            ("pillarenv", "pillarenv"),
            ("test", "test"),
            ("queue", "state_queue"),
        ] {
            settings.extend(
                keywords.remove(key).filter(|value| !value.is_null()).map(|value| (setting, value)),
            );
        }
        if let Some(given) = keywords.remove("pillar").filter(|given| !given.is_null()) {
            pillar = given.as_map().cloned().context("'pillar' must be a map, in JSON or YAML")?;
        }
    }
    settings.extend((function == "state.test").then_some(("test", true)));
    Ok((settings, pillar))
}

pub fn run(Options { function, arguments, out_file, view, run, .. }: Options) -> Result<Reply> {
    let (positional, mut keywords) = words::parse(&arguments);
    let (settings, pillar) = take_compile_arguments(&function, &mut keywords)?;
    let job = Job::parse(&function, positional.clone(), keywords.clone())?;
    let mut reply = run.with_session(settings, pillar, move |session| {
        if hostctl_executor::needs_pillar(&function)
            && let Err(report) = session.load_pillar()
        {
            return failed(&view, report.into(), PILLAR_FAILED);
        }
        match job {
            Some(job) => call_state(session, job, &view).or_else(|error| failed(&view, error, 1)),
            None => call_other(session, &function, positional, keywords, &view),
        }
    })?;
    if let Some(path) = out_file {
        std::fs::write(&path, std::mem::take(&mut reply.text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(reply)
}

/// A program that reads Salt's JSON expects a list of messages there.
fn failed(view: &ViewOptions, error: anyhow::Error, status: u8) -> Result<Reply> {
    let message = format!("{error:#}");
    output::say("error", &message);
    let is_data = matches!(view.out, Some(Format::Json | Format::Yaml));
    let text = if is_data { view.of_data(vec![message].into())? } else { String::new() };
    Ok(Reply { text, status: if view.retcode_passthrough { status } else { 1 } })
}

fn call_state(session: &mut Session, job: Job, view: &ViewOptions) -> Result<Reply> {
    let data = match job {
        Job::Show(names, stage) => session.show(&names, stage)?,
        Job::Names => state::sls_names(session)?,
        Job::Run(selection) => {
            let finished = run::states(session, &selection)?;
            return Ok(Reply {
                status: view.status(&finished),
                text: view.of_run(finished.states, session.opts(), true)?,
            });
        }
    };
    view.of_data(data).map(Reply::from)
}

fn call_other(
    session: &mut Session,
    function: &str,
    positional: Vec<Value>,
    keywords: Map,
    view: &ViewOptions,
) -> Result<Reply> {
    let (link, settings) = run::Link::new(session);
    let called = hostctl_executor::call(&link, &settings, function, positional, keywords)?;
    let Some(called) = called else {
        let own = state::FUNCTIONS
            .iter()
            .map(|(name, _)| *name)
            .chain(hostctl_executor::function_names());
        let help = hostctl_data::suggestion(function, own)
            .map(|help| format!("; {help}"))
            .unwrap_or_default();
        output::say("error", format_args!("the function '{function}' is not supported{help}"));
        return Ok(Reply { text: String::new(), status: NO_SUCH_FUNCTION });
    };
    let status =
        if view.retcode_passthrough { called.status as u8 } else { u8::from(called.status != 0) };
    Ok(Reply { text: view.of_data(called.value)?, status })
}
