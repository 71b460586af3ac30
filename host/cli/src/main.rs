//! The `hostctl` command.

mod minion;
mod output;
mod plugin;
mod render;
mod site;
mod worker;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// glibc grows a thread's heap one page and one system call at a time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    /// Write, build, test and install renderers and external pillars
    #[command(subcommand)]
    Plugin(plugin::Command),
}

fn main() -> ExitCode {
    let text = match Cli::parse().command {
        Command::Render(options) => render::run(options),
        Command::Plugin(command) => plugin::run(command),
    };
    let printed = text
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
