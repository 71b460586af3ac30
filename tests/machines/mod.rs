//! Tests that change a whole Debian system. `tests/machines/run` makes the roots and runs them.

mod accounts;
mod docker;
mod example;
mod files;
mod fleet;
mod images;
mod installing;
mod packages;
mod python;
mod release;
mod repositories;
mod services;
mod settings;
mod shop;
mod software;
mod units;

use std::process::Command;

use crate::support::{HOSTCTL, Reply, Site};

/// A container with no network, whose changes go when it does. Its site is at /site.
pub struct Machine {
    pub site: Site,
    id: String,
}

/// What a preview may touch: logs, locks, and the package managers' caches.
const CHANGED_FILES: &str = "find / -xdev -cnewer /run/mark -not -type d \
    -not -path '/run/*' -not -path '/var/log/*' -not -path '/var/cache/*' -not -path '/root/.cache/*' \
    -not -path '/var/lib/dnf/*' -not -name 'rpmdb.sqlite-*' -not -name '.rpm.lock'";

const IDLE: [&str; 3] = ["bash", "-c", "sleep infinity & wait"];
const SYSTEMD: [&str; 1] = ["/lib/systemd/systemd"];

/// The folder of one of the Debian systems that `tests/machines/run` makes.
fn debian_root(name: &str) -> String {
    let roots = std::env::var("DEBIAN_ROOTS").expect("run these tests with tests/machines/run");
    format!("{roots}/{name}")
}

/// Podman's arguments for a container on one of those systems.
fn on_root(name: &str, init: &[&str], volumes: &[String]) -> Vec<String> {
    let volumes = volumes.iter().map(|volume| format!("--volume={volume}:ro"));
    let system = ["--rootfs".into(), format!("{}:O", debian_root(name))];
    volumes.chain(system).chain(init.iter().map(|word| word.to_string())).collect()
}

impl Machine {
    /// Debian's smallest system, with neither Python nor systemd.
    pub fn plain() -> Machine {
        Machine::start("plain", &IDLE, &[])
    }

    /// With the programs that state functions drive. systemd is there, but does not run.
    pub fn with_tools() -> Machine {
        Machine::start("tools", &IDLE, &[])
    }

    /// With pacman and zypper.
    pub fn with_other_managers() -> Machine {
        Machine::start("others", &IDLE, &[])
    }

    pub fn booted() -> Machine {
        let machine = Machine::start("tools", &SYSTEMD, &[]);
        machine.wait_until("systemctl is-active -q multi-user.target");
        machine
    }

    /// `volumes` are the folders to share, each as `OURS:THEIRS`.
    fn start(root: &str, init: &[&str], volumes: &[String]) -> Machine {
        let volumes = [volumes, &[format!("{HOSTCTL}:/usr/local/bin/hostctl")]].concat();
        Machine::of(&on_root(root, init, &volumes))
    }

    /// A container with no hostctl but its own. `arguments` are the last of `podman run`.
    fn of(arguments: &[String]) -> Machine {
        let site = Site::with(&[(
            "conf/minion",
            "id: web1\nfile_roots: {base: [/site/states]}\npillar_roots: {base: [/site/pillar]}",
        )]);
        site.write("conf/minion.d/root.conf", "");
        site.write("pillar/top.sls", "base: {}");
        let mut podman = Command::new("podman");
        podman
            .args([
                "run",
                "--detach",
                "--rm",
                "--stop-timeout=0",
                "--hostname=web1",
                "--http-proxy=false",
            ])
            .args([
                "--cap-add=NET_ADMIN,NET_RAW",
                "--security-opt=unmask=/proc/sys",
                "--tmpfs=/small:size=64k",
            ])
            .arg(format!("--volume={}:/site:ro", site.path("").display()))
            .args(arguments);
        Machine { id: Reply::of(&mut podman).text().into(), site }
    }

    pub fn run(&self, script: &str) -> Reply {
        Reply::of(Command::new("podman").args(["exec", &self.id, "sh", "-ec", script]))
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run(script).text().into()
    }

    /// Runs a command again and again until it succeeds. After two minutes, it fails with the journal.
    #[track_caller]
    pub fn wait_until(&self, command: &str) {
        self.sh(&format!(
            "until {command}; do
                [ $(date +%s) -lt ${{end:=$(($(date +%s) + 120))}} ] || {{ journalctl -n 60 >&2; exit 1; }}
                sleep 0.2
            done"
        ));
    }

    pub fn apply(&self, states: &str) -> Reply {
        self.site.write("states/t.sls", states);
        self.run("hostctl apply t -c /site/conf --out json")
    }

    /// The preview predicts a change for each state and touches nothing, the run makes them all, and
    /// the next run is quiet. Gives the run.
    #[track_caller]
    pub fn converges(&self, states: &str) -> Reply {
        self.site.write("states/t.sls", states);
        let preview = self.run("touch /run/mark; hostctl apply t -c /site/conf --out json --test");
        let count = preview.states().len();
        assert!(count > 0);
        preview.is(&"p".repeat(count));
        assert_eq!(self.sh(CHANGED_FILES), "", "the preview changed these");
        let run = self.apply(states);
        run.is(&"c".repeat(count));
        self.apply(states).is(&"s".repeat(count));
        run
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        _ = Command::new("podman").args(["rm", "--force", "--time=0", &self.id]).output();
    }
}
