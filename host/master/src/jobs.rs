//! Publishes jobs. Each is kept and audited first, and is sent once: nothing ever sends it again.

use std::sync::Arc;
use std::time::Instant;

use hostctl_api::{HistoryEntry, HistoryFilter, Invocation, JobDetail, NewJob, Permit, Published};
use hostctl_data::glob;
use hostctl_records::HistoryScope;
use hostctl_value::{Map, Value, map};
use serde_json::json;

use crate::error::invalid;
use crate::minion::Minion;
use crate::targets::{Selection, ids_of};
use crate::{Master, MasterError, Result};

/// Who asks for something, and how far that one may go.
#[derive(Clone)]
pub struct Sender {
    /// As in the audit log, such as `token:ID`, `uid:0` or `reactor:FILE`.
    pub name: String,
    pub permit: Permit,
}

impl Sender {
    /// A sender with no limits.
    pub fn named(name: String) -> Sender {
        Sender { name, permit: Permit::default() }
    }
}

/// A call's arguments as Salt has them, in one list.
pub fn listed(call: &Invocation) -> Value {
    let mut keywords = call.keywords.0.clone();
    keywords.insert("__kwarg__", true);
    let positional = call.arguments.iter().map(|argument| argument.0.clone());
    positional.chain((keywords.len() > 1).then(|| keywords.into())).collect()
}

pub fn is_function_name(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|each| each.is_alphanumeric() || "_-".contains(each))
    };
    name.len() <= 255 && name.contains('.') && name.split('.').all(is_word)
}

/// Whether a target itself names pillar. In a compound one, a delimiter may come before the `@`.
fn reads_pillar(kind: &str, target: &Value) -> bool {
    let is_of_pillar =
        |word: &str| word.starts_with(['I', 'J']) && word.chars().take(3).any(|each| each == '@');
    let mut parts = target.one_or_many().iter().map(Value::to_string);
    kind.starts_with("pillar") || parts.any(|part| part.split_whitespace().any(is_of_pillar))
}

impl Master {
    /// Refuses a job that goes beyond the sender's permit in any way.
    async fn check_permit(
        &self,
        permit: &Permit,
        function: &str,
        minions: &[Arc<Minion>],
    ) -> Result<()> {
        if !permit.functions.is_empty()
            && !permit.functions.iter().any(|pattern| glob::matches(pattern, function))
        {
            let allowed = permit.functions.join(", ");
            return Err(MasterError::Forbidden(format!(
                "the token may not call {function}, but only {allowed}"
            )));
        }
        let mut others = if permit.targets.is_empty() { vec![] } else { minions.to_vec() };
        for target in &permit.targets {
            let allowed = ids_of(
                &self.select_from(others.clone(), "compound", &target.into()).await?.matched,
            );
            others.retain(|minion| allowed.binary_search(&minion.id).is_err());
        }
        if !others.is_empty() {
            let allowed = permit.targets.join("' or '");
            return Err(MasterError::Forbidden(format!(
                "the target has minions outside the token's '{allowed}'"
            )));
        }
        Ok(())
    }

    pub async fn publish(&self, sender: &Sender, job: &NewJob) -> Result<Published> {
        let (function, kind) = (&job.call.function, job.target_type.as_deref().unwrap_or("glob"));
        if !is_function_name(function) {
            return Err(invalid("a job has one function, with a name such as test.ping"));
        }
        let target = job.target.0.to_string();
        // Which minions match would tell of their pillar, a letter at a time.
        if sender.permit.is_limited() && reads_pillar(kind, &job.target.0) {
            return Err(MasterError::Forbidden("a limited token may not target by pillar".into()));
        }
        let Selection { matched, mut undecided } = self.select(kind, &job.target.0).await?;
        self.check_permit(&sender.permit, function, &matched).await?;
        undecided.retain(|_| sender.permit.targets.is_empty());
        let minions = ids_of(&matched);
        if job.dry_run || minions.is_empty() {
            return Ok(Published { jid: None, minions, undecided });
        }
        let jid = self.records().add_job(&self.name, &sender.name, job, &minions).await?;
        // Its arguments may hold secrets.
        self.audit(json!({
            "action": "job", "sender": sender.name, "jid": jid, "function": function,
            "target": &target[..target.floor_char_boundary(512)], "target_type": kind, "minions": minions.len(),
        }))?;
        let mut data = self.send(&jid, sender, &job.call, &matched).await?;
        data.extend(map! { "tgt" => job.target.0.clone(), "tgt_type" => kind, "minions" => minions.clone() });
        self.fire(&format!("salt/job/{jid}/new"), data).await;
        Ok(Published { jid: Some(jid), minions, undecided })
    }

    /// Sends a job that has been kept, through whichever replica each minion is connected to.
    pub(crate) async fn send(
        &self,
        jid: &str,
        sender: &Sender,
        call: &Invocation,
        minions: &[Arc<Minion>],
    ) -> Result<Map> {
        let mut job = map! { "jid" => jid, "fun" => &call.function, "arg" => listed(call), "ret" => "", "user" => &sender.name };
        job.extend(sender.peer().map(|asker| ("id", asker)));
        self.try_to_announce(map! { "job" => job.clone(), "targets" => ids_of(minions) }).await?;
        self.deliver(&job, minions.iter().cloned());
        Ok(job)
    }

    pub(crate) fn deliver(&self, job: &Map, minions: impl Iterator<Item = Arc<Minion>>) {
        *self.last_job.lock() = Instant::now();
        minions.for_each(|minion| self.subscribers.deliver(&minion, job));
    }

    /// A job with its returns. A limited sender finds only its own.
    pub async fn job(&self, sender: &Sender, jid: &str) -> Result<JobDetail> {
        let is_jid = jid.len() == 20 && jid.bytes().all(|byte| byte.is_ascii_digit());
        let found = if is_jid { self.records().job(&self.name, jid).await? } else { None };
        let found = found.filter(|job| !sender.permit.is_limited() || job.sender == sender.name);
        let job =
            found.ok_or_else(|| MasterError::Missing("the history has no such job".into()))?;
        Ok(JobDetail { returns: self.records().returns(&self.name, jid).await?, ..job })
    }

    /// One page of the history. A limited sender finds only its own jobs.
    pub async fn history(
        &self,
        sender: &Sender,
        filter: &HistoryFilter,
    ) -> Result<Vec<HistoryEntry>> {
        let scope = if sender.permit.is_limited() {
            HistoryScope::SentBy(&sender.name)
        } else {
            HistoryScope::All
        };
        Ok(self.records().history(&self.name, filter, scope).await?)
    }
}
