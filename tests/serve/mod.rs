//! `serve`, `token` and `apply --server`, with real servers on loopback.

mod access;
mod applying;
mod lifecycle;
mod limits;
mod tenants;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Reply, Site, TOP_OF_A};

/// Its pillar says whose it is.
const WHOSE: &str = "tenant: TENANT\nid: {{ grains.id }}\n";

pub struct Master {
    process: Child,
    pub url: String,
    said: Arc<Mutex<String>>,
    agent: ureq::Agent,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub body: String,
    retry_after: Option<String>,
}

#[track_caller]
pub fn eventually(what: &str, is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        assert!(Instant::now() < deadline, "{what} never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

impl Site {
    /// Each tenant has the folders NAME/states and NAME/pillar, and its settings go into its map.
    pub fn of_tenants(tenants: &[(&str, &str)]) -> Site {
        let site = Site::with(&[]);
        for (name, _) in tenants {
            for (path, text) in [
                ("pillar/top.sls", TOP_OF_A),
                ("pillar/a.sls", WHOSE),
                ("states/top.sls", TOP_OF_A),
            ] {
                site.write(&format!("{name}/{path}"), text.replace("TENANT", name));
            }
            site.write(&format!("{name}/states/a.sls"), format!("state-of-{name}: test.nop"));
        }
        site.configure_tenants(tenants);
        site
    }

    fn configure_tenants(&self, tenants: &[(&str, &str)]) {
        let one = |(name, own): &(&str, &str)| {
            let root = |key: &str, folder| {
                if own.contains(key) {
                    String::new()
                } else {
                    format!("{key}: {{base: [{name}/{folder}]}}, ")
                }
            };
            format!(
                "  {name}: {{{}{}{own}}}\n",
                root("file_roots", "states"),
                root("pillar_roots", "pillar")
            )
        };
        let all: String = tenants.iter().map(one).collect();
        self.write(
            "master/master",
            self.expand(&format!("serve: {{audit_log: audit.log}}\ntenants:\n{all}")),
        );
    }

    pub fn configure_server(&self, settings: &str) {
        self.write("master/master.d/test.conf", self.expand(settings));
    }

    pub fn on_master(&self, arguments: &str) -> Reply {
        Reply::of(&mut self.hostctl(&format!("{arguments} -c master")))
    }

    pub fn token(&self, tenant_and_more: &str) -> String {
        self.on_master(&format!("token issue --tenant {tenant_and_more}")).text().into()
    }

    pub fn serve(&self) -> Master {
        Master::start(self.hostctl("serve -c master --listen 127.0.0.1:0"))
    }

    /// The minion has no trees of its own.
    pub fn applying_from(&self, url: &str, token: &str, arguments: &str) -> Command {
        let mut command = self.hostctl(&format!(
            "apply --server {url} -c conf --grains grains.json --out json {arguments}"
        ));
        command.env("HOSTCTL_TOKEN", token).env("XDG_CACHE_HOME", self.path("minion-cache"));
        command
    }
}

impl Master {
    pub fn start(mut command: Command) -> Master {
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines =
            BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let said = Arc::<Mutex<String>>::default();
        let kept = said.clone();
        let keep = move |line: &str| *kept.lock().unwrap() += &format!("{line}\n");
        let url = lines
            .by_ref()
            .inspect(|line| keep(line))
            .find_map(|line| Some(line.split_once("listening on ")?.1.into()));
        thread::spawn(move || lines.for_each(|line| keep(&line)));
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .build()
            .new_agent();
        let mut master = Master { process, url: String::new(), said, agent };
        master.url = url.unwrap_or_else(|| panic!("it did not start: {}", master.said()));
        master
    }

    pub fn address(&self) -> &str {
        self.url.split_once("//").unwrap().1
    }

    pub fn said(&self) -> String {
        self.said.lock().unwrap().clone()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// Gives what it said of the new config.
    fn reload(&self) -> String {
        let start = self.said().len();
        self.signal(Signal::HUP);
        eventually("a reload", || self.said()[start..].contains("config"));
        self.said()[start..].into()
    }

    pub fn ask(&self, token: &str, method: &str, path: &str, body: &str) -> Answer {
        let request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request =
            request.header("Authorization", format!("Bearer {token}")).body(body).unwrap();
        let (head, mut body) = self.agent.run(request).unwrap().into_parts();
        let retry_after =
            head.headers.get("Retry-After").map(|value| value.to_str().unwrap().into());
        Answer { status: head.status.as_u16(), body: body.read_to_string().unwrap(), retry_after }
    }

    pub fn get(&self, token: &str, path: &str) -> Answer {
        self.ask(token, "GET", path, "")
    }

    fn post(&self, token: &str, minion_and_route: &str, body: &str) -> Answer {
        self.ask(token, "POST", &format!("/v1/minions/{minion_and_route}"), body)
    }

    pub fn pillar(&self, token: &str) -> Answer {
        self.post(token, "web1/pillar", r#"{"grains": {}}"#)
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn is(&self, status: u16, words: &str) -> &Answer {
        assert!(
            self.status == status && self.body.contains(words),
            "not {status} with {words:?}: {self:?}"
        );
        self
    }

    #[track_caller]
    fn never_shows(&self, secret: &str) -> &Answer {
        assert!(!self.body.contains(secret), "{secret:?} is in {self:?}");
        self
    }
}
