//! The states that compile for another machine. The executor checks their arguments and orders
//! them, and the [`Tree`](crate::Tree) does their work.

use std::time::Duration;

use hostctl_value::{Map, Value};

use crate::Request;
use crate::arguments::{Argument, Arguments, Word, arguments};
use crate::context::Context;
use crate::failure::{Result, fail};
use crate::lowstate::function_of;
use crate::plan::{Outcome, Plan, State};

/// How many hosts run at once.
#[derive(Clone, Copy)]
pub enum Batch {
    Count(usize),
    Percent(f64),
}

impl Argument for Batch {
    const WANTED: &str = "a number above 0, or a percentage";

    fn read(value: &Value) -> Option<Batch> {
        let text = value.to_string();
        match text.strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|share| *share > 0.0).map(Batch::Percent),
            None => text.parse().ok().filter(|count| *count > 0).map(Batch::Count),
        }
    }
}

arguments! {
    /// Which hosts a step reaches, and how many of them may fail.
    pub struct Rollout {
        tgt: Value,
        tgt_type | expr_form: String = "glob".into(),
        allow_fail: u32 = 0,
        batch: Option<Batch>,
        expect_minions: Option<bool>,
        fail_minions: Vec<String>,
        failhard: Option<bool>,
        subset: Option<u32>,
        timeout: Option<Duration>,
    }
    ignoring "roster ssh"
}

arguments! {
    /// What steers a compile.
    pub struct Inputs { pillar: Map, pillarenv: Option<String>, saltenv: Option<String> }
}

arguments! {
    pub struct RunStates {
        exclude: Vec<Value>,
        highstate: bool,
        queue: bool,
        sls: Vec<String>,
        test: Option<bool>,
    }
    with { rollout: Rollout, inputs: Inputs }
    ignoring "concurrent"
}

arguments! {
    pub struct RunFunction { name: String, arg: Vec<Value>, kwarg: Map }
    with { rollout: Rollout }
}

arguments! {
    pub struct RunRunner {
        name: String,
        arg: Vec<Value>,
        kwarg: Map,
        exclude: Option<Value>,
        minion: Option<Value>,
        mods: Option<Value>,
        test: Option<bool>,
    }
    with { inputs: Inputs }
}

arguments! {
    pub struct ImagePresent {
        name: Word,
        base: Option<Word>,
        force: bool,
        sls: Vec<String>,
        tag: Option<Word>,
    }
    with { inputs: Inputs }
    ignoring "client_timeout"
}

arguments! { pub struct ImageAbsent { name: Word, force: bool, images: Vec<Word> } }

pub const RUNNERS: [&str; 5] =
    ["pillar.show_pillar", "state.orch", "state.orchestrate", "state.sls", "saltutil.sync_all"];

pub enum Errand {
    States(RunStates),
    Function(RunFunction),
    Runner(RunRunner),
    ImagePresent(ImagePresent),
    ImageAbsent(ImageAbsent),
}

impl Errand {
    pub fn of(chunk: &Map) -> Result<Errand> {
        match &*function_of(chunk) {
            "salt.state" => Arguments::read(chunk).map(Errand::States),
            "salt.function" => Arguments::read(chunk).map(Errand::Function),
            "salt.runner" => Arguments::read(chunk).map(Errand::Runner),
            "docker_image.present" => Arguments::read(chunk).map(Errand::ImagePresent),
            "docker_image.absent" => Arguments::read(chunk).map(Errand::ImageAbsent),
            other => fail!("{other} runs on the machine itself"),
        }
    }
}

/// What an errand must have beyond the types of its arguments.
trait Sound: Sync {
    const ORCHESTRATES: bool = true;

    fn verify(&self) -> Result {
        Ok(())
    }
}

impl Sound for RunStates {
    fn verify(&self) -> Result {
        if !self.highstate && self.sls.is_empty() {
            fail!("it needs 'sls' or 'highstate'");
        }
        Ok(())
    }
}

impl Sound for RunFunction {}

impl Sound for RunRunner {
    fn verify(&self) -> Result {
        if !RUNNERS.contains(&&*self.name) {
            fail!("the runner '{}' is not supported; there are {}", self.name, RUNNERS.join(", "));
        }
        Ok(())
    }
}

impl Sound for ImagePresent {
    const ORCHESTRATES: bool = false;

    fn verify(&self) -> Result {
        if !self.sls.is_empty() && (self.tag.is_none() || self.base.is_none()) {
            fail!("with 'sls', it needs 'base' and 'tag'");
        }
        Ok(())
    }
}

impl Sound for ImageAbsent {
    const ORCHESTRATES: bool = false;
}

impl<E: Sound> State for E {
    fn validate(&self, context: &Context) -> Result {
        if E::ORCHESTRATES && !context.machine.settings.is_orchestration {
            fail!("it works only under `hostctl orchestrate`");
        }
        self.verify()
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let run = || {
            let answer = context.ask(Request::Errand { is_preview: context.is_preview });
            answer.map(Outcome::from)
        };
        if context.is_preview {
            return run().map(Plan::from);
        }
        Plan::change("It", "run", Map::new(), move |outcome| run().map(|done| *outcome = done))
    }
}
