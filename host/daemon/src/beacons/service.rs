//! The beacon `service`.

use std::time::Instant;

use hostctl_lowstate::Result;
use hostctl_system::System;
use hostctl_value::{Map, Value, map};

use super::{Poll, section};

struct Watched {
    name: String,
    config: Map,
    was_running: Option<bool>,
    /// When a change was seen that has not been told yet.
    changed: Option<Instant>,
}

impl Watched {
    fn is_due(&mut self, is_running: bool) -> bool {
        if matches!(self.config.get("is_running_state"), Some(Value::Bool(wanted)) if *wanted != is_running)
        {
            return false;
        }
        if !self.config.flag("onchangeonly") {
            return true;
        }
        let tells_first = self.config.get("emitatstartup").is_none_or(Value::is_truthy);
        if self.was_running.replace(is_running).map_or(tells_first, |was| was != is_running) {
            self.changed = Some(Instant::now());
        }
        let delay = self.config.get("delay").and_then(Value::as_int).unwrap_or_default();
        self.changed.take_if(|since| since.elapsed().as_secs() as i64 >= delay).is_some()
    }

    fn poll(&mut self) -> Result<Option<Map>> {
        let is_running = System::local(None).init().is_running(&self.name, None)?;
        let mut status = map! { "running" => is_running };
        let left = self.config.text("uncleanshutdown").filter(|_| !is_running);
        status.extend(left.map(|path| ("uncleanshutdown", std::path::Path::new(path).exists())));
        let event =
            map! { &self.name => status, "service_name" => &self.name, "tag" => &self.name };
        Ok(self.is_due(is_running).then_some(event))
    }
}

pub fn beacon(config: &Map) -> Result<Poll> {
    let watched = |(name, own): (&Value, &Value)| Watched {
        name: name.to_string(),
        config: own.as_map().cloned().unwrap_or_default(),
        was_running: None,
        changed: None,
    };
    let mut all = Vec::from_iter(section(config, "services")?.iter().map(watched));
    Ok(Box::new(move || all.iter_mut().filter_map(|each| each.poll().transpose()).collect()))
}
