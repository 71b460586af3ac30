//! What a machine is asked to do, and how Salt's function calls spell it.

use std::time::Duration;

use hostctl_compiler::{Selection, Stage};
use hostctl_executor::Call;
use hostctl_executor::errands::Inputs;
use hostctl_value::{Map, Value};

use crate::reply::{JobError, Result};

#[derive(Clone)]
pub enum Job {
    Run(Selection),
    Show(Vec<String>, Stage),
    /// The SLS that the highstate is made of.
    Names,
    /// Unlike [`Job::Show`], it may not probe without a grant.
    Render {
        is_pillar: bool,
        names: Vec<String>,
        stage: Stage,
    },
    Function(Call),
    /// Runs states in a container of the machine.
    InContainer {
        container: String,
        selection: Selection,
    },
    BuildImage {
        repository: String,
        tag: String,
        base: String,
        selection: Selection,
        is_dry: bool,
    },
}

#[derive(Clone)]
pub struct Order {
    pub job: Job,
    /// These go over the config.
    pub settings: Map,
    /// This goes over the compiled pillar.
    pub pillar: Map,
    /// For a target.
    pub timeout: Option<Duration>,
}

/// Each function, and its parameters in order. One that ends in `?` may be left out, and one that
/// ends in `=` may also be given only by name.
const FUNCTIONS: [(&str, &[&str]); 14] = [
    ("docker.sls", &["name", "mods?"]),
    ("docker.sls_build", &["repository", "tag?", "base", "mods?", "dryrun?"]),
    ("state.apply", &["mods?", "exclude="]),
    ("state.highstate", &["exclude="]),
    ("state.show_highstate", &[]),
    ("state.show_low_sls", &["mods"]),
    ("state.show_lowstate", &[]),
    ("state.show_sls", &["mods"]),
    ("state.show_states", &[]),
    ("state.show_top", &[]),
    ("state.single", &["fun", "name"]),
    ("state.sls", &["mods", "exclude="]),
    ("state.sls_id", &["id_", "mods"]),
    ("state.test", &["mods?", "exclude="]),
];

/// These have no meaning without a master or a cache.
const IGNORED: [&str; 5] =
    ["concurrent", "extra_filerefs", "localconfig_cache", "sync_mods", "state_events"];

/// A list, or names with commas between them.
pub fn listed(value: Option<Value>) -> Vec<Value> {
    match value.unwrap_or_default() {
        Value::List(items) => items,
        Value::Null => vec![],
        names => names.to_string().split(',').map(|name| name.trim().into()).collect(),
    }
}

pub fn split_names(names: &[String]) -> Vec<String> {
    names.iter().flat_map(|names| names.split(',')).map(|name| name.trim().into()).collect()
}

impl From<Job> for Order {
    fn from(job: Job) -> Order {
        Order { job, settings: Map::new(), pillar: Map::new(), timeout: None }
    }
}

impl Order {
    pub fn to_run(names: Vec<String>, excluded: Vec<String>) -> Order {
        let excluded = excluded.into_iter().map(Value::from).collect();
        Job::Run(Selection { names, excluded, ..Selection::default() }).into()
    }

    pub fn of_call(mut call: Call) -> Result<Order> {
        let (mut settings, mut pillar) = (Map::new(), Map::new());
        if ["docker.", "pillar.", "state."].iter().any(|start| call.function.starts_with(start)) {
            let mut take = |key| call.keywords.remove(key).filter(|value| !value.is_null());
            for (key, setting) in [
                ("saltenv", "saltenv"),
                ("pillarenv", "pillarenv"),
                ("test", "test"),
                ("queue", "state_queue"),
            ] {
                settings.extend(take(key).map(|value| (setting, value)));
            }
            if let Some(given) = take("pillar") {
                let wrong = || JobError::other("'pillar' must be a map, in JSON or YAML");
                pillar = given.as_map().cloned().ok_or_else(wrong)?;
            }
        }
        settings.extend((call.function == "state.test").then_some(("test", true)));
        Ok(Order { settings, pillar, ..Job::of_call(call).map_err(JobError::Other)?.into() })
    }

    pub(crate) fn with_inputs(job: Job, Inputs { pillar, pillarenv, saltenv }: Inputs) -> Order {
        let chosen = [("saltenv", saltenv), ("pillarenv", pillarenv)];
        let settings = chosen.into_iter().filter_map(|(key, name)| Some((key, name?))).collect();
        Order { settings, pillar, ..job.into() }
    }
}

impl Job {
    pub(crate) fn function_names() -> impl Iterator<Item = &'static str> {
        FUNCTIONS.iter().map(|(name, _)| *name).chain(hostctl_executor::function_names())
    }

    fn of_call(call: Call) -> std::result::Result<Job, String> {
        let Some((_, parameters)) = FUNCTIONS.iter().find(|(name, _)| *name == call.function)
        else {
            return Ok(Job::Function(call));
        };
        let Call { function, positional, mut keywords } = call;
        if positional.len() > parameters.iter().filter(|name| !name.ends_with('=')).count() {
            return Err(format!(
                "{function} was given too many arguments; SLS names are joined by commas"
            ));
        }
        let bare: Vec<_> =
            parameters.iter().map(|name| name.trim_end_matches(['?', '='])).collect();
        keywords.extend(bare.iter().copied().zip(positional));
        keywords.retain(|key, _| !IGNORED.contains(&&*key.to_string()));
        if let Some(missing) =
            parameters.iter().find(|name| bare.contains(name) && !keywords.contains(name))
        {
            return Err(format!("{function} needs the argument '{missing}'"));
        }
        if function == "state.single" {
            let single = keywords.remove("fun").map(|name| (name.to_string(), keywords));
            return Ok(Job::Run(Selection { single, ..Selection::default() }));
        }
        if let Some(unknown) = keywords.keys().find(|key| !bare.contains(&&*key.to_string())) {
            return Err(format!("{function} does not support the argument '{unknown}'"));
        }
        let text = |key| keywords.get(key).map(Value::to_string);
        let selection = Selection {
            names: listed(keywords.get("mods").cloned()).iter().map(Value::to_string).collect(),
            excluded: listed(keywords.get("exclude").cloned()),
            id: text("id_"),
            single: None,
        };
        Ok(match &*function {
            "state.show_top" => Job::Show(selection.names, Stage::Top),
            "state.show_highstate" | "state.show_sls" => Job::Show(selection.names, Stage::High),
            "state.show_lowstate" | "state.show_low_sls" => Job::Show(selection.names, Stage::Low),
            "state.show_states" => Job::Names,
            "docker.sls" => {
                Job::InContainer { container: text("name").unwrap_or_default(), selection }
            }
            "docker.sls_build" => Job::BuildImage {
                repository: text("repository").unwrap_or_default(),
                tag: text("tag").unwrap_or("latest".into()),
                base: text("base").unwrap_or_default(),
                selection,
                is_dry: keywords.flag("dryrun"),
            },
            _ => Job::Run(selection),
        })
    }
}
