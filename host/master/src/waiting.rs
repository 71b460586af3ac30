//! Follows a job until each minion has returned, or is known not to be running it.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use hostctl_api::{Datum, Event, Invocation, NewJob, Outcome, Return};
use tokio::sync::broadcast;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, timeout_at};

use crate::returns::judge;
use crate::targets::ids_of;
use crate::{Master, Result, Sender};

/// Gives one [`Return`] for each of a job's minions.
pub struct Waiter {
    master: Arc<Master>,
    sender: Sender,
    jid: String,
    events: broadcast::Receiver<Arc<Event>>,
    awaited: BTreeSet<String>,
    ready: VecDeque<Return>,
    timeout: Duration,
    deadline: Instant,
    probe: Option<Probe>,
}

/// A `saltutil.find_job` that is under way.
struct Probe {
    jid: String,
    answered: HashSet<String>,
}

impl Master {
    /// Starts to follow a job. After each `timeout` seconds, its minions are asked whether they are
    /// still running it.
    pub async fn wait(
        self: &Arc<Self>,
        sender: &Sender,
        jid: &str,
        timeout: Option<u32>,
    ) -> Result<Waiter> {
        let events = self.subscribe();
        let returns = self.job(sender, jid).await?.returns;
        let (missing, ready): (Vec<_>, Vec<_>) =
            returns.into_iter().partition(|each| each.outcome == Outcome::Missing);
        let timeout = Duration::from_secs(timeout.unwrap_or(self.settings().timeout).max(1).into());
        Ok(Waiter {
            master: self.clone(),
            sender: sender.clone(),
            jid: jid.into(),
            awaited: missing.into_iter().map(|each| each.minion).collect(),
            ready: ready.into(),
            deadline: Instant::now() + timeout,
            probe: None,
            events,
            timeout,
        })
    }

    /// Publishes a job, and gives all its returns.
    pub(crate) async fn run(
        self: &Arc<Self>,
        sender: &Sender,
        job: &NewJob,
        timeout: Option<u32>,
    ) -> Result<Vec<Return>> {
        let Some(jid) = self.publish(sender, job).await?.jid else { return Ok(vec![]) };
        let (mut waiter, mut all) = (self.wait(sender, &jid, timeout).await?, Vec::new());
        while let Some(answer) = waiter.next().await? {
            all.push(answer);
        }
        all.sort_by(|one, other| one.minion.cmp(&other.minion));
        Ok(all)
    }
}

impl Waiter {
    pub async fn next(&mut self) -> Result<Option<Return>> {
        while self.ready.is_empty() && !self.awaited.is_empty() {
            match timeout_at(self.deadline, self.events.recv()).await {
                Ok(Ok(event)) => self.note(&event),
                Ok(Err(RecvError::Lagged(_) | RecvError::Closed)) => self.catch_up().await?,
                Err(_) => self.at_deadline().await?,
            }
        }
        if let Some(Probe { jid, .. }) = self.probe.take_if(|_| self.awaited.is_empty()) {
            self.master.records().forget_jobs(&self.master.name, &jid, &jid).await?;
        }
        Ok(self.ready.pop_front())
    }

    fn note(&mut self, Event { tag, data }: &Event) {
        let Some((jid, id)) =
            tag.strip_prefix("salt/job/").and_then(|rest| rest.split_once("/ret/"))
        else {
            return;
        };
        if jid == self.jid && self.awaited.remove(id) {
            self.ready.push_back(judge(id, &data.0));
        } else if let Some(probe) = self.probe.as_mut().filter(|probe| probe.jid == jid) {
            probe.answered.insert(id.into());
            // With a word from each, the next question need only wait for the timeout.
            if self.awaited.iter().all(|id| probe.answered.contains(id)) {
                self.deadline = self.deadline.min(Instant::now() + self.timeout);
            }
        }
    }

    /// Takes from the database the returns whose events were missed.
    async fn catch_up(&mut self) -> Result<()> {
        let returns =
            self.master.records().returns(&self.master.name, &self.jid).await?.into_iter();
        self.ready.extend(
            returns.filter(|each| {
                each.outcome != Outcome::Missing && self.awaited.remove(&each.minion)
            }),
        );
        Ok(())
    }

    async fn at_deadline(&mut self) -> Result<()> {
        let (master, probe) = (self.master.clone(), self.probe.take());
        self.catch_up().await?;
        if let Some(Probe { jid, .. }) = probe {
            let answers = master.records().returns(&master.name, &jid).await?;
            master.records().forget_jobs(&master.name, &jid, &jid).await?;
            let is_running =
                |each: &Return| each.value.0.as_map().is_some_and(|job| !job.is_empty());
            let running: HashSet<_> =
                answers.into_iter().filter(is_running).map(|each| each.minion).collect();
            let gone = self.awaited.extract_if(.., |id| !running.contains(id));
            let missing = |minion| Return {
                minion,
                outcome: Outcome::Missing,
                value: Datum::default(),
                retcode: 1,
            };
            self.ready.extend(gone.map(missing));
        }
        if !self.awaited.is_empty() {
            let minions: Vec<_> = self.awaited.iter().filter_map(|id| master.known(id)).collect();
            let arguments = vec![Datum((&self.jid).into())];
            let call = Invocation {
                function: "saltutil.find_job".into(),
                arguments,
                ..Invocation::default()
            };
            let job = NewJob { call, ..NewJob::default() };
            let jid = master
                .records()
                .add_job(&master.name, &self.sender.name, &job, &ids_of(&minions))
                .await?;
            master.send(&jid, &self.sender, &job.call, &minions).await?;
            self.probe = Some(Probe { jid, answered: HashSet::new() });
            self.deadline = Instant::now()
                + Duration::from_secs(master.settings().gather_job_timeout.max(1).into());
        }
        Ok(())
    }
}
