//! The jobs and the runners that a minion asks for, as far as `peer` and `peer_run` allow.

use std::sync::Arc;

use hostctl_api::{Data, Datum, Invocation, NewJob, Outcome};
use hostctl_value::{Map, Value, map};
use hostctl_wire::msgpack::text_in;

use crate::jobs::is_function_name;
use crate::mine::without_pillar_patterns;
use crate::minion::Minion;
use crate::targets::ids_of;
use crate::{Master, MasterError, Result, Sender};

/// What the name of a job's sender starts with, if a minion asked for the job.
const PEER: &str = "peer:";

impl Sender {
    fn of_peer(minion: &Minion) -> Sender {
        Sender::named(format!("{PEER}{}", minion.id))
    }

    /// The id of the minion that this sender is, if it is one.
    pub(crate) fn peer(&self) -> Option<&str> {
        self.name.strip_prefix(PEER)
    }
}

/// The call in a request. As in Salt, text among its arguments is read as on a command line.
fn call_in(load: &Value) -> Result<Invocation> {
    let (mut arguments, mut keywords) = (Vec::new(), Map::new());
    for argument in load.get("arg").and_then(Value::as_list).into_iter().flatten() {
        match argument {
            Value::Map(named) if named.flag("__kwarg__") => keywords.extend(named.clone()),
            Value::Str(word) => {
                let (plain, named) = hostctl_api::parse_arguments(&[word.to_string()]);
                arguments.extend(plain.into_iter().map(Datum));
                keywords.extend(named);
            }
            other => arguments.push(Datum(other.clone())),
        }
    }
    // A function learns from `__pub_id` who asked, so the asker may not give such names.
    keywords.retain(|name, _| !name.to_string().starts_with("__"));
    Ok(Invocation { function: text_in(load, "fun")?.into(), arguments, keywords: Data(keywords) })
}

impl Master {
    /// Logs why a request of a peer is not carried out, and gives Salt's answer to such a one.
    fn refuse(&self, asker: &Minion, call: &Invocation, reason: impl std::fmt::Display) -> Value {
        let name = Some(&*call.function).filter(|name| is_function_name(name));
        let name = name.unwrap_or("a function");
        self.warn(format_args!("'{}' asked for {name}, which is refused: {reason}", asker.id));
        Map::new().into()
    }

    /// Publishes a minion's job, if one rule of `peer` allows its function on all of its targets.
    pub(crate) async fn publish_for(&self, asker: &Minion, load: &Value) -> Result<Value> {
        let (call, settings) = (call_in(load)?, self.settings());
        let rules = settings.peer.iter().filter(|rule| rule.allows(&asker.id, &call.function));
        let limits = Vec::from_iter(rules.map(|rule| rule.within.as_deref()));
        if limits.is_empty() {
            return Ok(self.refuse(asker, &call, "the setting 'peer' does not allow it"));
        }
        if call.function.starts_with("publish.") || load.get("ret").is_some_and(Value::is_truthy) {
            return Ok(self.refuse(
                asker,
                &call,
                "a peer's job cannot publish, or name a returner",
            ));
        }
        let kind = text_in(load, "tgt_type").unwrap_or("glob").to_lowercase();
        let (kind, target) = (without_pillar_patterns(&kind), load.get("tgt").cloned());
        let matched = self.select(kind, &target.unwrap_or_default()).await?.matched;
        let mut is_allowed = limits.contains(&None);
        for within in limits.into_iter().flatten() {
            let inside = self.select_from(matched.clone(), "compound", &within.into()).await?;
            is_allowed |= inside.matched.len() == matched.len();
        }
        if !is_allowed {
            return Ok(self.refuse(asker, &call, "the setting 'peer' does not allow its target"));
        }
        // The job goes to the very minions that were checked, even if their grains change now.
        let (target, target_type) = (Datum(ids_of(&matched).into()), Some("list".into()));
        let job = NewJob { target, target_type, call, dry_run: false };
        let sent = self.publish(&Sender::of_peer(asker), &job).await?;
        let answer = sent.jid.map(|jid| map! { "jid" => jid, "minions" => sent.minions });
        Ok(answer.unwrap_or_default().into())
    }

    /// The returns so far of a job that this minion asked for.
    pub(crate) async fn returns_for(&self, asker: &Minion, load: &Value) -> Result<Value> {
        let sender = Sender::of_peer(asker);
        let returns = match self.job(&sender, text_in(load, "jid")?).await {
            Ok(job) if job.sender == sender.name => job.returns,
            Ok(_) | Err(MasterError::Missing(_)) => vec![],
            Err(other) => return Err(other),
        };
        let answered = returns.into_iter().filter(|each| each.outcome != Outcome::Missing);
        // A minion takes the key `serial` of any reply for a job's serial.
        let answered = answered.filter(|each| each.minion != "serial");
        Ok(Map::from_iter(answered.map(|each| (each.minion, map! { "ret" => each.value.0 })))
            .into())
    }

    /// Calls a runner for a minion, if `peer_run` allows it.
    pub(crate) async fn runner_for(
        self: &Arc<Self>,
        asker: &Minion,
        load: &Value,
    ) -> Result<Value> {
        let call = call_in(load)?;
        if !self.settings().peer_run.iter().any(|rule| rule.allows(&asker.id, &call.function)) {
            return Ok(self.refuse(asker, &call, "the setting 'peer_run' does not allow it"));
        }
        self.runner(&Sender::of_peer(asker), &call).await
    }
}
