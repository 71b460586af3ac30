//! `serve --salt-minions` and an operator's commands, with minions that the tests play themselves.
//! Salt's own are in `services/salt_minions.rs`.

mod history;
mod jobs;
mod keys;
mod peers;
mod protocol;
mod reactor;
pub mod simulated;
mod tenants;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::Value;
use simulated::Minion;

use crate::serve::Master;
use crate::support::{Reply, Site};

/// The settings of a tenant whose ports the system chooses.
pub const PORTS: &str = "interface: 127.0.0.1, ret_port: 0";

/// A site with the one tenant `acme`, which accepts every key.
pub fn acme(settings: &str) -> Site {
    Site::of_tenants(&[("acme", &format!("{PORTS}, auto_accept: true, {settings}"))])
}

/// A command that is still running, and ends with the test.
pub struct Background(Option<Child>);

impl Background {
    pub fn reply(mut self) -> Reply {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = (child.kill(), child.wait()));
    }
}

impl Site {
    pub fn serve_minions(&self) -> Master {
        Master::start(self.hostctl("serve -c master --listen 127.0.0.1:0 --salt-minions"))
    }

    fn command_for(&self, tenant: &str, line: &str) -> std::process::Command {
        let mut command = self.hostctl("");
        command.args(shlex::split(line).unwrap()).args(["-c", "master", "--tenant", tenant]);
        command
    }

    /// Runs a command as the operator of a tenant. The line is split as a shell would.
    pub fn operate_on(&self, tenant: &str, line: &str) -> Reply {
        Reply::of(&mut self.command_for(tenant, line))
    }

    pub fn operate(&self, line: &str) -> Reply {
        self.operate_on("acme", line)
    }

    pub fn begin(&self, tenant: &str, line: &str) -> Background {
        let mut command = self.command_for(tenant, line);
        Background(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap().into())
    }

    /// Starts `hostctl events`, and returns once it has subscribed.
    pub fn watch(&self, tenant: &str, arguments: &str) -> Background {
        let mut events = self.begin(tenant, &format!("events {arguments} --out jsonl -l info"));
        let (mut said, stderr) =
            (String::new(), events.0.as_mut().unwrap().stderr.as_mut().unwrap());
        BufReader::new(stderr).read_line(&mut said).unwrap();
        assert_eq!(said, "info: waiting for events\n");
        events
    }

    /// Sends a job without waiting, and gives its jid.
    pub fn send(&self, tenant: &str, line: &str) -> String {
        self.operate_on(tenant, &format!("exec --async {line}"))
            .text()
            .rsplit(' ')
            .next()
            .unwrap()
            .into()
    }
}

impl Master {
    /// The tenant's `ret_port`.
    pub fn port_of(&self, tenant: &str) -> u16 {
        let said = self.said();
        let (_, rest) = said.split_once(&format!("'{tenant}' ask at 127.0.0.1:")).unwrap();
        rest.split(' ').next().unwrap().parse().unwrap()
    }

    /// A minion of `acme` that has signed in, sent these grains, and waits for jobs.
    pub fn minion(&self, site: &Site, id: &str, grains: Value) -> Minion {
        let mut minion = Minion::signed_in(self.port_of("acme"), id);
        minion.pillar(serde_json::json!({"grains": grains})).unwrap();
        minion.subscribe(site, "acme");
        minion
    }
}

impl Reply {
    pub fn lines(&self) -> Vec<Value> {
        self.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
