//! The flags that say how replies are shown, and the exit status that goes with them.

use anyhow::Result;
use clap::Args;
use clap::builder::BoolishValueParser;
use hostctl_conductor::{HostReport, Reply as Answer};
use hostctl_value::{Map, Value, map};

use crate::highstate::{Detail, View, detail};
use crate::output::{self, Format, Reply};

/// Not 2, which is the status of a wrong command line.
const CHANGED: u8 = 3;
const INTERRUPTED: u8 = 130;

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
    /// Exit with 3 when states changed something, or would in a preview, and none failed
    #[arg(long, conflicts_with = "retcode_passthrough")]
    detailed_exitcodes: bool,
}

/// Says on stderr why each host gave no answer, and gives the answers of the others.
pub fn answers(reports: Vec<HostReport>) -> (Vec<(String, Answer)>, bool) {
    let count = reports.len();
    let answered = reports.into_iter().filter_map(|(name, result)| {
        let say =
            |cause| output::say("error", format_args!("{}: {cause}", output::harmless(&name)));
        let answer = result.map_err(say).ok()?;
        Some((name, answer))
    });
    let answered: Vec<_> = answered.collect();
    let is_whole = answered.len() == count;
    (answered, is_whole)
}

impl ViewOptions {
    fn status(&self, answer: &Answer) -> u8 {
        match answer {
            Answer::Run(run) if run.was_interrupted => INTERRUPTED,
            Answer::Run(run) if run.has_succeeded() => 0,
            Answer::Run(_) => 1 + u8::from(self.retcode_passthrough),
            Answer::Data { status, .. } if self.retcode_passthrough => *status as u8,
            Answer::Data { status, .. } => u8::from(*status != 0),
        }
    }

    /// A failure on any machine goes before changes on the others.
    fn detailed<'a>(&self, status: u8, mut answers: impl Iterator<Item = &'a Answer>) -> u8 {
        let has_changed = |answer: &Answer| matches!(answer, Answer::Run(run) if run.has_changed());
        if self.detailed_exitcodes && status == 0 && answers.any(has_changed) {
            CHANGED
        } else {
            status
        }
    }

    /// `salt-call` puts its answer under the machine's name.
    pub fn of_data(&self, name: &str, data: Value) -> Result<String> {
        match self.out.unwrap_or(Format::Nested) {
            Format::Txt => {
                let line = |line| output::harmless(&format!("{name}: {line}")) + "\n";
                Ok(data.to_string().lines().map(line).collect())
            }
            Format::Nested | Format::Highstate => {
                Format::Nested.write(map! { name => output::sorted(&data) }.into())
            }
            format => format.write(map! { name => data }.into()),
        }
    }

    pub fn of_one(
        &self,
        name: &str,
        answer: Answer,
        opts: &Map,
        is_wrapped: bool,
    ) -> Result<Reply> {
        let status = self.detailed(self.status(&answer), [&answer].into_iter());
        let text = match (self.out, answer) {
            (None | Some(Format::Highstate), Answer::Run(run)) => {
                self.view(opts).run(name, &run.states)
            }
            (Some(format), answer) if !is_wrapped => format.write(answer.into())?,
            (_, answer) => self.of_data(name, answer.into())?,
        };
        Ok(Reply { text, status })
    }

    pub fn of_many(&self, reports: Vec<HostReport>, opts: &Map) -> Result<Reply> {
        let (answers, is_whole) = answers(reports);
        let statuses = answers.iter().map(|(_, answer)| self.status(answer));
        let status = statuses.fold(u8::from(!is_whole), u8::max);
        let status = self.detailed(status, answers.iter().map(|(_, answer)| answer));
        if let Some(format @ (Format::Json | Format::Yaml)) = self.out {
            return Ok(Reply { text: format.write(Map::from_iter(answers).into())?, status });
        }
        let each = answers
            .into_iter()
            .map(|(name, answer)| Ok(self.of_one(&name, answer, opts, true)?.text));
        Ok(Reply { text: each.collect::<Result<_>>()?, status })
    }

    fn view(&self, opts: &Map) -> View {
        let configured = || detail(opts.text("state_output")?).ok();
        View {
            detail: self.state_output.or_else(configured).unwrap_or_default(),
            is_verbose: self
                .state_verbose
                .unwrap_or(opts.get("state_verbose").is_none_or(Value::is_truthy)),
            is_coloured: !self.no_color && (self.force_color || *output::STDOUT_HAS_COLOUR),
            text: String::new(),
        }
    }
}
