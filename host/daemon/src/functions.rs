//! Answers the functions that need the daemon or its master: events, the mine, jobs and peers.

use std::time::{Duration, Instant};

use hostctl_compiler::{Daemon, Hook};
use hostctl_data::glob;
use hostctl_lowstate::{Call, Failure, failure};
use hostctl_modules::{DaemonRequest, MineEntry, MineQuery, MineRequest};
use hostctl_value::{Map, Value, map};
use rustix::process::Signal;

use crate::files::names;
use crate::{Minion, keys, running};

type Answer = Result<Value, Failure>;

const PEER_POLL: Duration = Duration::from_millis(300);

impl Daemon for Minion {
    fn has_master(&self) -> bool {
        self.client.is_some()
    }

    fn answer(&self, request: DaemonRequest, run: &Hook) -> Answer {
        let others = || running::others(&self.settings).into_iter();
        match request {
            DaemonRequest::Event(event) => self.fire(event),
            DaemonRequest::StateResult { name, result } => {
                let tag =
                    format!("salt/state_result/{}/{}/{name}", self.jid.lock(), self.settings.id);
                self.fire(map! { "tag" => tag, "data" => map! { "ret" => result } })
            }
            DaemonRequest::Mine(request) => self.mine(request, run),
            DaemonRequest::Running(pattern) => Ok(others()
                .filter(|job| job.text("fun").is_some_and(|name| glob::matches(&pattern, name)))
                .collect()),
            DaemonRequest::FindJob(jid) => {
                Ok(others().find(|job| job.text("jid") == Some(&jid)).unwrap_or_default().into())
            }
            DaemonRequest::Signal { jid, signal } => {
                let signal = Signal::from_named_raw(signal)
                    .ok_or_else(|| failure!("there is no signal {signal}"))?;
                let chosen =
                    others().filter(|job| jid.is_none() || job.text("jid") == jid.as_deref());
                let mut said = Vec::from_iter(chosen.map(|job| running::signal(&job, signal)));
                Ok(if jid.is_some() { said.pop().unwrap_or("".into()) } else { said.into() })
            }
            DaemonRequest::Publish(job, patience) => self.publish(job, patience),
            DaemonRequest::Runner(call) => self.ask("minion_runner", call),
            DaemonRequest::Fingerprint { of_master } => {
                let key = keys::public(
                    &self.settings,
                    if of_master { keys::MASTERS } else { "minion.pub" },
                );
                Ok(key
                    .map_err(Failure::new)?
                    .map(|key| key.fingerprint())
                    .unwrap_or_default()
                    .into())
            }
        }
    }
}

impl Minion {
    fn ask(&self, command: &str, fields: Map) -> Answer {
        self.client().and_then(|client| client.ask(command, fields)).map_err(Failure::new)
    }

    fn fire(&self, event: Map) -> Answer {
        self.client()
            .and_then(|client| client.fire(event))
            .map(|()| true.into())
            .map_err(Failure::new)
    }

    fn mine(&self, request: MineRequest, run: &Hook) -> Answer {
        let run = |call| self.reusing_pillar(|| run(call)).map(|returned| returned.value);
        let value_of = |name: &str, definition| {
            let MineEntry { call, readers } = MineEntry::read(name, definition);
            let value = run(call)?;
            Answer::Ok(match readers {
                Some((kind, target)) => map! {
                    "__data__" => value, "__saltmine_acl__" => 1, "allow_tgt" => target, "allow_tgt_type" => kind,
                }
                .into(),
                None => value,
            })
        };
        let store =
            |data: Map, clears: bool| self.ask("_mine", map! { "data" => data, "clear" => clears });
        match request {
            MineRequest::Get(query) => return self.mine_get(query),
            MineRequest::Set { name: None, .. } => self.ask("_mine_flush", Map::new())?,
            MineRequest::Set { name: Some(name), definition: Value::Null } => {
                self.ask("_mine_delete", map! { "fun" => name })?
            }
            MineRequest::Set { name: Some(name), definition } => {
                store(map! { &name => value_of(&name, &definition)? }, false)?
            }
            MineRequest::Update { clears } => {
                let all = run(Call {
                    positional: vec!["mine_functions".into()],
                    ..Call::of("config.merge")
                })?;
                let Some(all) = all.as_map().filter(|all| !all.is_empty()) else {
                    return Ok(Value::Null);
                };
                let mut data = Map::new();
                for (name, definition) in all {
                    match value_of(&name.to_string(), definition) {
                        Ok(value) => _ = data.insert(name.clone(), value),
                        // As in Salt, the other entries are still sent.
                        Err(cause) => tracing::warn!("the mine function '{name}' failed: {cause}"),
                    }
                }
                store(data, clears)?
            }
        };
        Ok(true.into())
    }

    fn mine_get(
        &self,
        MineQuery { target, kind, functions, is_by_function, excludes_asker }: MineQuery,
    ) -> Answer {
        let wanted: Value =
            if is_by_function { functions.into() } else { functions[0].as_str().into() };
        let mut answer =
            self.ask("_mine_get", map! { "tgt" => target, "tgt_type" => kind, "fun" => wanted })?;
        if let (Value::Map(by_id), true) = (&mut answer, excludes_asker) {
            by_id.remove(&self.settings.id);
        }
        Ok(answer)
    }

    fn publish(&self, job: Map, patience: Duration) -> Answer {
        let (sent, start) = (self.ask("minion_pub", job)?, Instant::now());
        let Some(jid) = sent.get("jid").filter(|jid| jid.is_truthy()) else {
            tracing::warn!("the master sent no job; its `peer` setting may not allow this one");
            return Ok(Map::new().into());
        };
        let awaited = sent.get("minions").map(names).unwrap_or_default();
        loop {
            let returns = self.ask("pub_ret", map! { "jid" => jid.clone() })?;
            if awaited.iter().all(|id| returns.get(id).is_some()) || start.elapsed() > patience {
                let all = returns.as_map().into_iter().flatten();
                return Ok(Map::from_iter(
                    all.map(|(id, each)| (id.clone(), each.get("ret").cloned())),
                )
                .into());
            }
            std::thread::sleep(PEER_POLL);
        }
    }
}
