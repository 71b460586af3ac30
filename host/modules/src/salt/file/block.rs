//! `file.blockreplace`.

use hostctl_lowstate::{Result, fail, failure};
use hostctl_value::Value;

use super::edit::{
    Edited, IfNotFound, Snippets, by_line, finds, line_break, terminated, usual_backup,
};
use super::write::Backup;
use crate::arguments::{Filled, Phrase, arguments, at_most_one};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

arguments! {
    /// The state `file.blockreplace`.
    pub struct BlockReplace {
        marker_start: Phrase = Phrase("#-- start managed zone --".into()),
        marker_end: Phrase = Phrase("#-- end managed zone --".into()),
        content: String = String::new(),
        append_newline: Option<bool>,
        insert_before_match: Option<Filled>,
        insert_after_match: Option<Filled>,
        backup: Backup = usual_backup(),
    }
    with { file: Edited, if_not_found: IfNotFound, snippets: Snippets }
}

impl BlockReplace {
    /// What goes between the markers: `content`, what has accumulated, and the sources.
    fn body(&self, context: &Context, line_break: &str) -> Result<String> {
        let blocks = context.run.accumulators.of(&self.file.name);
        let is_ours =
            |readers: &[Value]| context.given("__id__").is_some_and(|id| readers.contains(id));
        let has_own = blocks.iter().any(|block| is_ours(&block.readers));
        let texts = blocks
            .iter()
            .filter(|block| !has_own || is_ours(&block.readers))
            .flat_map(|block| &block.texts);
        let mut pieces: Vec<_> = texts.map(Value::to_string).collect();
        pieces.splice(..0, (!self.content.is_empty()).then(|| self.content.clone()));
        let mut body = pieces.join("\n") + &self.snippets.texts(context, &self.file.name)?.concat();
        if self.append_newline.unwrap_or(!body.ends_with('\n')) {
            body.push('\n');
        }
        Ok(body.replace("\r\n", "\n").replace('\n', line_break))
    }

    /// The text with `body` between its markers, or `None` if it has no block.
    fn refill(&self, old: &str, body: &str) -> Result<Option<String>> {
        let (mut new, mut is_inside, mut found) = (String::new(), false, false);
        for line in old.split_inclusive('\n') {
            let starts = line.contains(&*self.marker_start);
            if starts || !is_inside {
                new += line;
                is_inside = starts;
            } else if let Some(end) = line.find(&*self.marker_end) {
                new.extend([body, line[end..].trim_end_matches(['\r', '\n']), line_break(old)]);
                (is_inside, found) = (false, true);
            }
        }
        if is_inside {
            fail!("the block in {} has no end marker", self.file.name.display());
        }
        Ok(found.then_some(new))
    }

    fn insert(&self, old: &str, block: &str) -> Result<Option<String>> {
        let Some(pattern) = self.insert_before_match.as_ref().or(self.insert_after_match.as_ref())
        else {
            return Ok(self.if_not_found.add(old, block));
        };
        let (regex, mut start) = (by_line(pattern)?, 0);
        for line in old.split_inclusive('\n') {
            if finds(&regex, line.trim_end_matches('\n'))? {
                let (head, tail) = old.split_at(
                    start + if self.insert_after_match.is_some() { line.len() } else { 0 },
                );
                return Ok(Some([&terminated(head), block, tail].concat()));
            }
            start += line.len();
        }
        Ok(None)
    }
}

impl State for BlockReplace {
    fn validate(&self, _: &Context) -> Result {
        at_most_one(&[
            ("append_if_not_found", self.if_not_found.append_if_not_found),
            ("prepend_if_not_found", self.if_not_found.prepend_if_not_found),
            ("insert_before_match", self.insert_before_match.is_some()),
            ("insert_after_match", self.insert_after_match.is_some()),
        ])
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let old = self.file.text(context)?;
        let ending = line_break(&old);
        let body = self.body(context, ending)?;
        let new = match self.refill(&old, &body)? {
            None => self.insert(
                &old,
                &[&*self.marker_start, ending, &body, &*self.marker_end, ending].concat(),
            )?,
            refilled => refilled,
        };
        let nowhere = || {
            failure!("{} has neither the markers nor a place for them", self.file.name.display())
        };
        self.file.plan(context, new.ok_or_else(nowhere)?, &self.backup)
    }
}
