//! The `hostctl` command.

mod apply;
mod call;
mod check;
mod daemon;
mod diff;
mod doctor;
mod explain;
mod fleet;
mod highstate;
mod log;
mod minion;
mod operator;
mod output;
mod plugin;
mod records;
mod render;
mod run;
mod runs;
mod salt_names;
mod serve;
mod served;
mod site;
mod terminal;
mod view;
mod worker;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use log::{LogLevel, LogOptions};
use output::Reply;

/// glibc grows a thread's heap one page and one system call at a time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: LogOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Compile states or pillar, and print the result
    Render(render::Options),
    /// Bring this machine, or a target, to the state that the trees describe
    Apply(apply::Options),
    /// Call one function, as `salt-call` does
    Call(call::Options),
    /// Compile everything for every minion, and report each fault once
    Check(check::Options),
    /// Show what changes for each minion between two versions of the trees
    Diff(diff::Options),
    /// Say where a pillar key or a state came from
    Explain(explain::Options),
    /// Say what works, what needs a grant and what is unsupported in an existing Salt site
    Doctor(doctor::Options),
    /// Run an orchestration, whose steps reach other machines
    Orchestrate(apply::Orchestration),
    /// Serve pillar and states to the minions of many tenants
    Serve(serve::Options),
    /// Stay connected to a master and run its jobs, as `salt-minion` does
    Minion(daemon::Options),
    /// Issue, list and revoke a server's tokens
    Token(records::TokenOptions),
    /// Show the last run that each minion reported to a server, or their history
    Runs(runs::Options),
    /// List, accept, reject and delete the keys of a master's minions, as `salt-key` does
    Key(operator::key::Options),
    /// Call a function on a master's minions, as `salt` does
    Exec(operator::exec::Options),
    /// Show the history of a master's jobs
    Jobs(operator::jobs::Options),
    /// Print a master's events as they happen
    Events(operator::events::Options),
    /// Call one of a master's runners, as `salt-run` does
    Runner(operator::runner::Options),
    /// Compile a plugin from stdin to stdout, for a server or a package
    #[command(hide = true)]
    Precompile {
        #[arg(action = clap::ArgAction::Set)]
        is_guarded: bool,
        /// Make code for any CPU of this kind
        #[arg(long)]
        portable: bool,
    },
    /// Print the static helper, for a hostctl on another architecture to use
    Helper,
    /// Write, build, test and install renderers, external pillars and modules
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Print a script of completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(hide = true)]
    ManPages { folder: PathBuf },
}

fn run() -> anyhow::Result<Reply> {
    if let Some(answer) = hostctl_targets::answer_for_ssh() {
        return Ok((answer + "\n").into());
    }
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    if let Some(reply) = program.file_name().and_then(|name| salt_names::run(name.to_str()?)) {
        return reply;
    }
    let Cli { command, log } = Cli::parse();
    log.start(if matches!(command, Command::Serve(_)) {
        LogLevel::Info
    } else {
        LogLevel::Warning
    });
    match command {
        Command::Render(options) => render::run(options),
        Command::Orchestrate(options) => apply::orchestrate(options),
        Command::Check(options) => check::run(options),
        Command::Diff(options) => Ok(diff::run(options)),
        Command::Explain(options) => explain::run(options),
        Command::Doctor(options) => doctor::run(options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hostctl", &mut script);
            Ok(String::from_utf8(script)?.into())
        }
        Command::ManPages { folder } => {
            clap_mangen::generate_to(Cli::command(), folder)?;
            Ok(String::new().into())
        }
        Command::Helper => {
            anyhow::ensure!(cfg!(target_os = "linux"), "only a hostctl for Linux has a helper");
            anyhow::ensure!(
                !io::stdout().is_terminal(),
                "this prints a program; send it to a file"
            );
            io::stdout().write_all(hostctl_targets::Helpers::own())?;
            Ok(String::new().into())
        }
        Command::Serve(options) => serve::run(options),
        Command::Minion(options) => daemon::run(options),
        Command::Token(options) => records::token(options),
        Command::Runs(options) => runs::run(options),
        Command::Key(options) => operator::key::run(options),
        Command::Exec(options) => operator::exec::run(options),
        Command::Jobs(options) => operator::jobs::run(options),
        Command::Events(options) => operator::events::run(options),
        Command::Runner(options) => operator::runner::run(options),
        Command::Precompile { is_guarded, portable } => serve::precompile(is_guarded, portable),
        Command::Apply(options) => apply::run(options),
        Command::Call(options) => call::run(options),
        Command::Plugin(command) => plugin::run(command).map(Reply::from),
    }
}

fn main() -> ExitCode {
    let printed = run().and_then(|Reply { text, status }| {
        match io::stdout().write_all(text.as_bytes()).and(io::stdout().flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(status),
        }
    });
    printed.map(ExitCode::from).unwrap_or_else(|error| {
        output::say("error", format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
