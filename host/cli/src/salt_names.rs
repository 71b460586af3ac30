//! The program, when it is linked under one of Salt's names.

use anyhow::Result;
use clap::{Args, Parser};

use crate::log::{LogLevel, LogOptions};
use crate::operator::{exec, runner, salt_key};
use crate::output::Reply;
use crate::{call, daemon, serve};

#[derive(Parser)]
#[command(version = concat!("3008.4 (hostctl ", env!("CARGO_PKG_VERSION"), ")"))]
struct Line<T: Args> {
    #[command(flatten)]
    options: T,
    #[command(flatten)]
    log: LogOptions,
}

/// Reads the command line as that of the program `name`, and starts the log.
fn parse<T: Args>(name: &'static str, level: LogLevel) -> T {
    let mut command = <Line<T> as clap::CommandFactory>::command().name(name);
    if name == "salt-key" {
        // Its `-l` lists keys.
        command = command.mut_arg("log_level", |flag| flag.short(None));
    }
    let line = <Line<T> as clap::FromArgMatches>::from_arg_matches(&command.get_matches());
    let Line { options, log } = line.unwrap_or_else(|error| error.exit());
    log.start(level);
    options
}

/// Runs as the program of this name, or gives `None` if it is none of Salt's.
pub fn run(program: &str) -> Option<Result<Reply>> {
    Some(match program {
        "salt-call" => {
            call::run(parse::<call::Options>("salt-call", LogLevel::Warning).with_salts_defaults())
        }
        "salt-key" => salt_key::run(parse("salt-key", LogLevel::Warning)),
        "salt-minion" => daemon::run(parse("salt-minion", LogLevel::Warning)),
        "salt-master" => {
            serve::run(parse::<serve::Options>("salt-master", LogLevel::Info).with_salts_defaults())
        }
        "salt" => {
            let mut options: exec::Options = parse("salt", LogLevel::Warning);
            options.reach.use_salts_defaults();
            exec::run(options)
        }
        "salt-run" => {
            let mut options: runner::Options = parse("salt-run", LogLevel::Warning);
            options.reach.use_salts_defaults();
            runner::run(options)
        }
        _ => return None,
    })
}
