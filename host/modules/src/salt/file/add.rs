//! `file.append` and `file.prepend`.

use hostctl_data::regex::escape;
use hostctl_lowstate::{Result, fail};

use super::edit::{Edited, Snippets, by_line, finds, line_break, terminated};
use super::write::{Method, Write};
use crate::arguments::arguments;
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

arguments! {
    /// The arguments that `file.append` and `file.prepend` share.
    pub struct Addition { text: Vec<String>, makedirs: bool }
    with { file: Edited, snippets: Snippets }
}

/// A pattern for whole lines that differ from `text` only in white space.
fn loosely(text: &str) -> String {
    format!(r"^\s*{}\s*$", text.split_whitespace().map(escape).collect::<Vec<_>>().join(r"\s*"))
}

impl Addition {
    fn validate(&self) -> Result {
        if self.text.is_empty() && self.snippets.source.is_empty() {
            fail!("it needs 'text' or 'source'");
        }
        Ok(())
    }

    /// Plans the addition. `join` is given the old text and the lines of each piece that `pattern`
    /// does not find in it.
    fn plan<'a>(
        &self,
        context: &'a Context,
        pattern: Option<fn(&str) -> String>,
        join: impl FnOnce(&str, &str) -> String,
    ) -> Result<Plan<'a>> {
        let old = context.files().read_text(&self.file.name)?.unwrap_or_default();
        let fetched = self.snippets.texts(context, &self.file.name)?;
        let mut lines = String::new();
        for piece in if fetched.is_empty() { &self.text } else { &fetched } {
            if !pattern.map_or(Ok(false), |pattern| finds(&by_line(&pattern(piece))?, &old))? {
                lines.extend(piece.lines().flat_map(|line| [line, line_break(&old)]));
            }
        }
        let new = if lines.is_empty() { old.clone() } else { join(&old, &lines) };
        let method =
            if new.starts_with(&old) { Method::Append(old.len()) } else { Method::Overwrite };
        Write { method, makedirs: self.makedirs, ..self.file.write(new) }.plan(context)
    }
}

arguments! {
    /// The state `file.append`.
    pub struct Append { ignore_whitespace: bool = true } with { addition: Addition }
}

impl State for Append {
    fn validate(&self, _: &Context) -> Result {
        self.addition.validate()
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let pattern = if self.ignore_whitespace {
            loosely
        } else {
            |text: &str| escape(text.trim_end_matches('\n'))
        };
        self.addition.plan(context, Some(pattern), |old, lines| terminated(old) + lines)
    }
}

arguments! {
    /// The state `file.prepend`.
    pub struct Prepend { header: bool } with { addition: Addition }
}

impl State for Prepend {
    fn validate(&self, _: &Context) -> Result {
        self.addition.validate()
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.addition.plan(context, (!self.header).then_some(loosely), |old, lines| {
            if terminated(old).starts_with(lines) { old.into() } else { [lines, old].concat() }
        })
    }
}
