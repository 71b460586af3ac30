//! `--inventory`, git roots, `check`, `diff` and `explain`.

mod check;
mod diff;
mod explain;
mod generated;
mod git;
mod kept_lowstates;
mod kept_parses;
mod lazy_pillar;
mod mine;
mod render;
mod stand_ins;

use std::process::Command;

use serde_json::Value;

use crate::support::{Reply, Site};

const THREE: &str = r#"{
    "web1": {"os": "Debian", "role": "web"},
    "web2": {"os": "Debian", "role": "web"},
    "db1": {"os": "Rocky", "role": "db"}
}"#;

impl Site {
    fn of_fleet(files: &[(&str, &str)]) -> Site {
        let site = Site::with(files);
        site.write("fleet.json", THREE);
        site
    }

    fn for_fleet(&self, arguments: &str) -> Reply {
        Reply::of(&mut self.hostctl(&format!("{arguments} -c conf --inventory fleet.json")))
    }

    pub fn git(&self, folder: &str, arguments: &str) {
        let mut git = Command::new("git");
        git.current_dir(self.path(folder)).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        Reply::of(git.args(arguments.split(' '))).text();
    }

    /// Commits all that is in a folder, which becomes a repository if it is none.
    pub fn commit(&self, folder: &str) {
        for step in ["init -q -b master", "add -A", "commit -q --allow-empty -m step"] {
            self.git(folder, step);
        }
    }

    /// To git, `remote://NAME` is then the site's folder NAME. hostctl must fetch it as any remote.
    pub fn with_remotes(&self, mut command: Command) -> Command {
        self.write("gitconfig", self.expand("[url \"@ROOT@/\"]\ninsteadOf = remote://\n"));
        command
            .env("GIT_CONFIG_GLOBAL", self.path("gitconfig"))
            .env("XDG_CACHE_HOME", self.path("cache"));
        command
    }
}

impl Reply {
    /// Its JSON, from a run that must have ended with this status.
    #[track_caller]
    fn json_with(&self, status: i32) -> Value {
        assert_eq!(self.status, Some(status), "{self:?}");
        serde_json::from_str(&self.stdout).unwrap()
    }
}
