//! `file.replace`.

use hostctl_data::regex::{Flags, Regex, escape};
use hostctl_lowstate::{Result, fail};
use hostctl_system::files::{Links, Place, Staging};
use hostctl_value::Value;

use super::edit::{Edited, IfNotFound, finds, line_break, usual_backup};
use super::encoding::{self, Encoding};
use super::write::{Backup, Write};
use crate::arguments::{Argument, Phrase, arguments};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

/// Python's name, letter and bit for each flag.
const FLAGS: [(&str, &str, i64); 6] = [
    ("ignorecase", "i", 2),
    ("multiline", "m", 8),
    ("dotall", "s", 16),
    ("unicode", "u", 32),
    ("verbose", "x", 64),
    ("ascii", "a", 256),
];

/// The letters of regular expression flags, such as `im`.
pub struct RegexFlags(String);

impl Argument for RegexFlags {
    const WANTED: &str = "a number, or names such as IGNORECASE and MULTILINE";

    fn read(value: &Value) -> Option<RegexFlags> {
        let name = value.to_string().to_lowercase();
        let is_set = |(long, letter, bit): &&(&str, &str, i64)| {
            value.as_int().map_or(name == *long || name == *letter, |bits| bits & bit != 0)
        };
        let letters: String = FLAGS.iter().filter(is_set).map(|(_, letter, _)| *letter).collect();
        (value.as_int().is_some() || !letters.is_empty()).then_some(RegexFlags(letters))
    }
}

/// Without an encoding Salt matches bytes, for which `\w` and its kin are ASCII.
pub fn compile(pattern: &str, flags: &[RegexFlags], has_encoding: bool) -> Result<Regex> {
    let letters: String = flags.iter().map(|letters| letters.0.as_str()).collect();
    let classes = if has_encoding { "u" } else { "a" };
    Ok(Regex::new(&format!("(?{classes}{letters}){pattern}"), Flags::default())?)
}

arguments! {
    /// The state `file.replace`.
    pub struct Replace {
        pattern: Phrase,
        repl: String,
        count: usize = 0,
        flags: Vec<RegexFlags> = vec![RegexFlags("m".into())],
        not_found_content: Option<String>,
        backup: Backup = usual_backup(),
        ignore_if_missing: bool,
        backslash_literal: bool,
        encoding: Option<Encoding>,
    }
    with { file: Edited, if_not_found: IfNotFound }
    ignoring "bufsize"
}

impl Replace {
    /// The backup is beside the real file. A link to that file gets a link to the backup beside it.
    fn link_backup(&self, context: &Context) -> Result {
        let link = context.files().existing(&self.file.name, Links::Keep)?.filter(Place::is_link);
        let (Some(link), Backup::Suffix(suffix)) = (link, &self.backup) else {
            return Ok(());
        };
        let (mut name, mut target) =
            (link.name.clone(), link.link_target()?.unwrap_or_default().into_os_string());
        name.push(suffix);
        target.push(suffix);
        let staging = Staging::beside(context.files(), &link)?;
        let new = staging.place("link")?.make_link(target.as_ref())?;
        let backup = link.sibling(name)?;
        if backup.is_folder() {
            fail!("{} is a directory", backup.path.display());
        }
        staging.commit(&new, &backup)
    }

    fn compile(&self, pattern: &str) -> Result<Regex> {
        compile(pattern, &self.flags, self.encoding.is_some())
    }
}

impl State for Replace {
    fn validate(&self, _: &Context) -> Result {
        self.compile(&self.pattern).and(self.if_not_found.validate())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let Some(old) = encoding::read(context, &self.file.name, self.encoding)? else {
            return if self.ignore_if_missing {
                Plan::unchanged(self.file.missing())
            } else {
                Err(self.file.missing())
            };
        };
        let regex = self.compile(&self.pattern)?;
        let fallback = self.not_found_content.as_ref().unwrap_or(&self.repl);
        let with =
            if self.backslash_literal { self.repl.replace('\\', r"\\") } else { self.repl.clone() };
        // A replacement that is wrong fails the state even where nothing matches.
        regex.replace("", &with, 1)?;
        let sought = if context.given("not_found_content").is_some_and(Value::is_truthy) {
            fallback
        } else {
            &self.repl
        };
        // Under `VERBOSE`, Salt takes any line that starts with the fallback for it.
        let end = if self.flags.iter().any(|flags| flags.0.contains('x')) { "" } else { r"\r?$" };
        let new = if finds(&regex, &old)? {
            regex.replace(&old, &with, if self.count == 0 { usize::MAX } else { self.count })?
        } else if finds(&self.compile(&format!("^{}{end}", escape(sought)))?, &old)? {
            old.clone()
        } else {
            self.if_not_found
                .add(&old, &[fallback, line_break(&old)].concat())
                .unwrap_or(old.clone())
        };
        let content = (new != old).then(|| encoding::written(&new, self.encoding)).transpose()?;
        let write = Write { backup: self.backup.clone(), ..Write::new(&self.file.name, content) };
        let plan = write.showing(self.file.show_changes).in_place().plan(context)?;
        Ok(plan.then(move |_| self.link_backup(context)))
    }
}
