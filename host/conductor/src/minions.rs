//! The minions that are connected to a master, as hosts of an orchestration.

use std::time::{Duration, Instant};

use hostctl_api::{Data, Datum, Event, Invocation, NewJob, Operator, RUNNERS, Return};
use hostctl_lowstate::{Call, Outcome};
use hostctl_modules::remote_step::WaitForEvent;
use hostctl_targets::TargetError;
use hostctl_value::{Map, Value, map};

use crate::Conductor;
use crate::hosts::Report;
use crate::reply::{Finished, JobError, Reply, Result, Verdict};

fn invocation(Call { function, positional, keywords }: Call) -> Invocation {
    Invocation {
        function,
        arguments: positional.into_iter().map(Datum).collect(),
        keywords: Data(keywords),
    }
}

/// What a minion's return stands for. A map of states' results is a run.
pub fn reply_of(answer: Return) -> Result<Reply> {
    let is_state = |(tag, state): (&Value, &Value)| {
        tag.to_string().contains("_|-") && state.get("result").is_some()
    };
    match (answer.outcome, answer.value.0) {
        (hostctl_api::Outcome::Missing, _) => {
            Err(TargetError::Unreachable("it did not return".into()).into())
        }
        (_, Value::Map(states)) if !states.is_empty() && states.iter().all(is_state) => {
            let mut states: Vec<_> = states.into_iter().collect();
            states.sort_by_key(|(_, state)| state.get("__run_num__").and_then(Value::as_int));
            Ok(Reply::Run(Finished {
                states: Map::from_iter(states),
                was_interrupted: false,
                public_names: vec![],
            }))
        }
        (hostctl_api::Outcome::Failed, value) => {
            Ok(Reply::Data { value, status: answer.retcode.max(1) })
        }
        (_, value) => Ok(value.into()),
    }
}

impl Conductor {
    /// Lets orchestrations reach a master's minions too.
    pub fn reaching(self, operator: Operator) -> Conductor {
        Conductor { operator: Some(operator), ..self }
    }

    /// The ids of the master's minions that match, without those that the roster has.
    pub(crate) fn select_minions(&self, kind: &str, target: &Value) -> Result<Vec<String>> {
        let Some(operator) = &self.operator else { return Ok(vec![]) };
        let is_of_roster = self
            .site
            .config()
            .opts
            .get("ssh_list_nodegroups")
            .and_then(|all| all.get(&target.to_string()));
        if kind == "nodegroup" && is_of_roster.is_some() {
            return Ok(vec![]);
        }
        let call = invocation(Call::of("test.ping"));
        let job = NewJob {
            target: Datum(target.clone()),
            target_type: Some(kind.into()),
            call,
            dry_run: true,
        };
        let found = operator.publish(&job).map_err(JobError::other)?;
        for id in &found.undecided {
            self.observer.warn(
                Some(id),
                "it is left out, since the master lacks the grains or pillar that the target needs",
            );
        }
        let roster: std::collections::HashSet<_> = self.roster()?.ids().collect();
        Ok(found.minions.into_iter().filter(|id| !roster.contains(&**id)).collect())
    }

    /// Calls a function on some of the master's minions at once.
    pub(crate) fn run_on_minions(
        &self,
        ids: &[String],
        call: &Call,
        timeout: Option<Duration>,
    ) -> Result<Vec<Report>> {
        let Some(operator) = self.operator.as_ref().filter(|_| !ids.is_empty()) else {
            return Ok(vec![]);
        };
        if self.observer.is_interrupted() {
            return Ok(ids.iter().map(|id| (id.clone(), Err(JobError::NotStarted))).collect());
        }
        let (target, call) = (Datum(ids.to_vec().into()), invocation(call.clone()));
        let sent = operator.publish(&NewJob {
            target,
            target_type: Some("list".into()),
            call,
            dry_run: false,
        });
        let (sent, mut reports) = (sent.map_err(JobError::other)?, Vec::new());
        let seconds = timeout.map(|time| time.as_secs().try_into().unwrap_or(u32::MAX));
        let note = |answer: Return| {
            let (id, result) = (answer.minion.clone(), reply_of(answer));
            self.observer.ended(&id, Verdict::of(&result));
            reports.push((id, result));
        };
        if let Some(jid) = &sent.jid {
            operator.wait(jid, &sent.minions, seconds, note).map_err(JobError::other)?;
        }
        let gone = ids.iter().filter(|id| sent.minions.binary_search(id).is_err());
        reports.extend(
            gone.map(|id| (id.clone(), Err(JobError::other("its key is not accepted any more")))),
        );
        reports.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(reports)
    }

