//! A minion that does only what a test tells it to, over real connections.

use std::sync::LazyLock;
use std::time::Duration;

use hostctl_value::{Map, json};
use hostctl_wire::{
    Admission, Link, PrivateKey, RequestClient, Result, Session, SignIn, Subscriber, Transport,
    open_job, open_pillar,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::serve::eventually;
use crate::support::Site;

/// Making a key is slow, so minions share these.
pub static KEYS: LazyLock<[PrivateKey; 2]> = LazyLock::new(|| {
    [(); 2].map(|()| PrivateKey::from_pem(&PrivateKey::generate().unwrap()).unwrap())
});

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
});

fn wait<T>(work: impl Future<Output = T>) -> T {
    RUNTIME
        .block_on(async { tokio::time::timeout(Duration::from_secs(120), work).await })
        .expect("it never came")
}

pub fn to_map(data: &Value) -> Map {
    json::parse(&data.to_string(), 200).unwrap().as_map().unwrap().clone()
}

fn to_json(data: &hostctl_value::Value) -> Value {
    serde_json::to_value(hostctl_api::Datum(data.clone())).unwrap()
}

fn link(port: u16) -> Link {
    Link::new(wait(tokio::net::TcpStream::connect(("127.0.0.1", port))).unwrap(), 64 << 20, None)
}

/// A connection to `ret_port`.
pub struct Connection(RequestClient);

impl Connection {
    pub fn to(port: u16, transport: Transport) -> Connection {
        Connection(wait(RequestClient::connect(link(port), transport)).unwrap())
    }

    pub fn send(&mut self, envelope: &hostctl_value::Value) -> Result<hostctl_value::Value> {
        wait(self.0.ask(envelope))
    }

    pub fn offer(&mut self, request: &SignIn, key: &PrivateKey) -> Result<Admission> {
        request.admission(&self.send(&request.envelope())?, key, None)
    }
}

/// What the master says to a sign-in, in a word.
pub fn offer(port: u16, id: &str, key: &PrivateKey) -> &'static str {
    match Connection::to(port, Transport::ZeroMq)
        .offer(&SignIn::new(id, key.public()), key)
        .unwrap()
    {
        Admission::Pending => "pending",
        Admission::Rejected => "rejected",
        Admission::Full => "full",
        Admission::Accepted(..) => "accepted",
    }
}

pub struct Minion {
    pub session: Session,
    pub connection: Connection,
    transport: Transport,
    jobs: Option<Subscriber>,
}

impl Minion {
    pub fn signed_in(port: u16, id: &str) -> Minion {
        Minion::over(Transport::ZeroMq, port, id)
    }

    pub fn over(transport: Transport, port: u16, id: &str) -> Minion {
        let (mut connection, key) = (Connection::to(port, transport), &KEYS[0]);
        let Ok(Admission::Accepted(grant, master)) =
            connection.offer(&SignIn::new(id, key.public()), key)
        else {
            panic!("{id} is not accepted");
        };
        Minion {
            session: Session::new(id, key, grant, master).unwrap(),
            connection,
            transport,
            jobs: None,
        }
    }

    /// Subscribes, and returns once a job has shown that the master knows of it.
    pub fn subscribe(&mut self, site: &Site, tenant: &str) {
        let link = link(self.session.grant.publish_port);
        let mut jobs = wait(Subscriber::connect(link, self.transport, &self.session)).unwrap();
        let has_come = std::sync::Mutex::new(|| {
            site.send(tenant, &format!("-L {} test.hello", self.session.id));
            wait(async { tokio::time::timeout(Duration::from_millis(500), jobs.next()).await })
                .is_ok()
        });
        eventually("a first job", || has_come.lock().unwrap()());
        self.jobs = Some(jobs);
    }

    pub fn try_to_ask(&mut self, command: &str, fields: Value) -> Result<Value> {
        let (envelope, nonce) = self.session.envelope(command, to_map(&fields));
        Ok(to_json(&self.session.open(&self.connection.send(&envelope)?, &nonce)?))
    }

    #[track_caller]
    pub fn ask(&mut self, command: &str, fields: Value) -> Value {
        self.try_to_ask(command, fields).unwrap()
    }

    pub fn pillar(&mut self, fields: Value) -> Result<Value> {
        let (Session { master, algorithms, .. }, (envelope, nonce)) =
            (&self.session, self.session.envelope("_pillar", to_map(&fields)));
        Ok(to_json(&open_pillar(
            &self.connection.send(&envelope)?,
            &nonce,
            master,
            &KEYS[0],
            *algorithms,
        )?))
    }

    pub fn fire(&mut self, tag: &str, data: Value) {
        self.ask("_minion_event", json!({"tag": tag, "data": data}));
    }

    /// The next job as it was sent, still sealed.
    pub fn sealed_job(&mut self) -> hostctl_value::Value {
        wait(self.jobs.as_mut().unwrap().next()).unwrap()
    }

    /// The next job, other than those of [`Minion::subscribe`].
    pub fn any_job(&mut self) -> Value {
        let job =
            to_json(&open_job(&self.sealed_job(), &self.session.grant.publish_key, None).unwrap());
        if job["fun"] == "test.hello" { self.any_job() } else { job }
    }

    /// As [`Minion::any_job`]. Asked meanwhile whether it is running a job, it says that it is.
    pub fn job(&mut self) -> Value {
        loop {
            let job = self.any_job();
            if job["fun"] != "saltutil.find_job" {
                return job;
            }
            self.answer(&job, json!({"jid": job["arg"][0]}), 0);
        }
    }

    pub fn answer(&mut self, job: &Value, value: Value, retcode: i64) {
        let fields = json!({"jid": job["jid"], "fun": job["fun"], "fun_args": job["arg"], "return": value, "retcode": retcode});
        self.ask("_return", fields);
    }

    /// Answers the next job, and gives it.
    pub fn serve(&mut self, value: Value) -> Value {
        let job = self.job();
        self.answer(&job, value, 0);
        job
    }
}

/// The return of a run of one state.
pub fn run_of(id: &str, result: Value, comment: &str) -> Value {
    let state = json!({"__id__": id, "__sls__": "a", "name": id, "result": result, "comment": comment, "changes": {}});
    json!({format!("test_|-{id}_|-{id}_|-nop"): state})
}
