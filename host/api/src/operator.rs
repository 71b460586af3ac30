//! An operator's requests to a master: through its socket on the same machine, or over HTTP.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hostctl_value::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::{
    Client, ClientError, Datum, Event, HistoryEntry, HistoryFilter, Invocation, JobDetail,
    KeyChange, KeyList, NewJob, Published, Return,
};

/// The header in which a caller on the socket names its tenant.
pub const TENANT_HEADER: &str = "hostctl-tenant";
/// The header in which a caller on the socket says on whose behalf it acts.
pub const SENDER_HEADER: &str = "hostctl-sender";
/// How long the wait for a job's returns goes on while the master is down.
const OUTAGE: Duration = Duration::from_secs(60);

type Result<T> = std::result::Result<T, ClientError>;
type Body = Box<dyn BufRead>;

/// A master, as its operator reaches it.
#[derive(Clone)]
pub enum Operator {
    Local { socket: PathBuf, tenant: String, sender: Option<String> },
    Remote(Client),
}

fn broken(cause: io::Error) -> ClientError {
    ClientError::Unreachable { cause: cause.to_string(), may_pass: true }
}

/// Asks in HTTP/1.0, whose answer simply ends with the connection.
fn ask_socket(socket: &Path, head: &str, body: &[u8]) -> Result<Body> {
    let mut stream = UnixStream::connect(socket).map_err(|cause| {
        let advice = "is `hostctl serve --salt-minions` running with this config, as this user?";
        broken(io::Error::other(format!("{}: {cause}; {advice}", socket.display())))
    })?;
    let head = format!("{head}content-length: {}\r\n\r\n", body.len());
    // A server that refuses a body may answer without reading it.
    _ = stream.write_all(&[head.as_bytes(), body].concat());
    let mut answer = BufReader::new(stream);
    let mut head = answer.by_ref().lines().map_while(io::Result::ok);
    let status = head.next().and_then(|line| line.split(' ').nth(1)?.parse().ok());
    let status: u16 = head.find(String::is_empty).and(status).ok_or(ClientError::Damaged)?;
    if status < 300 {
        return Ok(Box::new(answer));
    }
    let refusal = serde_json::from_reader(answer).map_err(|_| ClientError::Damaged)?;
    Err(ClientError::Refused { status, refusal, retry_after: Duration::ZERO })
}

/// A stream of JSON, an item on each line. An empty line is the server's sign of life.
pub struct Lines(Body);

impl Lines {
    /// The next item, or `None` for a sign of life. The end of the stream is an error.
    pub fn read<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let mut line = String::new();
        self.0.read_line(&mut line).map_err(broken)?;
        match line.strip_suffix('\n') {
            None => Err(broken(io::Error::other("it has ended the stream"))),
            Some("") => Ok(None),
            Some(item) => serde_json::from_str(item).map_err(|_| ClientError::Damaged),
        }
    }
}

