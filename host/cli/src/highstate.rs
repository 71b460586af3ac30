//! Shows a run in Salt's `highstate` layout.

use std::io;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};
use hostctl_value::{Map, Value, map};

use crate::output::{self, Format};
use crate::run::Finished;

/// Where the values of a state's fields begin.
const MARGIN: usize = 14;

#[derive(Args)]
pub struct ViewOptions {
    /// Output format [default: highstate for a run, and nested otherwise]
    #[arg(long, alias = "output", value_enum)]
    pub out: Option<Format>,

    /// Which states are shown in full; the others get a line. With `_id`, a line shows the ID
    #[arg(long, alias = "state_output", value_parser = detail)]
    #[arg(value_name = "full|changes|mixed|terse[_id]")]
    state_output: Option<Detail>,

    /// Whether states that changed nothing are shown [default: true]
    #[arg(long, alias = "state_verbose", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    state_verbose: Option<bool>,

    /// Never use colour
    #[arg(long, alias = "no-colour")]
    no_color: bool,

    /// Use colour even without a terminal
    #[arg(long, alias = "force-colour")]
    force_color: bool,

    /// Exit with 2 when a state fails, and 5 when pillar does, in place of 1
    #[arg(long)]
    pub retcode_passthrough: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum InFull {
    Full,
    Changes,
    Mixed,
    Terse,
}

#[derive(Clone, Copy)]
struct Detail {
    in_full: InFull,
    shows_id: bool,
}

fn detail(name: &str) -> Result<Detail, &'static str> {
    let in_full = InFull::from_str(name.trim_end_matches("_id"), true)
        .map_err(|_| "it must be full, changes, mixed or terse")?;
    Ok(Detail { in_full, shows_id: name.ends_with("_id") })
}

fn result_of(state: &Value) -> Option<bool> {
    state.get("result").filter(|result| !result.is_null()).map(Value::is_truthy)
}

fn has_changes(state: &Value) -> bool {
    state.get("changes").is_some_and(Value::is_truthy)
}

fn field(state: &Value, key: &str) -> String {
    state.get(key).map(Value::to_string).unwrap_or_default()
}

impl ViewOptions {
    pub fn status(&self, run: &Finished) -> u8 {
        match run.states.values().any(|state| result_of(state) == Some(false)) {
            _ if run.was_interrupted => 130,
            true => 1 + u8::from(self.retcode_passthrough),
            false => 0,
        }
    }

    /// `salt-call` puts its answer under `local`.
    pub fn of_data(&self, data: Value) -> Result<String> {
        match self.out.unwrap_or(Format::Nested) {
            Format::Txt => {
                Ok(data.to_string().lines().map(|line| format!("local: {line}\n")).collect())
            }
            Format::Nested | Format::Highstate => {
                Format::Nested.write(map! { "local" => output::sorted(&data) }.into())
            }
            format => format.write(map! { "local" => data }.into()),
        }
    }

    pub fn of_run(&self, states: Map, opts: &Map, is_wrapped: bool) -> Result<String> {
        match self.out {
            None | Some(Format::Highstate) => {}
            _ if is_wrapped => return self.of_data(states.into()),
            Some(format) => return format.write(states.into()),
        }
        let configured = || detail(opts.text("state_output")?).ok();
        let usual = Detail { in_full: InFull::Full, shows_id: false };
        let mut view = View {
            text: String::new(),
            detail: self.state_output.or_else(configured).unwrap_or(usual),
            is_coloured: !self.no_color
                && (self.force_color || AutoStream::choice(&io::stdout()) != ColorChoice::Never),
        };
        let is_verbose =
            self.state_verbose.unwrap_or(opts.get("state_verbose").is_none_or(Value::is_truthy));
        let has_failed = states.values().any(|state| result_of(state) == Some(false));
        view.line(if has_failed { AnsiColor::Red } else { AnsiColor::Green }, "local:");
        for (tag, state) in &states {
            if is_verbose || has_changes(state) || result_of(state) != Some(true) {
                view.state(&tag.to_string(), state);
            }
        }
        view.summary(&states);
        Ok(view.text)
    }
}

struct View {
    text: String,
    detail: Detail,
    is_coloured: bool,
}

impl View {
    fn line(&mut self, colour: AnsiColor, line: &str) {
        let style = if self.is_coloured { colour.on_default() } else { Style::new() };
        self.text += &format!("{style}{}{style:#}\n", output::harmless(line));
    }

