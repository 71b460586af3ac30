//! `file.comment` and `file.uncomment`.

use hostctl_data::regex::{Flags, Regex, escape};
use hostctl_lowstate::{Result, fail};

use super::edit::{Edited, by_line, finds, usual_backup};
use super::write::Backup;
use crate::arguments::arguments;
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

arguments! {
    /// The arguments that `file.comment` and `file.uncomment` share.
    pub struct CommentArguments { regex: String, char: String = "#".into(), backup: Backup = usual_backup() }
    with { file: Edited }
}

impl CommentArguments {
    fn unanchored(&self) -> &str {
        self.regex.trim_start_matches('^')
    }

    /// Rewrites the lines whose start matches, or gives `None` if that changes no line.
    fn rewrite(
        &self,
        text: &str,
        start: &str,
        change: impl Fn(&str) -> String,
    ) -> Result<Option<String>> {
        let regex = Regex::new(&format!("^{start}(?:{})", self.unanchored()), Flags::default())?;
        let mut new = String::new();
        for line in text.split_inclusive('\n') {
            new += &if finds(&regex, &line.replace("\r\n", "\n"))? {
                change(line)
            } else {
                line.into()
            };
        }
        Ok((new != text).then_some(new))
    }

    fn has(&self, text: &str, start: &str) -> Result<bool> {
        finds(&by_line(&format!("{start}(?:{})", self.unanchored()))?, &text.replace("\r\n", "\n"))
    }

    fn not_found<'a>(&self) -> Result<Plan<'a>> {
        fail!("no line of {} starts with a match for 'regex'", self.file.name.display())
    }
}

arguments! {
    /// The state `file.comment`.
    pub struct Comment { ignore_missing: bool } with { marked: CommentArguments }
}

impl State for Comment {
    fn validate(&self, _: &Context) -> Result {
        self.marked.has("", "").map(drop)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let CommentArguments { char: mark, backup, file, .. } = &self.marked;
        let old = file.text(context)?;
        match self
            .marked
            .rewrite(&old, &format!(r"(?!\s*{})", escape(mark)), |line| [mark, line].concat())?
        {
            Some(new) => file.plan(context, new, backup),
            None if self.ignore_missing || self.marked.has(&old, &escape(mark))? => {
                Plan::unchanged("No line is left to comment")
            }
            None => self.marked.not_found(),
        }
    }
}

arguments! {
    /// The state `file.uncomment`.
    pub struct Uncomment {} with { marked: CommentArguments }
}

impl State for Uncomment {
    fn validate(&self, _: &Context) -> Result {
        self.marked.has("", "").map(drop)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let CommentArguments { char: mark, backup, file, .. } = &self.marked;
        let old = file.text(context)?;
        let bare = |line: &str| line.trim_start_matches(|next| mark.contains(next)).into();
        match self.marked.rewrite(&old, &format!(r"{}\s*", escape(mark)), bare)? {
            Some(new) => file.plan(context, new, backup),
            None if self.marked.has(&old, r"^[ \t]*")? => {
                Plan::unchanged("No line is left to uncomment")
            }
            None => self.marked.not_found(),
        }
    }
}
