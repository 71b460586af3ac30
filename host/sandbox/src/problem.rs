//! Errors and warnings, with their places in the source.

use std::fmt;

use hostctl_store::Kind;

/// A line, counted from 1, of a file in the render's root. Line 0 stands for the whole file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub environment: String,
    pub path: String,
    pub line: u32,
}

impl Location {
    pub fn file(environment: &str, path: &str) -> Location {
        Location { environment: environment.into(), path: path.into(), line: 0 }
    }

    pub fn at_line(&self, line: u32) -> Location {
        Location { line, ..self.clone() }
    }
}

/// An error or a warning, placed in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
    /// How many bytes at the start of the message name the state or the file that it is about.
    pub subject_length: usize,
    pub help: Option<String>,
    /// Where the problem happened, then each import, include or call that led there.
    pub trace: Vec<Location>,
}

/// The causes of a [`Problem`] that callers treat differently. A name is that of a function, a
/// filter or a plugin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ProblemKind {
    #[default]
    Other,
    /// The function needs a grant that the render lacks.
    Refused(String),
    /// The function needs a machine, and the compile has none.
    NoMachine(String),
    UnknownFunction(String),
    UnknownPlugin(Kind, String),
    /// The plugin is hostctl's own, and the operator must build it once.
    PluginNotBuilt,
    /// Salt has this feature, and hostctl does not.
    Unsupported,
    /// Whitespace control joined two items of a YAML list.
    FoldedList,
    MissingRequisite,
    Cycle,
}

impl ProblemKind {
    /// The function, the filter or the plugin that is at fault.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Refused(name)
            | Self::NoMachine(name)
            | Self::UnknownFunction(name)
            | Self::UnknownPlugin(_, name) => Some(name.trim_start_matches('|')),
            _ => None,
        }
    }

    /// Whether Salt might have gone on, so that a guest must not catch the error and go on itself.
    pub fn is_refusal(&self) -> bool {
        self.name().is_some() || matches!(self, Self::PluginNotBuilt | Self::Unsupported)
    }
}

impl Problem {
    pub fn new(message: impl fmt::Display) -> Problem {
        Problem { message: message.to_string(), ..Problem::default() }
    }

    pub fn with_help(self, help: impl Into<Option<String>>) -> Problem {
        Problem { help: help.into(), ..self }
    }

    /// Adds to the help that the problem has.
    pub fn advise(&mut self, advice: Option<String>) {
        let all: Vec<_> = self.help.take().into_iter().chain(advice).collect();
        self.help = (!all.is_empty()).then(|| all.join("; "));
    }

    pub fn of_kind(self, kind: ProblemKind) -> Problem {
        Problem { kind, ..self }
    }

    /// Says what was being done, before the cause.
    pub fn during(self, doing: impl fmt::Display) -> Problem {
        Problem { message: format!("{doing}: {}", self.message), subject_length: 0, ..self }
    }

    /// Puts the state or the file that it concerns before the message. `check` reports problems
    /// that differ only in this as one.
    pub fn about(self, subject: impl fmt::Display) -> Problem {
        let subject = format!("{subject} ");
        Problem { subject_length: subject.len(), message: subject + &self.message, ..self }
    }

    /// Adds places to the end of the trace.
    pub fn at(mut self, locations: impl IntoIterator<Item = Location>) -> Problem {
        self.trace.extend(locations);
        self
    }
}

/// Why a stage gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The guest that asked for the stage is told, and may go on.
    #[error(transparent)]
    Reported(#[from] Problem),
    /// A limit was passed, which ends the whole render.
    #[error(transparent)]
    Fatal(Problem),
}

impl Failure {
    pub fn problem_mut(&mut self) -> &mut Problem {
        let (Failure::Reported(problem) | Failure::Fatal(problem)) = self;
        problem
    }

    pub fn into_problem(mut self) -> Problem {
        std::mem::take(self.problem_mut())
    }
}
