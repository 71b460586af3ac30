//! `hostctl render`.

use std::mem::ManuallyDrop;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use hostctl_compiler::{Compile, Stage};
use hostctl_value::Value;

use crate::minion::{Minion, MinionOptions};
use crate::output::{self, Format};
use crate::site::SiteOptions;
use crate::worker;

#[derive(Args)]
pub struct Options {
    /// Which tree to compile; a directory is taken as the state root
    #[arg(long, value_name = "states|pillar|DIR", default_value = "states")]
    root: String,

    /// SLS names, in place of those that the top file gives
    #[arg(value_name = "SLS", value_delimiter = ',')]
    names: Vec<String>,

    /// How far to compile
    #[arg(long, value_enum, default_value_t = StageName::High)]
    stage: StageName,

    /// Output format [default: yaml, or the bare text for --stage text]
    #[arg(long, value_enum)]
    out: Option<Format>,

    #[command(flatten, next_help_heading = "Site")]
    site: SiteOptions,

    #[command(flatten, next_help_heading = "Minion")]
    minion: MinionOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum StageName {
    /// What Jinja makes of each SLS
    Text,
    /// The SLS that the top file gives the minion
    Top,
    /// The rendered data
    High,
    /// Each call of a state function, in run order
    Low,
    /// The content of every managed file
    Files,
}

/// Gives what is to be printed.
pub fn run(mut options: Options) -> Result<String> {
    if !["states", "pillar"].contains(&options.root.as_str()) {
        options.site.file_root.insert(0, options.root.as_str().into());
    }
    let config = options.site.load()?;
    let Minion { id, grains, pillar } = options.minion.resolve(&config)?;
    worker::run(config, move |site| {
        // The process is about to end, which frees the sandbox faster than dropping it would.
        let site = ManuallyDrop::new(site);
        let compile = site.compile_for(&id, grains, pillar);
        let result = options.compile(&compile);
        compile.take_warnings().iter().for_each(|warning| output::say("warning", warning));
        match (result?, options.out) {
            (Value::Map(texts), None) if options.stage == StageName::Text => {
                Ok(output::bare_texts(&texts))
            }
            (data, format) => format.unwrap_or(Format::Yaml).write(data),
        }
    })
}

impl Options {
    fn compile(&self, compile: &Compile) -> Result<Value> {
        let states = |stage| compile.states(&self.names, stage);
        Ok(match (self.root == "pillar", self.stage) {
            (true, StageName::Text) => compile.pillar_text(&self.names)?.into(),
            (true, StageName::Top) => compile.pillar_top()?.into(),
            (true, StageName::High) => compile.pillar(&self.names)?.into(),
            (true, StageName::Low | StageName::Files) => {
                bail!("pillar has only the stages text, top and high")
            }
            (false, StageName::Text) => states(Stage::Text)?,
            (false, StageName::Top) => states(Stage::Top)?,
            (false, StageName::High) => states(Stage::High)?,
            (false, StageName::Low) => states(Stage::Low)?,
            (false, StageName::Files) => states(Stage::Files)?,
        })
    }
}
