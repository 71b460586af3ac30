//! `apply` and `call`, on scratch folders. `machines` has what needs root or a whole system.

mod archives;
mod call;
mod checks;
mod durability;
mod edits;
mod engine;
mod output;
mod parallel;
mod proxies;
mod sources;

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Reply, Site};

impl Site {
    /// `states` is the SLS `t`.
    fn of_states(states: &str) -> Site {
        let site = Site::with(&[("states/t.sls", states)]);
        std::fs::create_dir(site.path("out")).unwrap();
        site
    }

    pub fn applying(&self, arguments: &str) -> Command {
        self.hostctl(&format!("apply {arguments} -c conf --grains grains.json"))
    }

    pub fn apply(&self, arguments: &str) -> Reply {
        Reply::of(&mut self.applying(&format!("{arguments} --out json")))
    }

    fn wait_for(&self, relative: &str) {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !self.path(relative).exists() {
            assert!(Instant::now() < deadline, "{relative} never appeared");
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Reply {
    /// The results of a run, whether or not it failed.
    #[track_caller]
    pub fn states(&self) -> Vec<Value> {
        let results: serde_json::Map<_, _> =
            serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"));
        results.into_values().collect()
    }

    /// A letter for each state: `c`hanged, `s`ame, `p`reviewed or `f`ailed.
    #[track_caller]
    pub fn letters(&self) -> String {
        let letter = |state: &Value| match (
            state["result"].as_bool(),
            state["changes"] == serde_json::json!({}),
        ) {
            (Some(true), false) => 'c',
            (Some(true), true) => 's',
            (Some(false), _) => 'f',
            (None, _) => 'p',
        };
        self.states().iter().map(letter).collect()
    }

    #[track_caller]
    pub fn is(&self, letters: &str) -> &Reply {
        assert_eq!(self.letters(), letters, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(&self, words: &[&str]) -> &Reply {
        for word in words {
            assert!(self.stdout.contains(word), "no {word:?} in {}{}", self.stdout, self.stderr);
        }
        self
    }
}
