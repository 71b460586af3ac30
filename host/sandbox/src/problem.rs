use std::fmt;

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
    pub message: String,
    pub help: Option<String>,
    /// Where it happened, then each import, include or call that led there.
    pub trace: Vec<Location>,
}

impl Problem {
    pub fn new(message: impl fmt::Display) -> Problem {
        Problem { message: message.to_string(), ..Problem::default() }
    }

    pub fn with_help(self, help: impl Into<Option<String>>) -> Problem {
        Problem { help: help.into(), ..self }
    }

    /// Says what was being done, before the cause.
    pub fn during(self, doing: impl fmt::Display) -> Problem {
        Problem { message: format!("{doing}: {}", self.message), ..self }
    }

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
