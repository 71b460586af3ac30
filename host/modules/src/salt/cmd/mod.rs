//! The `cmd` module.

mod execution;
mod functions;
pub mod shell;

use std::path::Path;

use execution::Execution;
use functions::running;
use hostctl_lowstate::{Outcome, Result, failure, redact};
use hostctl_system::files::{Access, Mode, Staging};
use hostctl_value::{Map, Value, map};

use crate::arguments::arguments;
use crate::ask::Ask;
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::plan::Plan;
use crate::sources::{Source, Templating};
use crate::state::{Reaction, State, Wait, state};

pub const MODULE: Module = Module {
    functions: &[
        command("cmd.has_exec", "cmd", functions::has_exec),
        running("cmd.retcode", functions::RETCODE, functions::retcode),
        running("cmd.run", functions::RUN, functions::run_stdout),
        running("cmd.run_all", functions::STREAMS, functions::run_all),
        running("cmd.run_stderr", functions::STREAMS, functions::run_stderr),
        running("cmd.run_stdout", functions::STREAMS, functions::run_stdout),
        running("cmd.shell", functions::SHELL, functions::shell),
        command("cmd.which", "cmd", functions::which),
        probe("|which", "cmd", functions::which),
    ],
    states: &[
        state::<Run>("cmd.run").warning_about(UNDECLARED),
        state::<Script>("cmd.script").asking(SCRIPT).warning_about(UNDECLARED),
        state::<Wait<Run>>("cmd.wait").warning_about(UNDECLARED),
        state::<Wait<Script>>("cmd.wait_script").asking(SCRIPT).warning_about(UNDECLARED),
        state::<Wait<Run>>("cmd.watch").warning_about(UNDECLARED),
    ],
    ..Module::EMPTY
};

const SCRIPT: &[Ask] = &[Ask::Files(&["source"]), Ask::FileInName, Ask::TemplatesOnRequest];
const UNDECLARED: &str = "env_vars group user";

arguments! {
    /// The state `cmd.run`.
    pub struct Run { name: String } with { execution: Execution }
}

impl State for Run {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.execution.plan(context, &self.name, map! { "cmd" => &self.name }, |line, outcome| {
            self.execution.run_as_state(self.execution.shell.line(context, line)?, outcome)
        })
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(Self::check);
}

arguments! {
    /// The state `cmd.script`.
    pub struct Script {
        name: String,
        source: Option<Source>,
        args: Vec<String>,
    }
    with { execution: Execution, templating: Templating }
}

impl Script {
    fn run(&self, context: &Context, name: &str, outcome: &mut Outcome) -> Result {
        let (url, inline) = name.split_once(' ').unwrap_or((name, ""));
        let source = self.source.clone().map_or_else(|| Source::at(url), Ok)?;
        let fetched = source
            .open(context, true)?
            .ok_or_else(|| failure!("there is no {}", redact(&source.url)))?;
        let staging = Staging::temporary(context.files())?;
        let path = staging.put(
            "script",
            &fetched.rendered(context, self.templating.template, Path::new(name))?,
        )?;
        // The folder stays ours, and only the user who runs the script can read it.
        let access = Access {
            user: context.processes().runas.clone(),
            group: None,
            mode: Some(Mode(0o500)),
        };
        staging.place("script")?.set(access.resolve(context.files())?)?;
        staging.folder().set(Access::mode(0o711).resolve(context.files())?)?;
        let arguments = match (self.args.as_slice(), context.given("args")) {
            ([], _) => inline.into(),
            (words, Some(Value::List(_))) => quoted(words.iter().map(String::as_str))?,
            (words, _) => words.join(" "),
        };
        let line = format!("{} {arguments}", quoted([&*path.to_string_lossy()])?);
        self.execution.run_as_state(self.execution.shell.line(context, &line)?, outcome)
    }
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String> {
    shlex::try_join(words).map_err(|_| failure!("an argument has a NUL in it"))
}

impl State for Script {
    fn takes(&self, argument: &str) -> bool {
        self.templating.takes(argument)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.execution
            .plan(context, &self.name, Map::new(), |name, outcome| self.run(context, name, outcome))
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(Self::check);
}
