//! `file.line`.

use hostctl_data::regex::{Flags, Regex};
use hostctl_lowstate::{Result, fail};
use hostctl_system::files::Mode;
use hostctl_value::Value;

use super::edit::{Edited, finds, line_break};
use super::ownership::Ownership;
use super::write::{Backup, Write};
use crate::arguments::{Filled, arguments, choice};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

choice!(Operation { Ensure = "ensure", Insert = "insert", Replace = "replace", Delete = "delete" });
choice!(End { Start = "start", End = "end" });

arguments! {
    /// The state `file.line`.
    pub struct EditLine {
        mode: Operation,
        content: Option<String>,
        r#match: Option<Filled>,
        before: Option<Filled>,
        after: Option<Filled>,
        location: Option<End>,
        indent: bool = true,
        /// Any suffix counts as true, as in Salt, and the backup is named by its time.
        backup: Backup = Backup::Nowhere,
        create: bool,
        file_mode: Option<Mode>,
    }
    with { file: Edited, ownership: Ownership }
    ignoring "quiet"
}

/// The lines that match a pattern, or hold it as plain text.
fn matching(lines: &[String], pattern: &str) -> Result<Vec<usize>> {
    let regex = Regex::new(&format!("(?s){pattern}"), Flags::default())?;
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        found.extend((line.contains(pattern) || finds(&regex, line)?).then_some(index));
    }
    Ok(found)
}

fn anchor(lines: &[String], argument: &str, pattern: &Option<Filled>) -> Result<Option<usize>> {
    match pattern.as_ref().map(|pattern| matching(lines, pattern)).transpose()?.as_deref() {
        None | Some([]) => Ok(None),
        Some([only]) => Ok(Some(*only)),
        Some(several) => fail!("'{argument}' matches {} lines, and must match one", several.len()),
    }
}

impl EditLine {
    /// The content without its line break. As in Salt, one that has none loses the blanks at its
    /// end.
    fn content(&self) -> &str {
        let content = self.content.as_deref().unwrap_or_default();
        if content.ends_with('\n') {
            content.trim_end_matches(['\r', '\n'])
        } else {
            content.trim_end()
        }
    }

    /// The content, indented like another line and with this line break.
    fn like(&self, model: &str, line_break: &str) -> String {
        let indentation = &model[..model.len() - model.trim_start_matches([' ', '\t']).len()];
        match self.indent {
            true => [indentation, self.content().trim_start(), line_break].concat(),
            false => [self.content(), line_break].concat(),
        }
    }

    /// Where a line is missing, and the line whose indentation it takes. With both anchors,
    /// `ensure` removes the one line between them.
    fn gap(&self, lines: &mut Vec<String>) -> Result<Option<(usize, Option<usize>)>> {
        // Salt counts what follows the last line break as an empty line.
        let is_closed = lines.last().is_some_and(|last| last.ends_with('\n'));
        let is_there = |index: usize| {
            let line = lines.get(index).map(|line| line.trim());
            line.or(is_closed.then_some("")) == Some(self.content().trim())
        };
        let is_insert = self.mode == Operation::Insert;
        match self.location.filter(|_| is_insert) {
            Some(End::Start) => return Ok(Some((0, None))),

            Some(End::End) => {
                lines.extend(is_closed.then(String::new));
                return Ok(Some((lines.len(), lines.len().checked_sub(1))));
            }
            None => {}
        }
        Ok(match (anchor(lines, "after", &self.after)?, anchor(lines, "before", &self.before)?) {
            (Some(_), Some(before)) if is_insert => Some((before, Some(before))),
            (Some(after), Some(before)) if (after..before).any(is_there) => None,
            // Salt compares whole lines, so it finds elsewhere only content that has its line
            // break.
            (Some(_), Some(_))
                if lines.iter().any(|line| Some(line.trim_start()) == self.content.as_deref()) =>
            {
                None
            }
            (Some(after), Some(before)) if (after + 1..=after + 2).contains(&before) => {
                lines.drain(after + 1..before);
                Some((after + 1, Some(after)))
            }
            (Some(_), Some(_)) => {
                fail!("there must be at most one line between 'after' and 'before'")
            }
            (Some(after), None) => (!is_there(after + 1)).then_some((after + 1, Some(after))),
            (None, Some(before)) if before.checked_sub(1).is_some_and(is_there) => None,
            (None, Some(before)) => {
                Some((before, if is_insert { Some(before) } else { before.checked_sub(1) }))
            }
            (None, None) => fail!("neither 'before' nor 'after' matches a line"),
        })
    }

    fn edit(&self, old: &str) -> Result<String> {
        let (mut lines, ending): (Vec<String>, _) =
            (old.split_inclusive('\n').map(String::from).collect(), line_break(old));
        if matches!(self.mode, Operation::Delete | Operation::Replace) {
            let is_unanchored = self.before.is_none() && self.after.is_none();
            let pattern =
                self.r#match.as_deref().or(self.content.as_deref().filter(|_| is_unanchored));
            let found = pattern
                .filter(|pattern| !pattern.is_empty())
                .map(|pattern| matching(&lines, pattern))
                .transpose()?;
            if let Some(&first) = found.unwrap_or_default().first() {
                let line = lines[first].clone();
                match self.mode {
                    Operation::Delete => lines.retain(|other| *other != line),
                    _ => {
                        lines[first] =
                            self.like(&line, if line.ends_with('\n') { ending } else { "" })
                    }
                }
            }
        } else if let Some((index, model)) = self.gap(&mut lines)? {
            let follows_open_line = index > 0 && !lines[index - 1].ends_with('\n');
            // At the end of the file, the content has a line break only if it is given one.
            let is_last = self.mode == Operation::Insert && self.location == Some(End::End);
            let has_ending = if is_last {
                self.content.as_ref().is_some_and(|content| content.ends_with('\n'))
            } else {
                !follows_open_line
            };
            let own_ending = if has_ending { ending } else { "" };
            let line = match model {
                Some(model) => self.like(&lines[model], own_ending),
                None => [self.content(), own_ending].concat(),
            };
            lines.insert(index, [if follows_open_line { ending } else { "" }, &line].concat());
        }
        Ok(lines.concat())
    }
}

impl State for EditLine {
    fn validate(&self, context: &Context) -> Result {
        // Salt takes these for no content, and we would take them for a pattern.
        if matches!(context.given("content"), Some(Value::Int(0) | Value::Bool(false))) {
            fail!("'content' must be in quotes");
        }
        if self.content.is_none() && self.mode != Operation::Delete {
            fail!("'content' is missing");
        }
        [&self.r#match, &self.before, &self.after]
            .into_iter()
            .flatten()
            .try_for_each(|pattern| matching(&[], pattern).map(drop))
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let old = context.files().read_text(&self.file.name)?.or(self.create.then(String::new));
        let new = self.edit(&old.ok_or_else(|| self.file.missing())?)?;
        let stamp = || {
            Backup::Suffix(jiff::ZonedDateTime::now().strftime(".%Y-%m-%d-%H-%M-%S").to_string())
        };
        let backup = matches!(self.backup, Backup::Suffix(_)).then(stamp).unwrap_or_default();
        Write { access: self.ownership.with(self.file_mode), backup, ..self.file.write(new) }
            .plan(context)
    }
}
