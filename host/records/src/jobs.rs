//! Jobs and their returns. A job has a row for each target from the start, so a return is taken
//! only from a target, and only once.

use std::sync::atomic::{AtomicI64, Ordering};

use hostctl_api::{Datum, NewJob};
use hostctl_api::{HistoryEntry, HistoryFilter, JobDetail, Outcome, Return, Run};
use hostctl_value::{Value, map};
use jiff::Timestamp;

use crate::{Backend, Records, Result, Row, columns, failed, from_word, now, packed, unpacked};

const MAX_REASON: usize = 4000;

/// The jid that stands for a time: its digits in UTC, down to microseconds.
pub fn jid_at(time: Timestamp) -> String {
    time.strftime("%Y%m%d%H%M%S%6f").to_string()
}

/// The present time in microseconds, made higher than any that this process has given before.
pub fn next_microsecond() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    LAST.fetch_max(Timestamp::now().as_microsecond(), Ordering::Relaxed);
    LAST.fetch_add(1, Ordering::Relaxed)
}

pub(crate) fn new_jid() -> String {
    jid_at(Timestamp::from_microsecond(next_microsecond()).unwrap_or_default())
}

/// A return, with what the history shows of it.
pub struct Report<'a> {
    pub answer: &'a Return,
    pub reason: &'a str,
    pub run: Option<&'a Run>,
}

/// Who may see an entry of the history.
#[derive(Clone, Copy)]
pub enum HistoryScope<'a> {
    All,
    SentBy(&'a str),
    /// Only the entries that ran states.
    Runs,
}

/// A reason as it is kept: short, and with nothing that PostgreSQL or a terminal would refuse.
pub(crate) fn plain(reason: &str) -> String {
    let start = &reason[..reason.floor_char_boundary(MAX_REASON)];
    start.replace(|each: char| each.is_control() && each != '\n', " ")
}

fn answer(row: Row) -> Result<Return> {
    let [minion, outcome, answer] = columns(row)?;
    let both = if answer.is_empty() { Value::Null } else { unpacked(&answer)? };
    let retcode = both.get("retcode").and_then(Value::as_int).unwrap_or(1);
    let value = Datum(both.get("return").cloned().unwrap_or_default());
    Ok(Return { minion, outcome: from_word(outcome)?, value, retcode })
}

fn entry(row: Row) -> Result<HistoryEntry> {
    let [jid, minion, function, sender, received, outcome, reason, run] = columns(row)?;
    let run = (!run.is_empty()).then(|| serde_json::from_str(&run)).transpose().map_err(failed)?;
    let (received, outcome) = ((!received.is_empty()).then_some(received), from_word(outcome)?);
    Ok(HistoryEntry { jid, minion, function, sender, received, outcome, reason, run })
}

impl Records {
    /// Keeps a job that is about to be sent, and gives its jid.
    pub async fn add_job(
        &self,
        tenant: &str,
        sender: &str,
        job: &NewJob,
        minions: &[String],
    ) -> Result<String> {
        let statement = "INSERT INTO hostctl_jobs VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING jid";
        let (text, mut jid) = (serde_json::to_string(job).map_err(failed)?, new_jid());
        // Another replica may have taken the same microsecond.
        while !self
            .changes(statement, &[tenant, &jid, &plain(&job.call.function), sender, &text])
            .await?
        {
            jid = new_jid();
        }
        let statement = match self.0 {
            Backend::Sqlite(_) => {
                "INSERT INTO hostctl_returns SELECT $1, $2, value, '', 'missing', '', '', '' FROM json_each($3)"
            }
            Backend::Postgres(_) => {
                "INSERT INTO hostctl_returns SELECT $1::text, $2::text, value, '', 'missing', '', '', '' \
                 FROM json_array_elements_text($3::text::json)"
            }
        };
        self.write(statement, &[tenant, &jid, &serde_json::to_string(minions).map_err(failed)?])
            .await?;
        Ok(jid)
    }

