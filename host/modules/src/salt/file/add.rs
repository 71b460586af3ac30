//! `file.append` and `file.prepend`.

use hostctl_lowstate::{Result, fail};
use hostctl_system::files::to_bytes;

use super::edit::{Edited, Snippets, line_break, terminated};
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

/// Whether `text` has whole lines that differ from `piece` only in white space.
fn has_loosely(text: &str, piece: &str) -> bool {
    let is_blank = |line: &str| line.trim().is_empty();
    if is_blank(piece) {
        return text.split('\n').any(is_blank);
    }
    let mut rest = text;
    text.split_inclusive('\n').any(|line| {
        let here = rest;
        rest = &rest[line.len()..];
        let after = || {
            piece
                .split_whitespace()
                .try_fold(here, |here, word| here.trim_start().strip_prefix(word))
        };
        !is_blank(line)
            && after().is_some_and(|after| after.split('\n').next().is_none_or(is_blank))
    })
}

impl Addition {
    fn validate(&self) -> Result {
        if self.text.is_empty() && self.snippets.source.is_empty() {
            fail!("it needs 'text' or 'source'");
        }
        Ok(())
    }

    /// Plans the addition. `join` is given the old text and the lines of each piece that `has`
    /// does not find in it.
    fn plan<'a>(
        &self,
        context: &'a Context,
        has: fn(&str, &str) -> bool,
        join: impl FnOnce(&str, &str) -> String,
    ) -> Result<Plan<'a>> {
        let old = context.files().read_text(&self.file.name)?.unwrap_or_default();
        let fetched = self.snippets.texts(context, &self.file.name)?;
        let mut lines = String::new();
        for piece in if fetched.is_empty() { &self.text } else { &fetched } {
            if !has(&old, piece) {
                lines.extend(piece.lines().flat_map(|line| [line, line_break(&old)]));
            }
        }
        let new = if lines.is_empty() { old.clone() } else { join(&old, &lines) };
        let method = if new.starts_with(&old) {
            Method::Append(to_bytes(&old).len())
        } else {
            Method::Overwrite
        };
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
        let has = if self.ignore_whitespace {
            has_loosely
        } else {
            |text: &str, piece: &str| {
                let [text, piece] = [text, piece].map(|each| each.replace("\r\n", "\n"));
                text.contains(piece.trim_end_matches('\n'))
            }
        };
        self.addition.plan(context, has, |old, lines| terminated(old) + lines)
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
        let has = if self.header { |_: &str, _: &str| false } else { has_loosely };
        self.addition.plan(context, has, |old, lines| {
            if terminated(old).starts_with(lines) { old.into() } else { [lines, old].concat() }
        })
    }
}
