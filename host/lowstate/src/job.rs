//! What a machine or the master is asked to do, as the conductor receives it.

use std::time::Duration;

use hostctl_value::{Map, Value};

use crate::call::Call;

/// How far states are compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Text,
    Top,
    High,
    Low,
    /// The lowstate's `states`, and its `requisites` as two indexes and a name.
    Graph,
    Files,
}

/// Which states are to run.
#[derive(Clone, Default)]
pub struct Selection {
    /// The SLS names to run, in place of the top file's.
    pub names: Vec<String>,
    /// The SLS and IDs to leave out, written as in an SLS's `exclude`.
    pub excluded: Vec<Value>,
    /// Run only the state with this ID, and its requisites.
    pub id: Option<String>,
    /// A state function and its arguments, in place of any SLS.
    pub single: Option<(String, Map)>,
    /// The text of an SLS, or else its data, in place of any that the tree has.
    pub given: Option<Value>,
}

/// The work for one machine.
#[derive(Clone)]
pub enum Job {
    Run(Selection),
    /// Compile these SLS, or else the highstate, as far as the stage.
    Show(Vec<String>, Stage),
    /// List the SLS that the highstate is made of.
    ListSls,
    /// Like [`Job::Show`], but its templates may not probe without a grant.
    Render {
        is_pillar: bool,
        names: Vec<String>,
        stage: Stage,
    },
    Function(Call),
    /// Run states in a container of the machine.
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

/// A [`Job`], with the inputs of its compile.
#[derive(Clone)]
pub struct JobRequest {
    pub job: Job,
    /// Settings that override the config.
    pub settings: Map,
    /// Data that overrides the compiled pillar.
    pub pillar: Map,
    /// How long a target may take.
    pub timeout: Option<Duration>,
    /// Whether a function sees an empty pillar, in place of the minion's.
    pub skips_pillar: bool,
}

impl From<Job> for JobRequest {
    fn from(job: Job) -> JobRequest {
        let (settings, pillar) = Default::default();
        JobRequest { job, settings, pillar, timeout: None, skips_pillar: false }
    }
}

impl JobRequest {
    /// A run of these SLS, or else of the highstate, without the `excluded` ones.
    pub fn to_run(names: Vec<String>, excluded: Vec<String>) -> JobRequest {
        let excluded = excluded.into_iter().map(Value::from).collect();
        Job::Run(Selection { names, excluded, ..Selection::default() }).into()
    }
}

/// The work of a runner, which is a function of the master.
pub enum RunnerJob {
    Orchestrate(JobRequest),
    /// Compile a minion's pillar, with these grains over its own.
    ShowPillar {
        minion: String,
        settings: Map,
        grains: Map,
    },
    /// Call an execution function on the master.
    Function(JobRequest),
    /// List the hosts that this target selects, and that answer.
    ListReachable {
        kind: String,
        target: Value,
    },
    /// Fetch the git remotes again.
    Fetch,
    /// There is nothing to do but give this value.
    Done(Value),
}
