//! `hostctl jobs`, and the flags that filter the history.

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use hostctl_api::{HistoryEntry, HistoryFilter, Outcome};
use hostctl_records::jid_at;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};

use super::Reach;
use super::printer::Printer;
use crate::output::{self, Format, Reply};
use crate::records::show;
use crate::view::ViewOptions;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    reach: Reach,
}

#[derive(Subcommand)]
enum Command {
    /// List what each job and each run did on each minion
    List {
        #[command(flatten)]
        filter: FilterOptions,
        /// Output format [default: a table]
        #[arg(long, value_enum)]
        out: Option<Format>,
    },
    /// Show a job's returns so far, as `exec` does
    Show {
        jid: String,
        #[command(flatten)]
        view: ViewOptions,
    },
}

#[derive(Args)]
pub struct FilterOptions {
    /// Only this minion's
    #[arg(long, value_name = "ID")]
    minion: Option<String>,
    /// Only those that ended so; `missing` is a minion that never reported
    #[arg(long, value_name = "succeeded|failed|missing", value_parser = outcome_named)]
    outcome: Option<Outcome>,
    /// From this time on: a span before now, such as 12h, or a date or a time, in UTC unless it says
    #[arg(long, value_name = "TIME", value_parser = jid_of)]
    since: Option<String>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = jid_of)]
    until: Option<String>,
}

fn outcome_named(name: &str) -> Result<Outcome> {
    serde_json::from_value(name.into()).ok().context("it must be succeeded, failed or missing")
}

fn jid_of(time: &str) -> Result<String> {
    let ago =
        |span: Span| Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(span.abs()).ok();
    let in_utc = || TimeZone::UTC.to_timestamp(time.parse::<civil::DateTime>().ok()?).ok();
    let found = time
        .parse()
        .ok()
        .and_then(ago)
        .map(|zoned| zoned.timestamp())
        .or(time.parse().ok())
        .or_else(in_utc);
    found.map(jid_at).context("it must be such as 12h, 2027-01-31 or 2027-01-31T22:00")
}

impl FilterOptions {
    /// The filter, or `None` if no flag is given.
    pub fn given(self) -> Option<HistoryFilter> {
        let FilterOptions { minion, outcome, since, until } = self;
        let is_any = minion.is_some() || outcome.is_some() || since.is_some() || until.is_some();
        is_any.then_some(HistoryFilter { minion, outcome, since, until, after: None })
    }
}

/// An entry's outcome, and the start of its reason on one line.
pub fn verdict(entry: &HistoryEntry) -> [String; 2] {
    let is_preview = entry.run.as_ref().is_some_and(|run| run.test);
    let reason = entry.reason.replace('\n', "; ");
    [
        format!("{}{}", entry.outcome, if is_preview { " (test)" } else { "" }),
        reason.chars().take(200).collect(),
    ]
}

fn row(entry: &HistoryEntry) -> [String; 6] {
    let [outcome, reason] = verdict(entry);
    [
        entry.jid.clone(),
        entry.minion.clone(),
        entry.function.clone(),
        entry.sender.clone(),
        outcome,
        reason,
    ]
}

pub fn run(Options { command, reach }: Options) -> Result<Reply> {
    let (operator, opts) = reach.connect()?;
    match command {
        Command::List { filter, out } => {
            let entries = operator.history(filter.given().unwrap_or_default())?;
            Ok(show(
                out,
                &entries,
                ["JID", "MINION", "FUNCTION", "SENDER", "OUTCOME", "REASON"],
                row,
            )?
            .into())
        }
        Command::Show { jid, view } => {
            let (detail, mut printer) = (operator.job(&jid)?, Printer::new(&view, &opts, true));
            let about = format!(
                "{} on '{}', sent by {}",
                detail.job.call.function, detail.job.target.0, detail.sender
            );
            output::say("info", output::harmless(&about));
            detail.returns.into_iter().for_each(|answer| printer.add(answer));
            Ok(printer.rest()?.into())
        }
    }
}
