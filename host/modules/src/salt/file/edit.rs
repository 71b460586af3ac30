//! What the states that change part of a file share.

use std::path::{Path, PathBuf};

use hostctl_data::regex::{Flags, Regex};
use hostctl_lowstate::{Result, failure, redact};

use super::write::{Backup, Write};
use crate::arguments::{arguments, at_most_one};
use crate::context::Context;
use crate::plan::Plan;
use crate::sources::{Engine, Source, Templating};

arguments! {
    /// The arguments that name the file to edit, and say whether its diff is shown.
    pub struct Edited { name: PathBuf, show_changes: bool = true }
}

impl Edited {
    pub fn text(&self, context: &Context) -> Result<String> {
        context.files().read_text(&self.name)?.ok_or_else(|| self.missing())
    }

    pub fn missing(&self) -> hostctl_lowstate::Failure {
        failure!("there is no file {}", self.name.display())
    }

    pub fn write(&self, text: String) -> Write {
        Write::text(&self.name, text).showing(self.show_changes)
    }

    pub fn plan<'a>(
        &self,
        context: &'a Context,
        text: String,
        backup: &Backup,
    ) -> Result<Plan<'a>> {
        Write { backup: backup.clone(), ..self.write(text) }.plan(context)
    }
}

/// The default backup of an edit: a `.bak` file beside the original.
pub fn usual_backup() -> Backup {
    Backup::Suffix(".bak".into())
}

arguments! {
    /// Where new text goes when the file has nothing for it to replace.
    pub struct IfNotFound { append_if_not_found: bool, prepend_if_not_found: bool }
}

impl IfNotFound {
    pub fn validate(&self) -> Result {
        at_most_one(&[
            ("append_if_not_found", self.append_if_not_found),
            ("prepend_if_not_found", self.prepend_if_not_found),
        ])
    }

    /// The text with `lines` prepended or appended, or `None` if neither is asked for. `lines` must
    /// end in a line break.
    pub fn add(&self, text: &str, lines: &str) -> Option<String> {
        if self.prepend_if_not_found {
            return Some([lines, text].concat());
        }
        self.append_if_not_found.then(|| terminated(text) + lines)
    }
}

/// The text, with a line break added if its last line has none.
pub fn terminated(text: &str) -> String {
    [text, if text.is_empty() || text.ends_with('\n') { "" } else { line_break(text) }].concat()
}

/// The line break that the text's first line has, or `\n` if it has none.
pub fn line_break(text: &str) -> &'static str {
    if text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n")) {
        "\r\n"
    } else {
        "\n"
    }
}

/// Compiles a pattern in which `^` and `$` match at each line.
pub fn by_line(pattern: &str) -> Result<Regex> {
    Ok(Regex::new(pattern, Flags { multiline: true, ..Flags::default() })?)
}

pub fn finds(regex: &Regex, text: &str) -> Result<bool> {
    Ok(regex.search(text, 0)?.is_some())
}

arguments! {
    /// Text from files, which are templates unless `template` is null.
    pub struct Snippets { source | sources: Vec<Source>, source_hash | source_hashes: Vec<String> }
    with { templating: Templating }
}

impl Snippets {
    pub fn texts(&self, context: &Context, name: &Path) -> Result<Vec<String>> {
        let is_named = context.given("template").is_some();
        let engine = self.templating.template.or((!is_named).then_some(Engine::Jinja));
        let text = |(index, source): (usize, &Source)| {
            let verification = crate::sources::Verification {
                source_hash: self.source_hash.get(index).cloned(),
                skip_verify: self.source_hash.is_empty(),
                ..Default::default()
            };
            let fetched = verification.first(context, std::slice::from_ref(source), name, None)?;
            fetched.rendered(context, engine, name)?.into_text(redact(&source.url))
        };
        self.source.iter().enumerate().map(text).collect()
    }
}