impl Operator {
    /// Sends one request, which is a POST if it has a body. It is never repeated.
    fn open(
        &self,
        path: &[&str],
        query: &[(&str, Option<String>)],
        body: Option<Vec<u8>>,
    ) -> Result<Body> {
        let mut url = match self {
            Operator::Remote(client) => client.url(path),
            Operator::Local { .. } => {
                let mut url = Url::parse("http://localhost/v1").expect("it is a URL");
                url.path_segments_mut().expect("it has a path").extend(path);
                url
            }
        };
        for (name, value) in query.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)))
        {
            url.query_pairs_mut().append_pair(name, value);
        }
        let (method, body) =
            (if body.is_some() { "POST" } else { "GET" }, body.unwrap_or_default());
        match self {
            Operator::Remote(client) => {
                Ok(Box::new(BufReader::new(client.stream(method, url, body)?)))
            }
            Operator::Local { socket, tenant, sender } => {
                let mut head =
                    format!("{method} {} HTTP/1.0\r\n", &url[url::Position::BeforePath..]);
                for (name, value) in
                    [(TENANT_HEADER, Some(tenant)), (SENDER_HEADER, sender.as_ref())]
                {
                    head.extend(
                        value.map(|value| format!("{name}: {}\r\n", value.escape_default())),
                    );
                }
                ask_socket(socket, &head, &body)
            }
        }
    }

    fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, Option<String>)],
    ) -> Result<T> {
        parsed(self.open(path, query, None)?)
    }

    fn post<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        let body =
            serde_json::to_vec(body).map_err(|cause| ClientError::Setting(cause.to_string()))?;
        parsed(self.open(&[route], &[], Some(body))?)
    }

    /// Whether a master has been started for the tenant's minions. One that has crashed, or is out
    /// of reach, counts: its minions must not be passed over in silence.
    pub fn serves_minions(&self) -> bool {
        let is_absent = matches!(self, Operator::Local { socket, .. } if !socket.exists());
        let nobody = [("until", Some("0".into()))];
        !is_absent
            && !matches!(
                self.open(&["jobs"], &nobody, None),
                Err(ClientError::Refused { status: 404, .. })
            )
    }

    pub fn keys(&self) -> Result<KeyList> {
        self.get(&["keys"], &[])
    }

    /// Gives the ids whose keys it changed.
    pub fn change_keys(&self, change: &KeyChange) -> Result<Vec<String>> {
        self.post("keys", change)
    }

    pub fn publish(&self, job: &NewJob) -> Result<Published> {
        self.post("jobs", job)
    }

    pub fn job(&self, jid: &str) -> Result<JobDetail> {
        self.get(&["jobs", jid], &[])
    }

    pub fn history(&self, mut filter: HistoryFilter) -> Result<Vec<HistoryEntry>> {
        let mut all = Vec::new();
        loop {
            let HistoryFilter { minion, outcome, since, until, after } = filter.clone();
            let outcome = outcome.map(|outcome| outcome.to_string());
            let query = [
                ("minion", minion),
                ("outcome", outcome),
                ("since", since),
                ("until", until),
                ("after", after),
            ];
            let page: Vec<HistoryEntry> = self.get(&["jobs"], &query)?;
            let Some(last) = page.last() else { return Ok(all) };
            (filter.since, filter.after) = (Some(last.jid.clone()), Some(last.minion.clone()));
            all.extend(page);
        }
    }

    /// Gives `each` one answer for each of a job's `minions`, as it comes. A minion that is silent
    /// for `timeout` seconds, and is not running the job, is missing. The wait outlasts a restart.
    pub fn wait(
        &self,
        jid: &str,
        minions: &[String],
        timeout: Option<u32>,
        mut each: impl FnMut(Return),
    ) -> Result<()> {
        let mut awaited: std::collections::HashSet<_> = minions.iter().collect();
        let (query, mut last_heard) =
            ([("timeout", timeout.map(|count| count.to_string()))], Instant::now());
        loop {
            let mut follow = || {
                let mut lines = Lines(self.open(&["jobs", jid, "returns"], &query, None)?);
                while !awaited.is_empty() {
                    let answer = lines.read::<Return>()?;
                    last_heard = Instant::now();
                    answer.filter(|answer| awaited.remove(&answer.minion)).map(&mut each);
                }
                Ok::<_, ClientError>(())
            };
            match follow() {
                Err(cause) if cause.may_pass() && last_heard.elapsed() < OUTAGE => {
                    std::thread::sleep(Duration::from_millis(500));
                }
                ended => return ended,
            }
        }
    }

    /// Subscribes to the events whose tags match a glob. Each item is an [`Event`].
    pub fn events(&self, tag: &str) -> Result<Lines> {
        self.open(&["events"], &[("tag", Some(tag.into()))], None).map(Lines)
    }

    /// Gives `each` the events that match until it says false, or until `deadline`.
    pub fn watch(
        &self,
        tag: &str,
        deadline: Option<Instant>,
        mut each: impl FnMut(Option<Event>) -> bool,
    ) -> Result<()> {
        let mut lines = self.events(tag)?;
        while deadline.is_none_or(|end| Instant::now() < end) && each(lines.read()?) {}
        Ok(())
    }

    pub fn runner(&self, call: &Invocation) -> Result<Value> {
        self.post("runners", call).map(|Datum(value)| value)
    }
}

fn parsed<T: DeserializeOwned>(mut body: Body) -> Result<T> {
    let mut bytes = Vec::new();
    body.read_to_end(&mut bytes).map_err(broken)?;
    serde_json::from_slice(&bytes).map_err(|_| ClientError::Damaged)
}
