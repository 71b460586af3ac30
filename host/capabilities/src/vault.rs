//! What Vault expects of a client: it logs in, renews its token, and tries again when told to.

use std::time::{Duration, Instant};

use hostctl_config::{AppRole, Vault};
use hostctl_sdk::http::{Request, Response};
use hostctl_value::{Map, Value, json, map};
use parking_lot::Mutex;

use crate::{Bounds, Error, Result};

/// The defaults of Salt's Vault extension.
const RETRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MINIMUM_TTL: u64 = 10;

/// How long a process runs before it looks at a token with no `minimum_ttl`. A short command is
/// thus spared a request.
const FIRST_LOOK: Duration = Duration::from_secs(5);

/// The time between looks at a token that does not expire, or that could not be looked up.
const IDLE_LOOK: u64 = 3600;

type Sender<'a> = &'a dyn Fn(&Request) -> Result<Response>;

/// One server's token, and when it is next due for renewal.
pub struct Session {
    settings: Vault,
    role_token: Mutex<Option<String>>,
    next_look: Mutex<Instant>,
}

impl Session {
    pub fn new(settings: Vault) -> Session {
        let wait = if settings.minimum_ttl.is_some() { Duration::ZERO } else { FIRST_LOOK };
        Session {
            settings,
            role_token: Mutex::default(),
            next_look: Mutex::new(Instant::now() + wait),
        }
    }

    pub fn send(&self, request: &Request, bounds: Bounds, send: Sender) -> Result<Response> {
        let send = |request: &Request| with_retries(request, bounds, send);
        let Some(role) = &self.settings.role else {
            self.keep_token_alive(&send)?;
            return send(request);
        };
        let send_with = |token: &str| send(&request.clone().header("X-Vault-Token", token));
        let earlier = self.role_token.lock().clone();
        // A token that has expired or is used up is refused like any other.
        if let Some(response) = earlier.map(|token| send_with(&token)).transpose()?
            && response.status != 403
        {
            return Ok(response);
        }
        let token = self.log_in(role, &send)?;
        *self.role_token.lock() = Some(token.clone());
        send_with(&token)
    }

    fn post(&self, path: &str, body: Map) -> Request {
        let body = json::write(&body.into(), &json::Style::default()).unwrap_or_default();
        Request::new("POST", format!("{}/v1/auth/{path}", self.settings.url)).body(body)
    }

    fn log_in(&self, role: &AppRole, send: Sender) -> Result<String> {
        let failed = |cause: &str| Error::failed("the AppRole login failed", cause);
        let secret_id = role.secret_id.as_ref().map(|id| id.reveal()).transpose()?;
        let body = map! { "role_id" => role.role_id.reveal()?, "secret_id" => secret_id };
        let response = send(&self.post(&format!("{}/login", role.mount), body))?;
        let answer = response.json().map_err(|error| failed(&error.message))?;
        let token = answer.get("auth").and_then(|auth| auth.get("client_token")?.as_str());
        token.map(String::from).ok_or_else(|| failed("the server's answer has no token"))
    }

    /// A token that may not look itself up or renew itself is used as it is.
    fn keep_token_alive(&self, send: Sender) -> Result<()> {
        let Vault { url, minimum_ttl, renew_increment, .. } = &self.settings;
        let Some(mut next_look) = self.next_look.try_lock() else { return Ok(()) };
        if Instant::now() < *next_look || *renew_increment == Value::Bool(false) {
            return Ok(());
        }
        let time_left = |response: Response, part, key| {
            let answer = response.json().ok()?;
            let part = answer
                .get(part)
                .filter(|part| part.get("renewable").is_some_and(Value::is_truthy))?;
            u64::try_from(part.get(key)?.as_int()?).ok()
        };
        let minimum = minimum_ttl.unwrap_or(MINIMUM_TTL);
        let mut ttl = time_left(
            send(&Request::new("GET", format!("{url}/v1/auth/token/lookup-self")))?,
            "data",
            "ttl",
        );
        if ttl.is_some_and(|ttl| ttl <= minimum) {
            let renewal =
                self.post("token/renew-self", map! { "increment" => renew_increment.clone() });
            ttl = time_left(send(&renewal)?, "auth", "lease_duration");
        }
        let wait = ttl.map_or(IDLE_LOOK, |ttl| ttl.saturating_sub(minimum).clamp(1, IDLE_LOOK));
        *next_look = Instant::now() + Duration::from_secs(wait);
        Ok(())
    }
}

/// Sends again while the server is behind (412), limits our rate (429) or has passing trouble.
fn with_retries(request: &Request, bounds: Bounds, send: Sender) -> Result<Response> {
    for attempt in 0..RETRIES {
        let response = send(request)?;
        let asked = response.headers.iter().find(|(name, _)| name == "retry-after");
        let asked = asked.and_then(|(_, seconds)| seconds.parse().ok()).map(Duration::from_secs);
        let pause = asked.unwrap_or_default().max(FIRST_PAUSE * 2u32.pow(attempt));
        if !matches!(response.status, 412 | 429 | 500 | 502..=504) || pause >= bounds.time_left()? {
            return Ok(response);
        }
        std::thread::sleep(pause);
    }
    send(request)
}
