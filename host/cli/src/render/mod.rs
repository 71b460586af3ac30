//! `hostctl render`.

mod chunk_texts;
mod dot;
mod fleet;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use hostctl_compiler::Stage;
use hostctl_conductor::Job;
use hostctl_value::{Map, Value};

use crate::fleet::FleetOptions;
use crate::output::{self, Format, Reply};
use crate::run::{Replies, RunOptions, TargetOptions};
use crate::view;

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

    /// Output format; `dot` draws the requisites of --stage low [default: yaml, or the bare text for --stage text]
    #[arg(long, value_enum)]
    out: Option<Format>,

    #[command(flatten)]
    targets: TargetOptions,
    #[command(flatten, next_help_heading = "Fleet")]
    fleet: FleetOptions,
    #[command(flatten)]
    run: RunOptions,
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

impl From<StageName> for Stage {
    fn from(name: StageName) -> Stage {
        match name {
            StageName::Text => Stage::Text,
            StageName::Top => Stage::Top,
            StageName::High => Stage::High,
            StageName::Low => Stage::Low,
            StageName::Files => Stage::Files,
        }
    }
}

pub fn run(Options { root, names, stage, out, targets, fleet, mut run }: Options) -> Result<Reply> {
    if !["states", "pillar"].contains(&root.as_str()) {
        run.site.file_root.insert(0, root.as_str().into());
    }
    let (is_pillar, format) = (root == "pillar", out.unwrap_or(Format::Yaml));
    let is_graph = format == Format::Dot && stage == StageName::Low;
    if fleet.inventory.is_some() {
        ensure!(targets.target.is_empty(), "--inventory and --target do not go together");
        return fleet.with_fleet(&run.site, &run.minion, move |site, minions, bar| {
            fleet::stream(site, &minions, bar, format, |compile| {
                compile.render(is_pillar, &names, stage.into())
            })
        });
    }
    ensure!(!fleet.stand_in_secrets, "render takes --stand-in-secrets only with --inventory");
    let job =
        Job::Render { is_pillar, names, stage: if is_graph { Stage::Graph } else { stage.into() } };
    match run.run_job(targets, job.into())?.replies {
        Replies::One(_, reply) => Ok(Reply::from(match (Value::from(reply?), out) {
            (Value::Map(texts), None) if stage == StageName::Text => output::bare_texts(&texts),
            (graph, _) if is_graph => dot::of_graph(&graph),
            (data, _) => format.write(data)?,
        })),
        Replies::Many(reports) => {
            let (answers, is_whole) = view::answers(reports);
            Ok(Reply {
                text: format.write(Map::from_iter(answers).into())?,
                status: u8::from(!is_whole),
            })
        }
    }
}
