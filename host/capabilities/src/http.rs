//! HTTP to granted origins. Redirects are followed here, so that each one is checked and gets only
//! its own origin's credentials.

use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_config::{Origin, OriginName};
use hostctl_sdk::http::{Request, Response};
use hostctl_web::{Proxy, Trust};
use ureq::Agent;
use ureq::http::HeaderValue;
use url::Url;

use crate::{Bounds, Error, Result, vault};

const MAX_REDIRECTS: usize = 10;

/// `TRACE` would echo the credentials, and `CONNECT` would lead elsewhere.
const METHODS: [&str; 6] = ["DELETE", "GET", "HEAD", "PATCH", "POST", "PUT"];

/// These could send a request to another site on the same server, or hide a second one in it.
const RESERVED_HEADERS: [&str; 5] =
    ["connection", "content-length", "host", "transfer-encoding", "upgrade"];

pub struct Client(Vec<Server>);

struct Server {
    grant: Origin,
    agent: OnceLock<Agent>,
    vault: Option<vault::Session>,
}

impl Client {
    pub fn new(origins: &[Origin]) -> Client {
        let server = |grant: &Origin| Server {
            grant: grant.clone(),
            agent: OnceLock::new(),
            vault: grant.vault.clone().map(vault::Session::new),
        };
        Client(origins.iter().map(server).collect())
    }

    pub fn send(
        &self,
        mut request: Request,
        bounds: Bounds,
        refuse: impl Fn(&OriginName) -> Error,
    ) -> Result<Response> {
        if !METHODS.contains(&request.method.as_str()) {
            return Err(Error::Failed(format!("the method must be one of {}", METHODS.join(", "))));
        }
        let is_reserved = |name: &str| RESERVED_HEADERS.contains(&name.to_lowercase().as_str());
        if let Some((name, _)) = request.headers.iter().find(|(name, _)| is_reserved(name)) {
            return Err(Error::Failed(format!("a plugin may not set the header '{name}'")));
        }
        let invalid = |cause| Error::failed("a URL is not valid", cause);
        let mut url = Url::parse(&request.url).map_err(invalid)?;
        for _ in 0..=MAX_REDIRECTS {
            let origin = OriginName::of(&url)
                .ok_or_else(|| Error::Failed("a URL is not http or https".into()))?;
            let server = self.0.iter().find(|server| server.grant.origin == origin);
            let server = server.ok_or_else(|| refuse(&origin))?;
            _ = (url.set_username(""), url.set_password(None), url.set_fragment(None));
            request.url = url.to_string();
            let send = |request: &Request| server.send(request, bounds);
            let response = match &server.vault {
                Some(vault) => vault.send(&request, bounds, &send),
                None => send(&request),
            }?;
            let location = response.headers.iter().find(|(name, _)| name == "location");
            let Some((_, location)) =
                location.filter(|_| matches!(response.status, 301..=303 | 307 | 308))
            else {
                return Ok(response);
            };
            url = url.join(location).map_err(invalid)?;
            if response.status < 307 && request.method != "HEAD" {
                (request.method, request.body) = ("GET".into(), vec![]);
            }
            if OriginName::of(&url) != Some(origin) {
                request.headers.retain(|(name, _)| name.eq_ignore_ascii_case("accept"));
            }
        }
        Err(Error::Failed(format!("there were more than {MAX_REDIRECTS} redirects")))
    }
}

impl Server {
    fn send(&self, request: &Request, bounds: Bounds) -> Result<Response> {
        let failed = |error| match error {
            ureq::Error::Timeout(_) => Error::TooSlow(bounds.time),
            // These can quote the URL or what the server sent.
            ureq::Error::Protocol(_) => Error::failed(&self.grant.origin, "its answer is not HTTP"),
            ureq::Error::BadUri(_) => Error::failed(&self.grant.origin, "a URL is not valid"),
            ureq::Error::Io(cause) => Error::failed(&self.grant.origin, cause),
            other => Error::failed(&self.grant.origin, other),
        };
        let builder = ureq::http::Request::builder().method(&*request.method).uri(&request.url);
        let builder = request
            .headers
            .iter()
            .fold(builder, |builder, (name, value)| builder.header(name, value));
        let (mut head, ()) = builder.body(()).map_err(|cause| failed(cause.into()))?.into_parts();
        for (name, value) in self.credentials()? {
            let invalid = || Error::Failed(format!("the granted header '{name}' is not valid"));
            let name: ureq::http::HeaderName = name.parse().map_err(|_| invalid())?;
            head.headers.insert(name, HeaderValue::try_from(value).map_err(|_| invalid())?);
        }
        let (agent, time) = (self.agent()?, Some(bounds.time_left()?));
        let sent = if request.body.is_empty() {
            let request = ureq::http::Request::from_parts(head, ());
            agent.run(agent.configure_request(request).timeout_global(time).build())
        } else {
            let request = ureq::http::Request::from_parts(head, &request.body);
            agent.run(agent.configure_request(request).timeout_global(time).build())
        };
        let (head, body) = sent.map_err(failed)?.into_parts();
        let headers = head.headers.iter().map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())
        });
        Ok(Response {
            status: head.status.as_u16(),
            headers: headers.collect(),
            body: bounds.read(body.into_reader(), |cause| failed(cause.into()))?,
        })
    }

    fn credentials(&self) -> Result<Vec<(&str, String)>> {
        let mut headers = Vec::new();
        if let Some(user) = &self.grant.username {
            let password =
                self.grant.password.as_ref().map(|password| password.reveal()).transpose()?;
            let pair = BASE64_STANDARD.encode(format!("{user}:{}", password.unwrap_or_default()));
            headers.push(("Authorization", format!("Basic {pair}")));
        }
        for (name, value) in &self.grant.headers {
            headers.push((name, value.reveal()?));
        }
        Ok(headers)
    }

    fn agent(&self) -> Result<&Agent> {
        if let Some(agent) = self.agent.get() {
            return Ok(agent);
        }
        let Origin { origin, ca_file, ca_text, insecure, proxy, .. } = &self.grant;
        let trust = match (ca_file, ca_text) {
            _ if *insecure => Trust::Anything,
            (Some(file), _) => Trust::File(file),
            (_, Some(text)) => Trust::Text(text),
            _ => Trust::System,
        };
        let proxy = proxy
            .as_ref()
            .map(|proxy| proxy.reveal())
            .transpose()?
            .map_or(Proxy::FromEnvironment, Proxy::Given);
        let url = Url::parse(&origin.to_string()).map_err(|cause| Error::failed(origin, cause))?;
        let agent = hostctl_web::client(&url, trust, &proxy, Agent::config_builder())?;
        Ok(self.agent.get_or_init(|| agent))
    }
}
