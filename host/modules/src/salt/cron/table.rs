//! A user's crontab. The part after a marker is shared with Salt, so that either program finds the
//! other's jobs.

use hostctl_lowstate::{Result, fail};
use hostctl_system::files::text::{to_bytes, to_text};
use hostctl_system::processes::Program;

use crate::context::Context;

const MARKER: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const DISABLED: &str = "#DISABLED#";

/// One job of a crontab.
#[derive(Clone, PartialEq)]
pub struct Job {
    /// The job's schedule: five fields, or one such as `@daily`.
    pub schedule: Vec<String>,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: String,
    pub is_disabled: bool,
}

/// A parsed crontab.
#[derive(Clone, Default, PartialEq)]
pub struct Table {
    /// The lines before the marker, which are kept as they are.
    own_lines: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub jobs: Vec<Job>,
    /// The comments after the last job.
    closing_comments: Vec<String>,
}

impl Job {
    fn parse(line: &str, comments: &[String]) -> Job {
        let mut rest = line.trim_start_matches(DISABLED).trim_start();
        let mut schedule = Vec::new();
        for _ in 0..if rest.starts_with('@') { 1 } else { 5 } {
            let (field, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            schedule.push(field.into());
            rest = after.trim_start();
        }
        let comment = comments
            .iter()
            .map(|line| line.trim_start_matches(['#', ' ']))
            .collect::<Vec<_>>()
            .join("\n");
        let (comment, identifier) = comment
            .split_once(IDENTIFIER)
            .map_or((&*comment, None), |(comment, id)| (comment, Some(id.into())));
        Job {
            schedule,
            command: rest.into(),
            identifier,
            comment: comment.trim_end().into(),
            is_disabled: line.starts_with(DISABLED),
        }
    }

    fn text(&self) -> String {
        let mut note: Vec<_> = (!self.comment.is_empty())
            .then(|| self.comment.replace('\n', "\n# "))
            .into_iter()
            .collect();
        note.extend(self.identifier.as_ref().map(|id| format!("{IDENTIFIER}{id}")));
        let heading =
            if note.is_empty() { String::new() } else { format!("# {}\n", note.join(" ")) };
        format!(
            "{heading}{}{} {}\n",
            if self.is_disabled { DISABLED } else { "" },
            self.schedule.join(" "),
            self.command
        )
    }
}

pub fn crontab<'a>(context: &'a Context, user: &str) -> Result<Program<'a>> {
    let is_other =
        context.accounts().existing_user(user)?.uid != hostctl_system::accounts::own_uid();
    Ok(context.program("crontab").option("-u", is_other.then_some(user)))
}

impl Table {
    /// Reads a user's crontab, which is empty while the user, or cron itself, is not there.
    pub fn read(context: &Context, user: &str) -> Result<Table> {
        if !context.processes().has_program("crontab") || context.accounts().user(user)?.is_none() {
            return Ok(Table::default());
        }
        let listed = crontab(context, user)?.arg("-l").run_for_bytes()?;
        let (text, complaint) = (to_text(&listed.stdout), String::from_utf8_lossy(&listed.stderr));
        // Taking any other failure for an empty table would lose the user's jobs.
        if listed.status != 0
            && !["no crontab", "No such file"].iter().any(|sign| complaint.contains(sign))
        {
            fail!("cannot read the crontab of {user}: {}", complaint.trim());
        }
        let mut lines = text.lines();
        let mut table = Table {
            own_lines: lines
                .by_ref()
                .take_while(|line| *line != MARKER)
                .map(String::from)
                .collect(),
            ..Table::default()
        };
        for line in lines.filter(|line| !line.trim().is_empty()) {
            match line.split_once('=').filter(|(name, _)| !name.trim().contains([' ', '\t', '#'])) {
                Some((name, value)) => table.variables.push((name.trim().into(), value.into())),
                None if line.starts_with('#') && !line.starts_with(DISABLED) => {
                    table.closing_comments.push(line.into())
                }
                None => {
                    table.jobs.push(Job::parse(line, &std::mem::take(&mut table.closing_comments)))
                }
            }
        }
        Ok(table)
    }

    pub fn write(mut self, context: &Context, user: &str) -> Result {
        self.jobs.sort_by_key(|job| job.schedule.len() == 1);
        let mut text: String = self
            .own_lines
            .iter()
            .map(String::as_str)
            .chain([MARKER])
            .flat_map(|line| [line, "\n"])
            .collect();
        text.extend(self.variables.iter().map(|(name, value)| format!("{name}={value}\n")));
        text.extend(self.jobs.iter().map(Job::text));
        text.extend(self.closing_comments.iter().flat_map(|line| [line, "\n"]));
        crontab(context, user)?.arg("-").input(to_bytes(&text)).finish()
    }
}
