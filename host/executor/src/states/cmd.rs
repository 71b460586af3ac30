//! `cmd.run` and `cmd.script`, and the shell commands of conditions.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hostctl_value::{DEFAULT_DEPTH, Map, Value, json, map};

use super::file::Templating;
use crate::arguments::{Argument, Arguments, Mode, arguments};
use crate::context::Context;
use crate::disk::{Access, Staging};
use crate::failure::{Result, fail, failure};
use crate::plan::{Outcome, Plan, State};
use crate::program::Program;
use crate::sources::{Source, redact};

arguments! {
    /// How a shell command runs.
    pub struct Shell {
        cwd: Option<PathBuf>,
        root: Option<PathBuf>,
        runas: Option<String>,
        shell: Option<String>,
        env: Map,
        prepend_path: Option<String>,
        timeout: Option<Duration>,
        success_retcodes: Vec<i64>,
    }
}

impl Shell {
    fn program<'a>(&self, context: &'a Context, name: &str) -> Result<Program<'a>> {
        if let Some(missing) =
            self.cwd.as_ref().filter(|path| self.root.is_none() && !path.is_dir())
        {
            fail!("there is no directory {} to run in", missing.display());
        }
        let user = self.runas.as_deref().filter(|user| !user.is_empty());
        let mut program = Program::new(context, name).run_by(user).envs(&self.env);
        if let Some(first) = &self.prepend_path {
            let rest = self
                .env
                .text("PATH")
                .map_or_else(|| std::env::var("PATH").unwrap_or_default(), String::from);
            program = program.env("PATH", format!("{first}:{rest}"));
        }
        (program.directory, program.root) = (self.cwd.clone(), self.root.clone());
        program.time_limit = self.timeout.filter(|limit| !limit.is_zero());
        Ok(program)
    }

    fn line<'a>(&self, context: &'a Context, line: &str) -> Result<Program<'a>> {
        let usual = if self.root.is_some() { None } else { context.grain("shell")? };
        let shell = self.shell.clone().or(usual.map(|shell| shell.to_string()));
        Ok(self.program(context, shell.as_deref().unwrap_or("/bin/sh"))?.args(["-c", line]))
    }

    pub fn succeeds(&self, context: &Context, line: &str) -> Result<bool> {
        let finished = self.line(context, line)?.run_within_limit()?;
        Ok(finished.is_some_and(|finished| self.status(finished.status) == 0))
    }

    fn status(&self, status: i32) -> i64 {
        if self.success_retcodes.contains(&status.into()) { 0 } else { status.into() }
    }
}

arguments! {
    /// How its run is judged and reported.
    pub struct Execution {
        stdin: String = String::new(),
        bg: bool,
        hide_output: bool,
        ignore_timeout: bool,
        stateful: Option<Stateful>,
        success_stdout: Vec<String>,
        success_stderr: Vec<String>,
    }
    with { shell: Shell }
    ignoring "ignore_retcode output_loglevel use_vt"
}

/// The command says whether it changed anything, and may have a twin for previews.
pub struct Stateful {
    is_on: bool,
    test_name: Option<String>,
}

impl Argument for Stateful {
    const WANTED: &str = "true, false, or a list with 'test_name'";

    fn read(value: &Value) -> Option<Stateful> {
        let test_name =
            Map::read(value).and_then(|options| options.text("test_name").map(String::from));
        Some(Stateful { is_on: test_name.is_some() || bool::read(value)?, test_name })
    }
}

impl Execution {
    fn report(&self, program: Program) -> Result<Map> {
        let report = |pid: Option<u32>, status: Option<i64>, stdout: &str, stderr: &str| {
            let [stdout, stderr] =
                [stdout, stderr].map(|text| if self.hide_output { "" } else { text.trim_end() });
            Ok(map! { "pid" => pid, "retcode" => status, "stdout" => stdout, "stderr" => stderr })
        };
        if self.bg {
            return report(Some(program.start()?), None, "", "");
        }
        let Some(done) = program.input(self.stdin.replace("\\n", "\n")).run_within_limit()? else {
            return report(
                None,
                Some((!self.ignore_timeout).into()),
                "",
                "The command passed its timeout, and was killed",
            );
        };
        let has = |text: &str, signs: &[String]| signs.iter().any(|sign| text.contains(sign));
        let is_excused =
            has(&done.stdout, &self.success_stdout) || has(&done.stderr, &self.success_stderr);
        let status = if is_excused { 0 } else { self.shell.status(done.status) };
        report(Some(done.pid), Some(status), &done.stdout, &done.stderr)
    }

