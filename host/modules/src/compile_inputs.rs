//! The arguments that steer a compile: environments, inline pillar, and which SLS to take.

use hostctl_lowstate::{Job, JobRequest, Result, Selection, failure};
use hostctl_value::{Map, Value};

use crate::arguments::arguments;

/// Each argument that stands for a setting, with that setting's name.
const SETTINGS: [(&str, &str); 4] = [
    ("saltenv", "saltenv"),
    ("pillarenv", "pillarenv"),
    ("test", "test"),
    ("queue", "state_queue"),
];

/// A signature of a function that compiles states: its own parameters, and then those that all such
/// functions take by name. The last five have no meaning without a master or a cache.
macro_rules! compiling {
    ($own:literal) => {
        concat!(
            $own,
            ", test=None, queue=None, saltenv=None, pillarenv=None, pillar=None, concurrent=None, \
             extra_filerefs=None, localconfig_cache=None, sync_mods=None, state_events=None"
        )
    };
}
pub(crate) use compiling;

arguments! {
    /// The arguments with which a state steers the compile for another machine.
    pub struct CompileInputs { pillar: Map, pillarenv: Option<String>, saltenv: Option<String> }
}

impl CompileInputs {
    /// A request for `job`, with these environments and this pillar.
    pub fn request(self, job: Job) -> JobRequest {
        let chosen = [("saltenv", self.saltenv), ("pillarenv", self.pillarenv)];
        let settings = chosen.into_iter().filter_map(|(key, name)| Some((key, name?))).collect();
        JobRequest { settings, pillar: self.pillar, ..job.into() }
    }
}

/// Removes from a call's keywords those that [`request`] reads.
pub(crate) fn split_off(keywords: &mut Map) -> Map {
    let names = SETTINGS.into_iter().map(|(name, _)| name).chain(["pillar"]);
    names.filter_map(|name| Some((name, keywords.remove(name)?))).collect()
}

/// A job, with the settings and the pillar that a function's arguments give it.
pub(crate) fn request(job: Job, arguments: &Map) -> Result<JobRequest> {
    let given = |name| arguments.get(name).filter(|value| !value.is_null());
    let settings =
        SETTINGS.into_iter().filter_map(|(name, setting)| Some((setting, given(name)?.clone())));
    let pillar = given("pillar").map_or(Some(Map::new()), |given| given.as_map().cloned());
    let pillar = pillar.ok_or_else(|| failure!("'pillar' must be a map, in JSON or YAML"))?;
    Ok(JobRequest { settings: settings.collect(), pillar, ..job.into() })
}

/// The states that a function's `mods`, `exclude` and `id_` select.
pub(crate) fn selection(arguments: &Map) -> Selection {
    Selection {
        names: listed(arguments.get("mods").cloned()).iter().map(Value::to_string).collect(),
        excluded: listed(arguments.get("exclude").cloned()),
        id: arguments.get("id_").map(Value::to_string),
        given: arguments.get("tem").or(arguments.get("data")).cloned(),
        single: None,
    }
}

/// The items of a list, or of names with commas between them.
pub fn listed(value: Option<Value>) -> Vec<Value> {
    match value.unwrap_or_default() {
        Value::List(items) => items,
        Value::Null => vec![],
        names => names.to_string().split(',').map(|name| name.trim().into()).collect(),
    }
}

/// Splits each item at its commas.
pub fn split_names(names: &[String]) -> Vec<String> {
    names.iter().flat_map(|names| names.split(',')).map(|name| name.trim().into()).collect()
}
