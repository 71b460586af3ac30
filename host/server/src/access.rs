//! Who is asking, for which minion, and with what body. Nothing is read for a stranger.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use hostctl_api::Identity;
use hostctl_records::{RecordsError, check_minion_id};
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

impl App {
    /// Logs a failure of the database, and gives a refusal without the cause, which is for the
    /// operator alone.
    pub fn database_unavailable(&self, cause: RecordsError) -> Refused {
        tracing::error!("{cause}");
        Refused::new(StatusCode::SERVICE_UNAVAILABLE, "the server cannot use its database")
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Caller, Refused> {
        let unknown = |why| Refused::new(StatusCode::UNAUTHORIZED, why);
        let given = parts
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let (_, token) =
            given.ok_or_else(|| unknown("the request needs `Authorization: Bearer TOKEN`"))?;
        let holder = app
            .records
            .holder(token.trim())
            .await
            .map_err(|cause| app.database_unavailable(cause))?;
        let identity = holder.ok_or_else(|| unknown("the token is unknown, revoked or expired"))?;
        let notes = parts.extensions.get::<Notes>().cloned().unwrap_or_default();
        notes.edit().caller = Some(identity.clone());
        let tenant = app.current().tenants.get(&identity.tenant).cloned();
        let tenant = tenant.ok_or_else(|| unknown("the token's tenant is not on this server"))?;
        Ok(Caller { app: app.clone(), identity, tenant, asked: Instant::now(), notes })
    }
}

impl Caller {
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
        Ok(ForMinion { caller, minion, body, _lease: lease })
    }
}

impl ForMinion {
    /// Parses the body, which must be a JSON object.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Refused> {
        // serde would also take a struct's fields from a list.
        if !self.body.trim_ascii_start().starts_with(b"{") {
            return Err(Refused::malformed("its body must be a JSON object"));
        }
        serde_json::from_slice(&self.body).map_err(Refused::malformed)
    }
}
