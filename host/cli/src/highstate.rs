//! Shows a run in Salt's `highstate` layout.

use anstyle::{AnsiColor, Style};
use clap::ValueEnum;
use hostctl_value::{Map, Value};

use crate::output;

/// Where the values of a state's fields begin.
const MARGIN: usize = 14;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum InFull {
    #[default]
    Full,
    Changes,
    Mixed,
    Terse,
}

#[derive(Clone, Copy, Default)]
pub struct Detail {
    in_full: InFull,
    shows_id: bool,
}

pub fn detail(name: &str) -> Result<Detail, &'static str> {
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

pub struct View {
    pub text: String,
    pub detail: Detail,
    pub is_verbose: bool,
    pub is_coloured: bool,
}

impl View {
    pub fn run(mut self, machine: &str, states: &Map) -> String {
        let has_failed = states.values().any(|state| result_of(state) == Some(false));
        self.line(
            if has_failed { AnsiColor::Red } else { AnsiColor::Green },
            &format!("{machine}:"),
        );
        for (tag, state) in states {
            if self.is_verbose || has_changes(state) || result_of(state) != Some(true) {
                self.state(&tag.to_string(), state);
            }
        }
        self.summary(machine, states);
        self.text
    }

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
        // Those of a `salt.state` are whole runs.
        if changes.get("out").and_then(Value::as_str) == Some("highstate")
            && let Some(Value::Map(runs)) = changes.get("ret")
        {
            for (machine, states) in
                runs.iter().filter_map(|(name, run)| Some((name, run.as_map()?)))
            {
                let run = View { text: String::new(), ..*self }.run(&machine.to_string(), states);
                self.text.extend(run.lines().map(|line| format!("{:MARGIN$}{line}\n", "")));
            }
            return;
        }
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

    fn summary(&mut self, machine: &str, states: &Map) {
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
        self.line(cyan, &format!("Summary for {machine}"));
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
