//! `hostctl minion`, and `call` with a master. `services/daemon.rs` has the same story under Salt's
//! master, and the comparison with Salt's minion.

mod authority;
pub mod failures;
mod masterless;
pub mod story;

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::serve::eventually;
use crate::services::{Running, free_port};
use crate::support::{Reply, Site};

/// Whose master a test runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Maker {
    Hostctl,
    Salt,
}

/// A site with one config that suits both masters, and one for the minion `web1`.
pub struct Pair {
    pub site: Site,
    maker: Maker,
    port: u16,
}

impl Pair {
    pub fn new(maker: Maker, transport: &str, files: &[(&str, &str)]) -> Pair {
        let (site, port) = (Site::with(files), free_port());
        let user = Reply::of(Command::new("id").arg("-un")).text().to_owned();
        let master = json!({
            "interface": "127.0.0.1", "ret_port": port, "publish_port": free_port(), "worker_threads": 3,
            "file_roots": {"base": [site.path("states")]}, "pillar_roots": {"base": [site.path("pillar")]},
            "root_dir": site.path("r"), "auto_accept": true, "fileserver_list_cache_time": 0,
        });
        let minion = json!({
            "id": "web1", "master": "127.0.0.1", "master_port": port, "grains": {"role": "web"},
            "root_dir": site.path("m"), "acceptance_wait_time": 1, "recon_default": 100, "recon_max": 500,
            "auth_timeout": 60,
        });
        for (file, mut settings) in [("master/master", master), ("minion/minion", minion)] {
            let common = json!({"transport": transport, "user": user, "sock_dir": "s", "enable_fqdns_grains": false});
            settings.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
            site.write(file, settings.to_string());
        }
        Pair { site, maker, port }
    }

    /// Adds settings to the config of the `master` or of the `minion`.
    pub fn set(&self, role: &str, settings: &str) {
        self.site.write(&format!("{role}/{role}.d/test.conf"), self.site.expand(settings));
    }

    /// One of Salt's programs for a master, from the maker of this pair's.
    fn program(&self, name: &str) -> Command {
        let mut command =
            if self.maker == Maker::Salt { Command::new(name) } else { self.site.hostctl("") };
        if self.maker == Maker::Hostctl {
            std::os::unix::process::CommandExt::arg0(&mut command, name);
        }
        command.arg("-c").arg(self.site.path("master")).current_dir(self.site.path(""));
        command
    }

    pub fn start_master(&self) -> Running {
        let is_listening = || std::net::TcpStream::connect(("127.0.0.1", self.port)).is_ok();
        eventually("a free port", || !is_listening());
        let mut command = self.program("salt-master");
        if self.maker == Maker::Hostctl {
            command.args(["--listen", "127.0.0.1:0", "-l", "warning"]);
        }
        let master = Running::start(&mut command);
        eventually("the master's start", is_listening);
        master
    }

    pub fn minion_command(&self) -> Command {
        let log =
            std::fs::File::options().create(true).append(true).open(self.site.path("minion.log"));
        let mut command = self.site.hostctl("minion -c minion -l info");
        command.stdin(Stdio::null()).stderr(log.unwrap());
        command
    }

    pub fn start_minion(&self) -> Running {
        Running::start(&mut self.minion_command())
    }

    /// Runs `salt`, `salt-key` or `salt-run`. The line is split as a shell would.
    pub fn run(&self, line: &str) -> Reply {
        let words = shlex::split(&self.site.expand(line)).unwrap();
        Reply::of(self.program(&words[0]).args(&words[1..]))
    }

    /// What `web1` returns for a job, or null if it returns nothing.
    pub fn returned(&self, line: &str) -> Value {
        let reply = self.run(&format!("salt --out json --static --timeout 20 {line}"));
        serde_json::from_str::<Value>(&reply.stdout)
            .map_or(Value::Null, |mut all| all["web1"].take())
    }

    /// Sends a job without waiting, and gives its jid.
    pub fn send(&self, line: &str) -> String {
        self.run(&format!("salt --async {line}")).text().rsplit(' ').next().unwrap().into()
    }

    pub fn wait_for_ping(&self) {
        eventually("a ping", || {
            self.run("salt --timeout 2 web1 test.ping").stdout.contains("True")
        });
    }

    pub fn wait_for_log(&self, words: &str, count: usize) {
        eventually(words, || self.site.read("minion.log").matches(words).count() >= count);
    }

    pub fn wait_for_file(&self, name: &str) {
        eventually(name, || self.site.path(name).exists());
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "{}",
                std::fs::read_to_string(self.site.path("minion.log")).unwrap_or_default()
            );
        }
    }
}

#[test]
fn the_story_holds_over_zeromq() {
    story::holds(Maker::Hostctl, "zeromq", None);
}

#[test]
fn the_story_holds_over_tcp() {
    story::holds(Maker::Hostctl, "tcp", None);
}

#[test]
fn pillar_reads_the_masters_mine_and_a_minion_gets_git_roots_and_master_tops() {
    let pillar = "peers: {{ salt.saltutil.runner('mine.get', tgt='role:web', fun='colour', tgt_type='grain') | json }}";
    let pair = Pair::new(
        Maker::Hostctl,
        "tcp",
        &[
            ("pillar/top.sls", crate::support::TOP_OF_A),
            ("pillar/a.sls", pillar),
            ("repository/a.sls", "a: {test.nop: [name: '{{ pillar.peers.web1 }}']}"),
            ("vars/varstack.yaml", "stack: [all]"),
            ("vars/stack/all.yaml", "states: [a]"),
        ],
    );
    let commit = "cd repository; git init -qb master; git add .; git -c user.name=t -c user.email=t@example.com commit -qm a";
    Reply::of(Command::new("sh").args(["-ec", commit]).current_dir(pair.site.path(""))).text();
    pair.set(
        "master",
        "fileserver_backend: [gitfs]\ngitfs_remotes: ['file://@ROOT@/repository']\n\
         master_tops: {varstack: @ROOT@/vars/varstack.yaml}",
    );
    let (_master, _minion) = (pair.start_master(), pair.start_minion());
    pair.wait_for_ping();
    assert_eq!(pair.returned("web1 pillar.items"), json!({"peers": {}}));
    assert_eq!(pair.returned("web1 mine.send colour red mine_function=test.echo"), true);
    assert_eq!(pair.returned("web1 state.apply")["test_|-a_|-red_|-nop"]["result"], true);
    assert_eq!(pair.run("salt-run manage.up --out json").json(), json!(["web1"]));
    assert_eq!(pair.run("salt-run manage.down --out json").json(), json!([]));
    assert_eq!(pair.run("salt-run jobs.active --out json").json(), json!({}));
    assert_eq!(pair.run("salt-run cache.grains web1 --out json").json()["web1"]["role"], "web");
}