    fn settle(&self, program: Program, outcome: &mut Outcome) -> Result {
        outcome.changes = self.report(program)?;
        if let Some(status) =
            outcome.changes.get("retcode").filter(|status| status.is_truthy()).cloned()
        {
            outcome.spoil(format_args!("The command ended with status {status}"));
        }
        if self.stateful.as_ref().is_some_and(|stateful| stateful.is_on) {
            take_own_account(outcome);
        }
        Ok(())
    }

    /// `run` is given the command line, which for a preview may be that of its twin.
    fn plan<'a>(
        &'a self,
        context: &Context,
        name: &'a str,
        predicted: Map,
        run: impl FnOnce(&str, &mut Outcome) -> Result + 'a,
    ) -> Result<Plan<'a>> {
        let stateful = self.stateful.as_ref().filter(|stateful| stateful.is_on);
        if let Some(twin) =
            stateful.and_then(|stateful| stateful.test_name.as_ref()).filter(|_| context.is_preview)
        {
            let mut outcome = Outcome::new(true, "");
            run(twin, &mut outcome)?;
            outcome.result = outcome.result.filter(|result| !result || outcome.changes.is_empty());
            return Ok(outcome.into());
        }
        let predicted = if stateful.is_some() { Map::new() } else { predicted };
        Plan::change("The command", "run", predicted, |outcome| run(name, outcome))
    }
}

/// A stateful command prints a JSON map, or ends with a line of `name=value` pairs.
fn take_own_account(outcome: &mut Outcome) {
    let printed = outcome.changes.text("stdout").unwrap_or_default().to_owned();
    let (before, last) = printed.rsplit_once('\n').unwrap_or(("", &printed));
    let pairs =
        || -> Option<Map> { shlex::split(last)?.iter().map(|pair| pair.split_once('=')).collect() };
    let whole = json::parse(&printed, DEFAULT_DEPTH).ok().and_then(|data| data.as_map().cloned());
    let Some((mut account, rest)) =
        whole.map(|account| (account, "")).or_else(|| Some((pairs()?, before)))
    else {
        return outcome
            .spoil("A stateful command must print JSON, or end with a line of name=value pairs");
    };
    outcome.comment =
        account.remove("comment").map_or(outcome.comment.clone(), |comment| comment.to_string());
    if account.get("changed").and_then(bool::read) == Some(true) {
        outcome.changes.insert("stdout", rest);
        outcome.changes.extend(account);
    } else {
        outcome.changes = Map::new();
    }
}

arguments! {
    pub struct Run { name: String } with { execution: Execution }
}

impl State for Run {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.execution.plan(context, &self.name, map! { "cmd" => &self.name }, |line, outcome| {
            self.execution.settle(self.execution.shell.line(context, line)?, outcome)
        })
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.check(context)
    }
}

arguments! {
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
        let staging = Staging::temporary(context)?;
        let path = staging.put(
            "script",
            &fetched.rendered(context, self.templating.template, Path::new(name))?,
        )?;
        // The folder stays ours, and only the user who runs the script can read it.
        let access = Access { user: context.runas.clone(), group: None, mode: Some(Mode(0o500)) };
        staging.place("script")?.set(access.resolve(context)?)?;
        staging.folder().set(Access::mode(0o711).resolve(context)?)?;
        let arguments = match (self.args.as_slice(), context.given("args")) {
            ([], _) => inline.into(),
            (words, Some(Value::List(_))) => quoted(words.iter().map(String::as_str))?,
            (words, _) => words.join(" "),
        };
        let line = format!("{} {arguments}", quoted([&*path.to_string_lossy()])?);
        self.execution.settle(self.execution.shell.line(context, &line)?, outcome)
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

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.check(context)
    }
}

arguments! {
    struct Command { cmd: String, python_shell: bool } with { execution: Execution }
}

/// The function `cmd.run_all`.
pub fn run_command(context: &Context, keywords: &Map) -> Result<Map> {
    let known = [Command::names(), Command::ignored()].concat();
    if let Some(unknown) = keywords.keys().find(|key| !known.contains(&&*key.to_string())) {
        fail!("the argument '{unknown}' is not supported");
    }
    let Command { cmd, python_shell, execution } = Command::read(keywords)?;
    if python_shell {
        return execution.report(execution.shell.line(context, &cmd)?);
    }
    let words = shlex::split(&cmd).unwrap_or_default();
    let (name, rest) = words
        .split_first()
        .ok_or_else(|| failure!("the command is empty, or has an unclosed quote"))?;
    execution.report(execution.shell.program(context, name)?.args(rest))
}