    /// Keeps a return, if the job awaits one from that minion. Says whether it did.
    pub async fn keep_return(&self, tenant: &str, jid: &str, report: Report<'_>) -> Result<bool> {
        let statement = "UPDATE hostctl_returns SET received = $1, outcome = $2, reason = $3, run = $4, answer = $5 \
                         WHERE tenant = $6 AND jid = $7 AND minion = $8 AND outcome = 'missing' RETURNING jid";
        let Return { minion, outcome, value, retcode } = report.answer;
        let run =
            report.run.map(serde_json::to_string).transpose().map_err(failed)?.unwrap_or_default();
        let answer = packed(&map! { "return" => value.0.clone(), "retcode" => *retcode }.into());
        let (outcome, reason) = (outcome.to_string(), plain(report.reason));
        self.changes(statement, &[&now(), &outcome, &reason, &run, &answer, tenant, jid, minion])
            .await
    }

    /// A job, without its returns.
    pub async fn job(&self, tenant: &str, jid: &str) -> Result<Option<JobDetail>> {
        let statement = "SELECT sender, job FROM hostctl_jobs WHERE tenant = $1 AND jid = $2";
        let Some(row) = self.read(statement, &[tenant, jid]).await?.pop() else { return Ok(None) };
        let [sender, job] = columns(row)?;
        let job = serde_json::from_str(&job).map_err(failed)?;
        Ok(Some(JobDetail { jid: jid.into(), sender, job, returns: vec![] }))
    }

    /// A job's returns in order of minion, the missing ones too.
    pub async fn returns(&self, tenant: &str, jid: &str) -> Result<Vec<Return>> {
        let statement = "SELECT minion, outcome, answer FROM hostctl_returns \
                         WHERE tenant = $1 AND jid = $2 ORDER BY minion";
        self.read(statement, &[tenant, jid]).await?.into_iter().map(answer).collect()
    }

    /// Up to a thousand entries, in order of jid and minion.
    pub async fn history(
        &self,
        tenant: &str,
        filter: &HistoryFilter,
        scope: HistoryScope<'_>,
    ) -> Result<Vec<HistoryEntry>> {
        let statement = "SELECT r.jid, r.minion, coalesce(j.fun, 'apply'), coalesce(j.sender, ''), \
                                r.received, r.outcome, r.reason, r.run \
                         FROM hostctl_returns r LEFT JOIN hostctl_jobs j ON (j.tenant, j.jid) = (r.tenant, r.jid) \
                         WHERE r.tenant = $1 AND (r.jid, r.minion) > ($2, $3) AND r.jid < $4 \
                           AND $5 IN (r.minion, '') AND $6 IN (r.outcome, '') AND $7 IN (j.sender, '') \
                           AND r.run <> $8 \
                         ORDER BY r.jid, r.minion LIMIT 1000";
        let HistoryFilter { minion, outcome, since, until, after } = filter.clone();
        let (sender, other_than) = match scope {
            HistoryScope::All => ("", "-"),
            HistoryScope::SentBy(sender) => (sender, "-"),
            HistoryScope::Runs => ("", ""),
        };
        let (until, outcome) = (until.or(Some("9".into())), outcome.map(|word| word.to_string()));
        let [since, after, until, minion, outcome] =
            [since, after, until, minion, outcome].map(|text| plain(&text.unwrap_or_default()));
        let parameters = [tenant, &since, &after, &until, &minion, &outcome, sender, other_than];
        self.read(statement, &parameters).await?.into_iter().map(entry).collect()
    }

    /// Forgets a tenant's jobs and runs from `first` to `last`, which are jids.
    pub async fn forget_jobs(&self, tenant: &str, first: &str, last: &str) -> Result<()> {
        for statement in [
            "DELETE FROM hostctl_returns WHERE tenant = $1 AND jid BETWEEN $2 AND $3",
            "DELETE FROM hostctl_jobs WHERE tenant = $1 AND jid BETWEEN $2 AND $3",
        ] {
            self.write(statement, &[tenant, first, last]).await?;
        }
        Ok(())
    }

    /// Puts a run that no job asked for in the history.
    pub(crate) async fn add_run(
        &self,
        tenant: &str,
        minion: &str,
        run: &Run,
        report: &str,
    ) -> Result<()> {
        let statement = "INSERT INTO hostctl_returns VALUES ($1, $2, $3, $4, $5, $6, $7, '')";
        let outcome = if run.succeeded { Outcome::Succeeded } else { Outcome::Failed }.to_string();
        let failures = run.failures.iter().map(|state| format!("{} ({})", state.id, state.sls));
        let reason =
            plain(&run.error.clone().into_iter().chain(failures).collect::<Vec<_>>().join("\n"));
        self.write(statement, &[tenant, &new_jid(), minion, &now(), &outcome, &reason, report])
            .await
            .map(drop)
    }
}
