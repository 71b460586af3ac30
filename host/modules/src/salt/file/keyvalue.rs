//! `file.keyvalue`.

use hostctl_lowstate::{Result, fail};
use hostctl_value::{Map, Value};

use super::edit::{Edited, IfNotFound, line_break, terminated};
use crate::arguments::{Line, Phrase, arguments};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

arguments! {
    /// The state `file.keyvalue`.
    pub struct KeyValue {
        key: Option<Line>,
        value: Option<Value>,
        key_values: Map,
        separator: Phrase = Phrase("=".into()),
        /// How many lines a key may have. Those beyond are removed, unless it is -1.
        count: i64 = 1,
        uncomment: Option<String>,
        key_ignore_case: bool,
        value_ignore_case: bool,
        ignore_if_missing: bool,
        create_if_missing: bool,
        prune: bool,
    }
    with { file: Edited, if_not_found: IfNotFound }
}

struct Setting {
    key: String,
    value: String,
    /// How many more lines the key may have.
    lines_left: i64,
}

fn same(left: &str, right: &str, ignore_case: bool) -> bool {
    left == right || (ignore_case && left.to_lowercase() == right.to_lowercase())
}

impl KeyValue {
    fn settings(&self) -> Vec<Setting> {
        let single = self.key.iter().map(Line::to_string).zip(&self.value);
        let all = single.chain(self.key_values.iter().map(|(key, value)| (key.to_string(), value)));
        all.map(|(key, value)| Setting { key, value: value.to_string(), lines_left: self.count })
            .collect()
    }

    /// The text that replaces one line, which is empty if the line is removed.
    fn rewrite(&self, line: &str, settings: &mut [Setting], ending: &str) -> String {
        let is_mark = |next: char| {
            self.uncomment.as_ref().map_or(next.is_whitespace(), |marks| marks.contains(next))
        };
        let bare = line.trim_start_matches(is_mark);
        let found = bare.split_once(&*self.separator).and_then(|(key, value)| {
            Some((
                key,
                value,
                settings
                    .iter_mut()
                    .find(|setting| same(key, &setting.key, self.key_ignore_case))?,
            ))
        });
        let Some((key, value, setting)) = found else {
            // As in Salt, `prune` spares any line that starts with a key.
            let starts = |setting: &Setting| {
                bare.get(..setting.key.len())
                    .is_some_and(|start| same(start, &setting.key, self.key_ignore_case))
            };
            return if self.prune && !settings.iter().any(starts) { "" } else { line }.into();
        };
        let (lines_left, is_commented) = (setting.lines_left, bare.len() < line.len());
        setting.lines_left -= i64::from(lines_left > 0);
        let is_right =
            !is_commented && same(value.trim(), setting.value.trim(), self.value_ignore_case);
        match lines_left {
            ..=0 if is_commented => line.into(),
            0 => String::new(),
            _ if is_right => line.into(),
            _ => [key, &self.separator, &setting.value, ending].concat(),
        }
    }
}

impl State for KeyValue {
    fn validate(&self, _: &Context) -> Result {
        if (self.key.is_some() && self.value.is_some()) != self.key_values.is_empty() {
            fail!("it needs either 'key' and 'value', or 'key_values'");
        }
        if self.value.iter().chain(self.key_values.values()).any(|value| value.as_map().is_some()) {
            fail!("a value cannot be a map");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let old = context.files().read_text(&self.file.name)?;
        if old.is_none() && !self.create_if_missing {
            return if self.ignore_if_missing {
                Plan::unchanged(self.file.missing())
            } else {
                Err(self.file.missing())
            };
        }
        let is_missing = old.is_none();
        let (appends, old) =
            (is_missing || self.if_not_found.append_if_not_found, old.unwrap_or_default());
        let (mut settings, ending) = (self.settings(), line_break(&old));
        let mut new: String = old
            .split_inclusive('\n')
            .map(|line| self.rewrite(line, &mut settings, ending))
            .collect();
        for Setting { key, value, .. } in settings.iter().filter(|setting| setting.lines_left > 0) {
            let line = [key, &*self.separator, value, ending].concat();
            new = if appends {
                terminated(&new) + &line
            } else {
                self.if_not_found.add(&new, &line).unwrap_or(new)
            };
        }
        if is_missing && new.is_empty() {
            return Plan::unchanged(self.file.missing());
        }
        self.file.write(new).in_place().plan(context)
    }
}
