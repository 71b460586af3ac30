//! Who is asking, for which minion, and with what body. Nothing is read for a stranger.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use hostctl_api::Identity;
use hostctl_records::check_minion_id;
use hostctl_tenants::{Job, Lease, Tenant};
use serde::de::DeserializeOwned;

use crate::App;
use crate::audit::Notes;
use crate::refusal::Refused;

/// What a waiting request costs beside its body.
const OVERHEAD: usize = 1024;

/// The holder of a valid token, with its tenant.
#[derive(Clone)]
pub struct Caller {
    pub app: Arc<App>,
    pub identity: Identity,
    pub tenant: Arc<Tenant>,
    pub asked: Instant,
    pub notes: Notes,
}

/// A caller who may speak for the minion in the path, and the request's body.
pub struct ForMinion {
    pub caller: Caller,
    pub minion: String,
    body: Bytes,
    _lease: Lease,
}

/// The token that a request gives.
pub fn bearer_token(parts: &Parts) -> Result<&str, Refused> {
    let given = parts
        .headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    given
        .map(|(_, token)| token.trim())
        .ok_or_else(|| unknown("the request needs `Authorization: Bearer TOKEN`"))
}

fn unknown(why: &str) -> Refused {
    Refused::new(StatusCode::UNAUTHORIZED, why)
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Refused;

    /// Refuses an operator's token, whose limits would mean nothing if it got any minion's pillar.
    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Caller, Refused> {
        let caller = Caller::of_any_token(parts, app).await?;
        match caller.identity.operator {
            Some(_) => Err(Refused::new(
                StatusCode::FORBIDDEN,
                "an operator's token is only for keys, jobs, events and runners",
            )),
            None => Ok(caller),
        }
    }
}

impl Caller {
    pub async fn of_any_token(parts: &Parts, app: &Arc<App>) -> Result<Caller, Refused> {
        let holder =
            app.records.holder(bearer_token(parts)?).await.map_err(Refused::of_database)?;
        let identity = holder.ok_or_else(|| unknown("the token is unknown, revoked or expired"))?;
        Caller::new(app, identity, parts.extensions.get())
    }

    pub fn new(
        app: &Arc<App>,
        identity: Identity,
        notes: Option<&Notes>,
    ) -> Result<Caller, Refused> {
        let notes = notes.cloned().unwrap_or_default();
        notes.edit().caller = Some(identity.clone());
        let tenant = app.current().tenants.get(&identity.tenant).cloned();
        let tenant = tenant.ok_or_else(|| unknown("the token's tenant is not on this server"))?;
        Ok(Caller { app: app.clone(), identity, tenant, asked: Instant::now(), notes })
    }

    /// Refuses a minion's token.
    pub fn require_tenant(&self) -> Result<(), Refused> {
        match self.identity.minion {
            Some(_) => Err(Refused::new(StatusCode::FORBIDDEN, "this needs the tenant's token")),
            None => Ok(()),
        }
    }

    /// Does `work` on a worker, in the tenant's turn, and counts its answer against the byte
    /// budget.
    pub async fn in_turn(
        &self,
        work: impl FnOnce(&Arc<Job>) -> Result<Vec<u8>, Refused> + Send + 'static,
    ) -> Result<Bytes, Refused> {
        let Caller { app, tenant, identity, .. } = self;
        let budget = tenant.byte_budget(&app.budget).clone();
        let work = move |job: &Arc<Job>| match work(job) {
            Err(_) if job.is_evicted() => Err(Refused::busy(
                "the server is short of memory (serve.memory_mb), and this request had the most",
            )),
            answer => Ok(Bytes::from_owner(budget.hold(answer?)?)),
        };
        let (answer, cpu_time) = app.scheduler.run(&tenant.name, tenant.share, work).await?;
        app.metrics.note_cpu(&tenant.name, cpu_time);
        answer.map_err(|refused| {
            if identity.minion.is_some() { refused.redacted_for_minion() } else { refused }
        })
    }
}

impl FromRequest<Arc<App>> for ForMinion {
    type Rejection = Refused;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<ForMinion, Refused> {
        let (mut parts, body) = request.into_parts();
        let caller = Caller::from_request_parts(&mut parts, app).await?;
        let Path(minion) = Path::<String>::from_request_parts(&mut parts, app)
            .await
            .map_err(Refused::malformed)?;
        check_minion_id(&minion).map_err(Refused::malformed)?;
        caller.notes.edit().subject = Some(minion.clone());
        if caller.identity.minion.as_ref().is_some_and(|own| *own != minion) {
            return Err(Refused::new(StatusCode::FORBIDDEN, "the token is another minion's"));
        }
        let (body, lease) = read_body(&caller, body).await?;
        Ok(ForMinion { caller, minion, body, _lease: lease })
    }
}

impl ForMinion {
    /// Parses the body, which must be a JSON object.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Refused> {
        parse_object(&self.body)
    }
}

/// Reads a request's body, within the server's limits and the tenant's budget.
pub async fn read_body(caller: &Caller, body: Body) -> Result<(Bytes, Lease), Refused> {
    let app = &caller.app;
    let (megabytes, seconds) = {
        let settings = &app.current().settings;
        (settings.request_mb, settings.request_seconds)
    };
    let limit = usize::from(megabytes.get()) << 20;
    let too_large = || {
        Refused::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is larger than {megabytes} MiB (serve.request_mb)"),
        )
    };
    let size = body.size_hint().exact().map_or(limit, |size| size as usize);
    if size > limit {
        return Err(too_large());
    }
    let lease = caller.tenant.byte_budget(&app.budget).lease(size + OVERHEAD)?;
    let read = tokio::time::timeout(
        Duration::from_secs(seconds.get().into()),
        axum::body::to_bytes(body, limit),
    )
    .await;
    let late = |_| {
        Refused::new(
            StatusCode::REQUEST_TIMEOUT,
            format!("the body took more than {seconds} s (serve.request_seconds)"),
        )
    };
    let body =
        read.map_err(late)?.map_err(|cause| match cause.into_inner().is::<axum::Error>() {
            true => Refused::malformed("its body is broken"),
            false => too_large(),
        })?;
    caller.notes.edit().is_body_read = true;
    Ok((body, lease))
}

/// Parses a body, which must be a JSON object.
pub fn parse_object<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refused> {
    // serde would also take a struct's fields from a list.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Refused::malformed("its body must be a JSON object"));
    }
    serde_json::from_slice(body).map_err(Refused::malformed)
}
