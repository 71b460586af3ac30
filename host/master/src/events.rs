//! A tenant's event bus. An event is only ever data: nothing takes one as a command.

use std::sync::Arc;

use hostctl_api::{Datum, Event};
use hostctl_value::{Map, Value, map};
use hostctl_wire::msgpack::text_in;
use tokio::sync::broadcast;

use crate::error::invalid;
use crate::{Master, Result};

const MAX_TAG: usize = 1024;
const MAX_EVENTS_AT_ONCE: usize = 1000;

/// Fails if only the master, or another minion, may use this tag. `minion` is `None` for an operator.
pub fn check_tag(tag: &str, minion: Option<&str>) -> Result<()> {
    let is_allowed = match tag.split('/').collect::<Vec<_>>()[..] {
        ["salt", "minion" | "beacon", id, ..] | ["salt", "job", _, "prog", id, ..] => {
            Some(id) == minion
        }
        [
            "salt",
            "auth" | "cloud" | "cluster" | "job" | "key" | "presence" | "reactor" | "run" | "wheel",
            ..,
        ] => false,
        _ => true,
    };
    match () {
        _ if tag.len() > MAX_TAG => Err(invalid(format!("a tag has more than {MAX_TAG} bytes"))),
        _ if !is_allowed => {
            Err(invalid(format!("the tag '{tag}' is the master's own, or another minion's")))
        }
        _ => Ok(()),
    }
}

impl Master {
    /// The events from now on, those of other replicas too.
    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Event>> {
        self.bus.subscribe()
    }

    /// Puts an event on the bus of every replica. Only this one reacts to it.
    pub(crate) async fn fire(&self, tag: &str, mut data: Map) {
        data.insert("_stamp", jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string());
        let event = Arc::new(Event { tag: tag.into(), data: Datum(data.clone().into()) });
        _ = self.bus.send(event.clone());
        let has_reaction = self
            .settings()
            .reactions
            .iter()
            .any(|(glob, _)| hostctl_data::glob::matches(glob, tag));
        if has_reaction && self.reactor.try_send(event).is_err() {
            self.warn(format_args!("the reactor is too far behind, and misses '{tag}'"));
        }
        self.announce(map! { "tag" => tag, "data" => data }).await;
    }

    /// Fires what a minion sends, each with that minion's id. One with a reserved tag is dropped.
    pub(crate) async fn take_events(&self, id: &str, load: &Value) -> Result<()> {
        let mut events = Vec::new();
        if let Some(several) = load.get("events").and_then(Value::as_list) {
            if several.len() > MAX_EVENTS_AT_ONCE {
                return Err(invalid(format!("it has more than {MAX_EVENTS_AT_ONCE} events")));
            }
            for event in several {
                let (tag, data) = (text_in(event, "tag")?, event.get("data").unwrap_or(event));
                let data =
                    data.as_map().cloned().unwrap_or_else(|| map! { "data" => data.clone() });
                events.push((tag.to_owned(), data.clone()));
                events.extend(
                    text_in(load, "pretag").ok().map(|start| (format!("{start}/{tag}"), data)),
                );
            }
        } else {
            let field = |name| (name, load.get(name).cloned());
            events.push((
                text_in(load, "tag")?.into(),
                ["tag", "data", "pretag", "cmd"].map(field).into_iter().collect(),
            ));
        }
        for (tag, mut data) in events {
            data.insert("id", id);
            match check_tag(&tag, Some(id)) {
                Ok(()) => self.fire(&tag, data).await,
                Err(cause) => self.warn(format_args!("an event of '{id}' is dropped: {cause}")),
            }
        }
        Ok(())
    }
}
