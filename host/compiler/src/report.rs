//! An error or a warning as a person reads it: the cause, then each place with its source line.

use std::fmt;
use std::path::Path;

use hostctl_roots::{Kind, Root};
use hostctl_sandbox::{Location, Problem, ProblemKind};

use crate::snippet;

/// The most places that a report shows. Of a longer trace, the two ends are shown.
const MAX_EXCERPTS: usize = 12;
const MAX_MESSAGE: usize = 2000;

/// An error or a warning, with the source line of each place, made safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub struct Report {
    kind: ProblemKind,
    message: Box<str>,
    cause: Box<str>,
    help: Option<Box<str>>,
    note: Option<Box<str>>,
    excerpts: Box<[Excerpt]>,
    is_secret: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Excerpt {
    file: String,
    /// The file's path within its root.
    path: String,
    line: u32,
    text: Option<String>,
}

impl Report {
    pub fn new<K: Kind>(
        Problem { kind, message, subject_length, help, mut trace }: Problem,
        root: &Root<K>,
    ) -> Report {
        trace.dedup();
        if trace.len() > MAX_EXCERPTS {
            trace.drain(MAX_EXCERPTS / 2..trace.len() - MAX_EXCERPTS / 2);
        }
        let printable = |text: &str| snippet::printable(text, MAX_MESSAGE).into();
        let excerpts = trace.iter().map(|location| Excerpt::new(location, root)).collect();
        Report {
            kind,
            cause: printable(&message[subject_length..]),
            message: printable(&message),
            help: help.as_deref().map(printable),
            note: None,
            excerpts,
            is_secret: K::SECRET,
        }
    }

    pub fn kind(&self) -> &ProblemKind {
        &self.kind
    }

    /// The message, without the state or the file that it is about.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The file and the line where the problem happened. Line 0 stands for the whole file.
    pub fn place(&self) -> Option<(&str, u32)> {
        self.excerpts.first().map(|excerpt| (&*excerpt.file, excerpt.line))
    }

    /// Whether the report is about pillar or an external source, whose text the message may quote.
    pub fn is_secret(&self) -> bool {
        self.is_secret
    }

    /// Each place's path within its root, its line, and that line's text.
    pub fn places(&self) -> impl Iterator<Item = (&str, u32, Option<&str>)> {
        self.excerpts.iter().map(|excerpt| (&*excerpt.path, excerpt.line, excerpt.text.as_deref()))
    }

    pub fn with_note(self, note: &str) -> Report {
        Report { note: Some(snippet::printable(note, MAX_MESSAGE).into()), ..self }
    }
}

impl Excerpt {
    fn new<K: Kind>(Location { environment, path, line }: &Location, root: &Root<K>) -> Excerpt {
        let file = root.view().read(environment, path).ok().flatten();
        let shown = file.as_ref().map_or(Path::new(path), |file| &file.location);
        let shown = std::env::current_dir()
            .ok()
            .and_then(|here| shown.strip_prefix(here).ok())
            .unwrap_or(shown);
        let source = file.as_ref().zip(line.checked_sub(1));
        let source = source.and_then(|(file, index)| file.line(index as usize));
        let text =
            source.map(|source| snippet::of_line(&String::from_utf8_lossy(source), K::SECRET));
        Excerpt {
            file: snippet::printable(&shown.to_string_lossy(), MAX_MESSAGE),
            path: snippet::printable(path, MAX_MESSAGE),
            line: *line,
            text,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)?;
        for (index, Excerpt { file, line, text, .. }) in self.excerpts.iter().enumerate() {
            write!(out, "\n  {} {file}", if index == 0 { "  at" } else { "from" })?;
            if *line > 0 {
                write!(out, ":{line}")?;
            }
            if let Some(text) = text.as_ref().filter(|text| !text.is_empty()) {
                write!(out, "\n  {line:>6} | {text}")?;
            }
        }
        self.note.iter().try_for_each(|note| write!(out, "\n  note: {note}"))?;
        self.help.iter().try_for_each(|help| write!(out, "\n  help: {help}"))
    }
}