    /// Whether there is a master, and it has this runner.
    pub(crate) fn master_has_runner(&self, name: &str) -> bool {
        self.operator.is_some() && RUNNERS.iter().any(|(known, _)| *known == name)
    }

    /// Calls one of the master's runners. `here` gives the same runner's answer for the roster.
    pub(crate) fn master_runner(
        &self,
        call: Call,
        here: impl FnOnce(Call) -> Result<Value>,
    ) -> Result<Value> {
        let operator =
            self.operator.as_ref().ok_or_else(|| JobError::other("there is no master"))?;
        let roster: Vec<_> = self.roster()?.ids().collect();
        let minion = call.positional.first().or(call.keywords.get("minion")).map(Value::to_string);
        let is_for_both = match &*call.function {
            "pillar.show_pillar" if minion.is_some_and(|id| roster.contains(&&*id)) => {
                return here(call);
            }
            "fileserver.update" => !self.is_confined,
            "manage.alived" | "manage.up" | "mine.get" => !roster.is_empty(),
            _ => false,
        };
        let value = operator.runner(&invocation(call.clone())).map_err(JobError::other)?;
        Ok(match (value, is_for_both.then(|| here(call)).transpose()?) {
            (Value::List(ids), Some(Value::List(others))) => ids
                .iter()
                .chain(&others)
                .map(Value::to_string)
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .collect(),
            (Value::Map(mut values), Some(Value::Map(others))) => {
                hostctl_data::merge::merge(
                    &mut values,
                    others,
                    hostctl_data::merge::Strategy::Recurse,
                );
                values.into()
            }
            (value, _) => value,
        })
    }

    /// The step `salt.wait_for_event`.
    pub(crate) fn wait_for_event(&self, step: WaitForEvent, is_preview: bool) -> Result<Outcome> {
        let WaitForEvent { name, id_list: mut awaited, event_id, timeout } = step;
        let no_master = || {
            JobError::other(
                "it needs a running `hostctl serve --salt-minions` with the same config",
            )
        };
        let operator = self.operator.as_ref().ok_or_else(no_master)?;
        if is_preview {
            return Ok(Outcome {
                comment: format!("It would wait for '{name}'"),
                ..Outcome::default()
            });
        }
        let (mut seen, deadline) = (Vec::new(), Instant::now().checked_add(timeout));
        let note = |event: Option<Event>| {
            let data = event.map(|event| event.data.0).unwrap_or_default();
            let id = data.get(&event_id).or_else(|| data.get("data")?.get(&event_id));
            seen.extend(awaited.extract_if(.., |each| Some(&*each) == id));
            !awaited.is_empty() && !self.observer.is_interrupted()
        };
        operator.watch(&name, deadline, note).map_err(JobError::other)?;
        let comment = match &awaited[..] {
            [] => "All the events have come".into(),
            _ => format!(
                "No '{name}' came from {}",
                awaited.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
            ),
        };
        let changes = if seen.is_empty() {
            Map::new()
        } else {
            map! { "minions_seen" => seen }
        };
        Ok(Outcome { changes, ..Outcome::new(awaited.is_empty(), comment) })
    }
}