    fn labelled(&mut self, colour: AnsiColor, label: &str, value: &str) {
        for (index, line) in value.trim().split('\n').enumerate() {
            let label = if index == 0 { format!("{label}: ") } else { String::new() };
            self.line(colour, &format!("{label:>MARGIN$}{line}"));
        }
    }

    fn state(&mut self, tag: &str, state: &Value) {
        let (word, colour) = match (result_of(state), has_changes(state)) {
            (Some(false), _) => ("Failed", AnsiColor::Red),
            (None, _) => ("Differs", AnsiColor::BrightYellow),
            (_, true) => ("Changed", AnsiColor::Cyan),
            (_, false) => ("Clean", AnsiColor::Green),
        };
        let function = [tag.split("_|-").next(), tag.rsplit("_|-").next()]
            .map(Option::unwrap_or_default)
            .join(".");
        let [id, name, started, duration] =
            ["__id__", "name", "start_time", "duration"].map(|key| field(state, key));
        let name = if self.detail.shows_id { &id } else { &name };
        let is_terse = match self.detail.in_full {
            InFull::Full => false,
            InFull::Changes => word == "Clean",
            InFull::Mixed => word != "Failed",
            InFull::Terse => true,
        };
        if is_terse {
            let times = format!("Started: {started} - Duration: {duration} ms");
            return self.line(
                colour,
                &format!("  Name: {name} - Function: {function} - Result: {word} - {times}"),
            );
        }
        self.line(colour, "----------");
        self.labelled(colour, "ID", &id);
        self.labelled(colour, "Function", &function);
        if *name != id {
            self.labelled(colour, "Name", name);
        }
        self.labelled(colour, "Result", &field(state, "result"));
        self.labelled(colour, "Comment", &field(state, "comment"));
        self.labelled(colour, "Started", &started);
        self.labelled(colour, "Duration", &format!("{duration} ms"));
        self.line(colour, "     Changes:   ");
        state
            .get("changes")
            .filter(|changes| changes.is_truthy())
            .into_iter()
            .for_each(|changes| self.changes(changes));
        for warning in state.get("warnings").map_or(&[][..], Value::one_or_many) {
            self.labelled(AnsiColor::BrightRed, "Warnings", &warning.to_string());
        }
    }

    fn changes(&mut self, changes: &Value) {
        // The indentation of the diff that is being shown.
        let mut diff_at = None;
        for line in output::indented(&output::sorted(changes), MARGIN).lines() {
            let inside = diff_at
                .and_then(|column| line.split_at_checked(column))
                .filter(|(margin, _)| margin.trim().is_empty());
            let colour = match inside.map(|(_, text)| text.chars().next()) {
                Some(Some('+')) => AnsiColor::Green,
                Some(Some('-')) => AnsiColor::Red,
                Some(Some('@')) => AnsiColor::Magenta,
                Some(_) => AnsiColor::White,
                None => {
                    diff_at = line.strip_suffix("diff:").map(|margin| margin.len() + 4);
                    AnsiColor::Cyan
                }
            };
            self.line(colour, line);
        }
    }

    fn summary(&mut self, states: &Map) {
        let count =
            |holds: &dyn Fn(&Value) -> bool| states.values().filter(|state| holds(state)).count();
        let failed = count(&|state| result_of(state) == Some(false));
        let width = (states.len() - failed).max(failed).to_string().len();
        let notes = [
            ("unchanged", count(&|state| result_of(state).is_none())),
            ("changed", count(&has_changes)),
        ];
        let notes: Vec<_> = notes
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(word, count)| format!("{word}={count}"))
            .collect();
        let notes =
            if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        let milliseconds: f64 = states
            .values()
            .filter_map(|state| state.get("duration")?.as_float())
            .fold(0.0, |sum, each| sum + each);
        let (time, unit) =
            if milliseconds > 999.0 { (milliseconds / 1000.0, "s") } else { (milliseconds, "ms") };
        let (rule, cyan) = ("-".repeat(width + 11), AnsiColor::Cyan);
        self.text.push('\n');
        self.line(cyan, "Summary for local");
        self.line(cyan, &rule);
        self.line(
            AnsiColor::Green,
            &format!("Succeeded: {:>width$}{notes}", states.len() - failed),
        );
        self.line(
            if failed > 0 { AnsiColor::Red } else { cyan },
            &format!("Failed:    {failed:>width$}"),
        );
        self.line(cyan, &rule);
        self.line(cyan, &format!("Total states run: {:>1$}", states.len(), width + 4));
        self.line(cyan, &format!("Total run time: {time:>0$.3} {unit}", width + 6));
    }
}
