//! Beacons, which watch the machine and send the master an event when they see something.

mod inotify;
mod service;
mod usage;

use hostctl_lowstate::{Result, failure, unsupported};
use hostctl_value::{Map, Value, map};

/// The keys that every beacon has.
const COMMON: [&str; 5] =
    ["beacon_module", "disable_during_state_run", "enabled", "interval", "run_once"];

/// Gives the data of each event that is due. A `tag` in it ends the event's tag.
type Poll = Box<dyn FnMut() -> Result<Vec<Map>>>;

struct Beacon {
    name: String,
    config: Map,
    module: String,
    poll: Poll,
    /// The seconds until the next poll, or `None` if there will be none.
    wait: Option<i64>,
    /// The last failure that was logged.
    said: String,
}

#[derive(Default)]
pub struct Beacons(Vec<Beacon>);

impl Beacon {
    fn new(name: String, config: Map) -> Result<Beacon> {
        let (module, mut own) =
            (config.text("beacon_module").unwrap_or(&name).to_owned(), config.clone());
        own.retain(|key, _| !COMMON.contains(&&*key.to_string()));
        let poll = match &*module {
            "diskusage" => usage::disks(&own)?,
            "inotify" => inotify::beacon(&own)?,
            "load" => usage::load(&own)?,
            "memusage" => usage::memory(&own)?,
            "service" => service::beacon(&own)?,
            _ => unsupported!(
                "the only beacons are {}",
                hostctl_modules::catalog::BEACONS.join(", ")
            ),
        };
        Ok(Beacon { name, config, module, poll, wait: Some(0), said: String::new() })
    }

    fn events(&mut self, is_in_run: bool) -> Vec<Map> {
        if is_in_run && self.config.flag("disable_during_state_run") {
            // The kernel has noted what the run did, and would tell of it later.
            _ = (self.module == "inotify").then(&mut self.poll);
            return vec![];
        }
        self.wait = self.wait.map(|wait| wait - 1);
        if self.wait.is_none_or(|wait| wait > 0) {
            return vec![];
        }
        let interval = self.config.get("interval").and_then(Value::as_int).unwrap_or(1);
        self.wait = (!self.config.flag("run_once")).then_some(interval);
        (self.poll)().unwrap_or_else(|cause| {
            if std::mem::replace(&mut self.said, cause.to_string()) != self.said {
                tracing::error!("the beacon '{}' failed: {cause}", self.name);
            }
            vec![]
        })
    }
}

/// A beacon's list of settings, as one map.
fn flattened(config: &Value) -> Map {
    config.one_or_many().iter().filter_map(Value::as_map).flat_map(Map::clone).collect()
}

fn section<'a>(config: &'a Map, key: &str) -> Result<&'a Map> {
    config.get(key).and_then(Value::as_map).ok_or_else(|| failure!("it needs a map under '{key}'"))
}

impl Beacons {
    /// Takes on new settings. A beacon that is the same as before keeps what it has seen.
    pub fn update(&mut self, all: &Map) {
        let is_enabled = |config: &Map| config.get("enabled").is_none_or(Value::is_truthy);
        let mut old = std::mem::take(&mut self.0);
        for (name, config) in
            all.iter().filter(|(name, _)| is_enabled(all) && name.as_str() != Some("enabled"))
        {
            let (name, config) = (name.to_string(), flattened(config));
            if !is_enabled(&config) {
                continue;
            }
            let same =
                old.extract_if(.., |beacon| beacon.name == name && beacon.config == config).next();
            match same.map_or_else(|| Beacon::new(name.clone(), config), Ok) {
                Ok(beacon) => self.0.push(beacon),
                Err(cause) => tracing::error!("the beacon '{name}' will not run: {cause}"),
            }
        }
    }

    pub fn mind_runs(&self) -> bool {
        self.0.iter().any(|beacon| beacon.config.flag("disable_during_state_run"))
    }

    /// The events of this second, as the master takes them. It must be called once a second.
    pub fn poll(&mut self, id: &str, is_in_run: bool) -> Vec<Value> {
        let mut events = Vec::new();
        for beacon in &mut self.0 {
            for mut data in beacon.events(is_in_run) {
                let end = data.remove("tag").map(|end| end.to_string()).unwrap_or_default();
                let tag = format!("salt/beacon/{id}/{}/{end}", beacon.name);
                data.or_insert("id", id);
                events.push(
                    map! { "tag" => tag, "data" => data, "beacon_name" => &beacon.module }.into(),
                );
            }
        }
        events
    }
}
