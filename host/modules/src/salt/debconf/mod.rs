//! `debconf.set` and `debconf.set_file`.

use std::path::Path;

use hostctl_lowstate::{Result, failure, redact};
use hostctl_value::{Map, Value};

use crate::arguments::{Argument, Arguments, Line, Word, arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::module::Module;
use crate::plan::Plan;
use crate::sources::{Source, Templating};
use crate::state::{State, state};

pub const MODULE: Module = Module {
    states: &[
        state::<Set>("debconf.set"),
        state::<SetFile>("debconf.set_file")
            .asking(&[Ask::Files(&["source"]), Ask::TemplatesOnRequest]),
    ],
    ..Module::EMPTY
};

struct Answer {
    package: String,
    question: String,
    kind: String,
    value: String,
}

fn plan<'a>(context: &'a Context, answers: Vec<Answer>) -> Result<Plan<'a>> {
    let questions: String =
        answers.iter().map(|answer| format!("GET {}\n", answer.question)).collect();
    let replies = context.program("debconf-communicate").input(questions).run()?.stdout;
    let mut replies = replies.lines();
    let is_set = |answer: &Answer, reply: &str| {
        reply.split_once(' ').unwrap_or((reply, "")) == ("0", answer.value.trim())
    };
    let wrong: Vec<_> = answers
        .into_iter()
        .filter(|answer| !replies.next().is_some_and(|reply| is_set(answer, reply)))
        .collect();
    if wrong.is_empty() {
        return Plan::unchanged("debconf has these answers");
    }
    let shown = |answer: &Answer| {
        if answer.kind == "password" { "<redacted>".into() } else { answer.value.clone() }
    };
    let changes = wrong.iter().map(|answer| (&answer.question, shown(answer))).collect();
    Plan::change("debconf", "given new answers", changes, move |_| {
        let lines = wrong.iter().map(|Answer { package, question, kind, value }| {
            format!("{package} {question} {kind} {value}\n")
        });
        context.program("debconf-set-selections").input(lines.collect::<String>()).finish()
    })
}

arguments! {
    /// The state `debconf.set`.
    pub struct Set { name: Word, data: Map }
}

arguments! {
    struct Given { r#type: Word, value: Line = Line(String::new()) }
}

impl Set {
    fn answers(&self) -> Result<Vec<Answer>> {
        let answer = |(question, given): (&Value, &Value)| {
            let Given { r#type: kind, value } = Given::read(given.as_map()?).ok()?;
            let value = if &*kind == "boolean" {
                bool::read(&value.0.into())?.to_string()
            } else {
                value.0
            };
            Some(Answer {
                package: self.name.to_string(),
                question: Word::read(question)?.0,
                kind: kind.0,
                value,
            })
        };
        let answers = self.data.iter().map(answer).collect::<Option<_>>();
        answers.ok_or_else(|| {
            failure!("'data' must give each question a 'type', and a 'value' on one line")
        })
    }
}

impl State for Set {
    fn validate(&self, _: &Context) -> Result {
        self.answers().map(drop)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        plan(context, self.answers()?)
    }
}

arguments! {
    /// The state `debconf.set_file`.
    pub struct SetFile { name: String, source: Source } with { templating: Templating }
}

impl State for SetFile {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let shown = redact(&self.source.url);
        let fetched =
            self.source.open(context, true)?.ok_or_else(|| failure!("there is no {shown}"))?;
        let text = fetched
            .rendered(context, self.templating.template, Path::new(&self.name))?
            .into_text(&shown)?
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace("\\\n", "");
        let mut answers = Vec::new();
        for (index, line) in text
            .lines()
            .enumerate()
            .filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
        {
            let mut rest = line;
            let [package, question, kind] = [(); 3].map(|()| {
                let word;
                (word, rest) =
                    rest.trim_start().split_once([' ', '\t']).unwrap_or((rest.trim(), ""));
                word.to_owned()
            });
            let answer =
                (!kind.is_empty()).then(|| Answer { package, question, kind, value: rest.into() });
            answers.push(answer.ok_or_else(|| {
                failure!("line {} of {shown} needs a package, a question and a type", index + 1)
            })?);
        }
        plan(context, answers)
    }
}
