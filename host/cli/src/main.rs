//! The `hostctl` command.

mod minion;
mod output;
mod render;
mod site;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile states or pillar, and print the result
    Render(render::Options),
}

fn main() -> ExitCode {
    let Command::Render(options) = Cli::parse().command;
    let printed = render::run(options)
        .and_then(|text| Ok(io::stdout().write_all(text.as_bytes()).and(io::stdout().flush())?));
    match printed {
        Ok(()) => ExitCode::SUCCESS,
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            output::say("error", format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
