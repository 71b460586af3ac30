//! The `cmd` module.

mod execution;
mod functions;
pub mod shell;

use std::path::Path;

use execution::Execution;
use functions::running;
use hostctl_lowstate::{Outcome, PathContext, Result, Returned, failure, redact, unsupported};
use hostctl_system::files::{Access, Mode, Staging};
use hostctl_system::processes::split_words;
use hostctl_value::{Map, Value, map};

use crate::arguments::{Arguments, arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::sources::{Source, Templating};
use crate::state::{Reaction, State, Wait, state};

pub const MODULE: Module = Module {
    functions: &[
        command("cmd.exec_code", CODE, |context, arguments| {
            Ok(functions::exec_code(context, arguments)?.remove("stdout").into())
        }),
        command("cmd.exec_code_all", CODE, |context, arguments| {
            Ok(functions::exec_code(context, arguments)?.into())
        }),
        running("cmd.run_bg", functions::BACKGROUND, functions::run_in_background),
        command("cmd.script", SCRIPT_CALL, script).asking(&[Ask::FilesInCall]),
        command("cmd.script_retcode", SCRIPT_CALL, script_retcode).asking(&[Ask::FilesInCall]),
        command("cmd.which_bin", "cmds", |context, arguments| {
            let names: Vec<String> = arguments.get("cmds")?;
            Ok(names
                .iter()
                .find_map(|name| context.processes().find(name))
                .map(|path| path.display().to_string())
                .into())
        }),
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
        state::<Run>("cmd.run").concurrent().warning_about(UNDECLARED),
        state::<Script>("cmd.script").concurrent().asking(SCRIPT).warning_about(UNDECLARED),
        state::<Wait<Run>>("cmd.wait")
            .concurrent()
            .warning_about("env_vars group python_shell user"),
        state::<Wait<Script>>("cmd.wait_script")
            .concurrent()
            .asking(SCRIPT)
            .warning_about(UNDECLARED),
        state::<Wait<Run>>("cmd.watch").concurrent().warning_about(UNDECLARED),
    ],
    ..Module::EMPTY
};

const SCRIPT: &[Ask] = &[Ask::Files(&["source"]), Ask::FileInName, Ask::TemplatesOnRequest];
const CODE: &str =
    "lang, code, cwd=None, args=None, *, runas=None, env=None, timeout=None, stdin=None";
const SCRIPT_CALL: &str = "source, args=None, cwd=None, stdin=None, runas=None, *, shell=None, env=None, \
    password=None, timeout=None, saltenv=None, success_retcodes=None, output_loglevel='debug', hide_output=False";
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
        let extension = Path::new(source.file_name()).extension().map(|end| end.to_string_lossy());
        let file_name = extension.map_or("script".into(), |end| format!("script.{end}"));
        let content = fetched.rendered(context, self.templating.template, Path::new(name))?;
        staging.put(&file_name, &content)?;
        // The folder stays ours, and only the user who runs the script can read it.
        let access = Access {
            user: context.processes().runas.clone(),
            group: None,
            mode: Some(Mode(0o500)),
        };
        staging.place(&file_name)?.set(access.resolve(context.files())?)?;
        staging.folder().set(Access::mode(0o711).resolve(context.files())?)?;
        // As in Salt, a script lies in its `cwd`, where it may look for its neighbours. It can
        // still run if that folder is read-only.
        let (script, shell) = (staging.place(&file_name)?, &self.execution.shell);
        let exposed =
            shell.cwd.as_ref().and_then(|cwd| Staging::expose(context.files(), &script, cwd).ok());
        let path = exposed.as_ref().map_or(&script, Staging::folder).path.to_string_lossy();
        let arguments = match (self.args.as_slice(), context.given("args")) {
            ([_, ..], Some(Value::List(_))) => Some(self.args.clone()),
            ([line], Some(given)) if given.is_truthy() => split_words(line),
            _ => split_words(inline),
        };
        let arguments =
            arguments.ok_or_else(|| failure!("its arguments have an unclosed quote"))?;
        // Arguments never meet a shell. With none, the shell runs a script that has no `#!` line.
        let program = if arguments.is_empty() {
            let quoted = shlex::try_quote(&path).map_err(|_| failure!("a path has a NUL in it"))?;
            shell.line(context, &quoted)?
        } else {
            shell.program(context, &path)?.args(arguments)
        };
        self.execution.run_as_state(program, outcome)
    }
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

/// The function `cmd.script`, which gives what `cmd.run_all` does.
/// Salt renders this function's script as Jinja, which hostctl does only for a state.
fn script_retcode(context: &Context, arguments: Bound) -> Result<Returned> {
    let source = super::cp::source(&arguments, "source")?;
    if let Some(fetched) = source.open(context, true)? {
        let bytes = fetched.content.bytes().or_cannot("read", redact(&source.url))?;
        if bytes.windows(2).any(|pair| matches!(pair, b"{{" | b"{%" | b"{#")) {
            unsupported!("the script is a template, so use the state cmd.script with 'template'");
        }
    }
    script(context, arguments).map(|ran| Returned { value: ran.status.into(), ..ran })
}

fn script(context: &Context, arguments: Bound) -> Result<Returned> {
    let (mut given, url) = (arguments.renamed(&[]), super::cp::source(&arguments, "source")?.url);
    given.extend([("name", &url), ("source", &url)]);
    let (state, mut outcome) = (Script::read(&given)?, Outcome::default());
    let mut context = Context { filled: Some(given.into()), ..context.clone() };
    context.system.processes.runas =
        state.execution.shell.runas.clone().or(context.system.processes.runas);
    state.run(&context, "script", &mut outcome)?;
    let status = outcome.changes.get("retcode").and_then(Value::as_int).unwrap_or_default();
    Ok(Returned { value: outcome.changes.into(), status })
}
