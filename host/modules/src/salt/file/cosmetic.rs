//! Changes of a file that are written, but set off no `watch`, `onchanges` or `prereq`.

use hostctl_lowstate::{PathContext, Result};
use hostctl_system::files::{Content, to_text};

use super::write::Write;
use crate::arguments::arguments;
use crate::context::Context;
use crate::plan::Plan;

arguments! {
    /// The arguments that say which changes are only cosmetic.
    pub struct Cosmetic { ignore_ordering: bool, ignore_whitespace: bool, ignore_comment_characters: Vec<String> }
}

impl Cosmetic {
    /// Plans the write, and marks it if it is cosmetic. As in Salt, any of the arguments makes the
    /// order of lines cosmetic, and also a new file, owner or mode.
    pub fn plan<'a>(&self, context: &'a Context, write: Write) -> Result<Plan<'a>> {
        if !self.ignore_ordering && !self.ignore_whitespace && self.marks().next().is_none() {
            return write.plan(context);
        }
        let old = context.files().existing(&write.path, write.links)?.filter(|old| old.is_file());
        let lines = |content: &Content| {
            content.bytes().map(|bytes| self.lines(&to_text(&bytes))).or_cannot("read", &write.path)
        };
        let is_cosmetic = match old.zip(write.content.as_ref()) {
            Some((old, new)) => lines(&Content::File(old.open()?))? == lines(new)?,
            None => true,
        };
        let mut plan = write.plan(context)?;
        plan.preview.is_cosmetic = is_cosmetic && !plan.is_unchanged();
        Ok(plan)
    }

    fn marks(&self) -> impl Iterator<Item = &String> {
        self.ignore_comment_characters.iter().filter(|mark| !mark.is_empty())
    }

    /// The lines that count, sorted.
    fn lines(&self, text: &str) -> Vec<String> {
        let bare = text.split_inclusive('\n').map(|line| {
            let line = self
                .marks()
                .fold(line, |line, mark| line.split_once(mark).map_or(line, |(code, _)| code));
            if self.ignore_whitespace { line.trim() } else { line }
        });
        let mut lines: Vec<_> = bare.filter(|line| !line.is_empty()).map(String::from).collect();
        lines.sort();
        lines
    }
}
