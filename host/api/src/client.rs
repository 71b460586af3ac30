//! Asks a server, again and again while the trouble may pass.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use hostctl_web::{Proxy, Trust};
use serde::Serialize;
use ureq::http::{HeaderValue, Request};
use url::{Host, Url};

use crate::{Identity, Refusal, Run};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// A burst can keep a request in the server's queue for a while.
const ANSWER_TIME: Duration = Duration::from_mins(5);
const MAX_ANSWER: u64 = 2 << 30;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    #[error("{0}")]
    Setting(String),
    #[error("cannot reach the server: {cause}")]
    Unreachable { cause: String, may_pass: bool },
    #[error("the server answered {status}: {refusal}")]
    Refused { status: u16, refusal: Refusal, retry_after: Duration },
    #[error("the server's answer is not whole")]
    Damaged,
    #[error("it has changed on the server since this run began; run again")]
    Changed,
    #[error("cannot keep the server's files: {0}")]
    Cache(#[from] std::io::Error),
}

impl ClientError {
    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            ClientError::Unreachable { may_pass: true, .. }
                | ClientError::Refused { status: 408 | 409 | 429 | 502..=504, .. }
                | ClientError::Damaged
        )
    }
}

pub struct Connection {
    pub url: String,
    pub token: String,
    pub ca_file: Option<PathBuf>,
    pub allows_plain_http: bool,
    pub retries: usize,
}

#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    base: Url,
    authorization: HeaderValue,
    retries: usize,
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn unreachable(error: ureq::Error) -> ClientError {
    // rustls reports a certificate that it refuses as invalid data.
    let may_pass = !matches!(error, ureq::Error::Tls(_))
        && !matches!(&error, ureq::Error::Io(cause) if cause.kind() == ErrorKind::InvalidData);
    ClientError::Unreachable { cause: error.to_string(), may_pass }
}

impl Client {
    pub fn new(
        Connection { url, token, ca_file, allows_plain_http, retries }: Connection,
    ) -> Result<Client, ClientError> {
        let wrong = |problem: &str| ClientError::Setting(problem.into());
        let base = Url::parse(&url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let base =
            base.ok_or_else(|| wrong("the server's URL must start with https:// or http://"))?;
        let is_encrypted = base.scheme() == "https";
        if !(is_encrypted || is_loopback(&base) || allows_plain_http) {
            return Err(wrong(
                "plain HTTP would show the token and the pillar to the network; use https://, or pass --plain-http",
            ));
        }
        let authorization = HeaderValue::try_from(format!("Bearer {}", token.trim()));
        let proxy = if is_loopback(&base) { Proxy::Never } else { Proxy::FromEnvironment };
        let config = ureq::Agent::config_builder().timeout_connect(Some(CONNECT_TIME));
        let agent = hostctl_web::client(
            &base,
            Trust::in_file_or_system(ca_file.as_deref()),
            &proxy,
            config,
        );
        let agent = agent.map_err(|cause| wrong(&cause.to_string()))?;
        let authorization =
            authorization.map_err(|_| wrong("the token must be one line of text"))?;
        Ok(Client { agent, base, authorization, retries })
    }

    pub fn identity(&self) -> Result<Identity, ClientError> {
        self.retrying(|| {
            let answer = self.send("GET", self.url(&["token"]), ())?;
            serde_json::from_slice(&answer).map_err(|_| ClientError::Damaged)
        })
    }

    pub fn report(&self, minion: &str, run: &Run) -> Result<(), ClientError> {
        self.retrying(|| self.post(minion, "run", run).map(drop))
    }

    pub(crate) fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .push("v1")
            .extend(path);
        url
    }

    pub(crate) fn post(
        &self,
        minion: &str,
        route: &str,
        body: &impl Serialize,
    ) -> Result<Vec<u8>, ClientError> {
        let body =
            serde_json::to_vec(body).map_err(|cause| ClientError::Setting(cause.to_string()))?;
        self.send("POST", self.url(&["minions", minion, route]), body)
    }

    pub(crate) fn send(
        &self,
        method: &str,
        url: Url,
        body: impl ureq::AsSendBody,
    ) -> Result<Vec<u8>, ClientError> {
        let mut answer = self.open(method, url, body, Some(ANSWER_TIME))?;
        answer.with_config().limit(MAX_ANSWER).read_to_vec().map_err(unreachable)
    }

    /// As [`Client::send`], for an answer that may take any time.
    pub(crate) fn stream(
        &self,
        method: &str,
        url: Url,
        body: Vec<u8>,
    ) -> Result<ureq::BodyReader<'static>, ClientError> {
        self.open(method, url, body, None).map(ureq::Body::into_reader)
    }

    fn open(
        &self,
        method: &str,
        url: Url,
        body: impl ureq::AsSendBody,
        time: Option<Duration>,
    ) -> Result<ureq::Body, ClientError> {
        let request = Request::builder().method(method).uri(url.as_str());
        let request = request
            .header("Authorization", &self.authorization)
            .header("Content-Type", "application/json");
        let request =
            request.body(body).map_err(|cause| ClientError::Setting(cause.to_string()))?;
        let request = self.agent.configure_request(request).timeout_global(time).build();
        let (head, mut body) = self.agent.run(request).map_err(unreachable)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let bytes = body.read_to_vec().map_err(unreachable)?;
        // A proxy's answer is not ours.
        let bare = |_| Refusal {
            error: head.status.canonical_reason().unwrap_or_default().into(),
            ..Refusal::default()
        };
        let seconds =
            head.headers.get("Retry-After").and_then(|value| value.to_str().ok()?.parse().ok());
        Err(ClientError::Refused {
            status: head.status.as_u16(),
            refusal: serde_json::from_slice(&bytes).unwrap_or_else(bare),
            retry_after: Duration::from_secs(seconds.unwrap_or(0)).min(MAX_PAUSE),
        })
    }

    pub(crate) fn retrying<T>(
        &self,
        attempt: impl Fn() -> Result<T, ClientError>,
    ) -> Result<T, ClientError> {
        let pauses = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(FIRST_PAUSE)
            .with_max_delay(MAX_PAUSE);
        for mut pause in pauses.with_max_times(self.retries).build() {
            let error = match attempt() {
                Err(error) if error.may_pass() => error,
                settled => return settled,
            };
            if let ClientError::Refused { retry_after, .. } = error {
                pause += retry_after;
            }
            tracing::warn!("{error}; trying again in {:.1} s", pause.as_secs_f64());
            std::thread::sleep(pause);
        }
        attempt()
    }
}
