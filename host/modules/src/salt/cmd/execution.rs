//! How a command's result is judged and reported.

use hostctl_lowstate::{Outcome, Result};
use hostctl_system::processes::{Locale, Program, split_words};
use hostctl_value::{DEFAULT_DEPTH, Map, Value, json, map};

use super::shell::Shell;
use crate::arguments::{Argument, Commas, arguments};
use crate::context::Context;
use crate::plan::Plan;

/// What stands for the output of a command that was killed.
pub const TIMED_OUT: &str = "The command passed its timeout, and was killed";

arguments! {
    /// The arguments that say how a command is judged and reported.
    pub struct Execution {
        stdin: String = String::new(),
        bg: bool,
        hide_output: bool,
        ignore_timeout: bool,
        stateful: Option<Stateful>,
        success_stdout: Commas<String>,
        success_stderr: Commas<String>,
        clean_env: bool,
        reset_system_locale: bool = true,
    }
    with { shell: Shell }
    ignoring "ignore_retcode password output_loglevel use_vt"
}

/// The `stateful` argument: the command says whether it changed anything, and `test_name` may give
/// a twin for previews.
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
    /// Runs the program, and gives what `cmd.run_all` does. With `strips`, white space at the end
    /// of each stream is removed.
    pub fn report(&self, mut program: Program, strips: bool) -> Result<Map> {
        program.has_clean_environment = self.clean_env;
        // That is how a tree starts a daemon which keeps its output open.
        program.spares_descendants = self.ignore_timeout;
        if !self.reset_system_locale {
            program.locale = Locale::Inherited;
        }
        let report = |pid: Option<u32>, status: Option<i64>, stdout: &str, stderr: &str| {
            let [stdout, stderr] = [stdout, stderr].map(|text| {
                if self.hide_output {
                    ""
                } else if strips {
                    text.trim_end()
                } else {
                    text
                }
            });
            Ok(map! { "pid" => pid, "retcode" => status, "stdout" => stdout, "stderr" => stderr })
        };
        if self.bg {
            return report(Some(program.start()?), None, "", "");
        }
        let Some(done) = program.input(self.stdin.replace("\\n", "\n")).run_within_limit()? else {
            return report(None, Some((!self.ignore_timeout).into()), "", TIMED_OUT);
        };
        let has = |text: &str, signs: &[String]| signs.iter().any(|sign| text.contains(sign));
        let is_excused =
            has(&done.stdout, &self.success_stdout.0) || has(&done.stderr, &self.success_stderr.0);
        let status = if is_excused { 0 } else { self.shell.status(done.status) };
        report(Some(done.pid), Some(status), &done.stdout, &done.stderr)
    }

    /// Runs the program as a state.
    pub fn run_as_state(&self, program: Program, outcome: &mut Outcome) -> Result {
        outcome.changes = self.report(program, true)?;
        if let Some(status) =
            outcome.changes.get("retcode").filter(|status| status.is_truthy()).cloned()
        {
            outcome.mark_failed(format_args!("The command ended with status {status}"));
        }
        if self.stateful.as_ref().is_some_and(|stateful| stateful.is_on) {
            read_stateful_output(outcome);
        }
        Ok(())
    }

    /// Plans a run of the command. `run` is given the command line, which for a preview may be the
    /// `test_name` of `stateful`.
    pub fn plan<'a>(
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

/// Takes the comment and the changes from a stateful command's output, which is a JSON map or ends
/// with a line of `name=value` pairs.
fn read_stateful_output(outcome: &mut Outcome) {
    let printed = outcome.changes.text("stdout").unwrap_or_default().to_owned();
    let (before, last) = printed.rsplit_once('\n').unwrap_or(("", &printed));
    let pairs =
        || -> Option<Map> { split_words(last)?.iter().map(|pair| pair.split_once('=')).collect() };
    let whole = json::parse(&printed, DEFAULT_DEPTH).ok().and_then(|data| data.as_map().cloned());
    let Some((mut account, rest)) =
        whole.map(|account| (account, "")).or_else(|| Some((pairs()?, before)))
    else {
        return outcome.mark_failed(
            "A stateful command must print JSON, or end with a line of name=value pairs",
        );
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
