//! The routes, from which the OpenAPI document is made.

use std::sync::Arc;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use hostctl_api::{Identity, LastRun, Question, Refusal, Run};
use serde::Deserialize;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::{IntoParams, IntoResponses, OpenApi};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::{Caller, ForMinion};
use crate::answers::{self, FileName, Wanted};
use crate::refusal::Refused;
use crate::{App, audit, operator_routes};

type Answer = Result<Response, Refused>;

const JSON: &str = "application/json";
const YAML: &str = "application/yaml";

#[derive(OpenApi)]
#[openapi(info(title = "hostctl"), security(("token" = [])), components(schemas(Refusal)))]
struct Api;

#[derive(IntoResponses)]
#[expect(dead_code, reason = "it is only for the document")]
pub enum Refusals {
    /// The request is malformed.
    #[response(status = 400)]
    Malformed(Refusal),
    /// The token is missing, unknown, revoked or expired.
    #[response(status = 401)]
    Unknown(Refusal),
    /// The token is not good for this.
    #[response(status = 403)]
    Forbidden(Refusal),
    /// There is no such thing.
    #[response(status = 404)]
    Missing(Refusal),
    /// The body came too slowly.
    #[response(status = 408)]
    Slow(Refusal),
    /// The body is too large.
    #[response(status = 413)]
    Large(Refusal),
    /// The tenant's trees do not compile.
    #[response(status = 422)]
    Faulty(Refusal),
    /// The tenant has used its share. Ask again after `Retry-After`.
    #[response(status = 429)]
    Busy(Refusal),
    /// The server cannot use its database or its audit log. Ask again after `Retry-After`.
    #[response(status = 503)]
    Down(Refusal),
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it is only for the document")]
struct MinionId {
    /// At most 255 bytes. With a minion's token, it must be that minion's.
    #[param(
        min_length = 1,
        max_length = 255,
        pattern = r"^[^/\\\x00-\x1f\x7f-\x9f]+$",
        example = "web1"
    )]
    id: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Page {
    /// The last minion of the page before.
    after: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Piece {
    /// The answer is up to 16 MiB from this byte on.
    offset: Option<u64>,
}

pub fn typed(kind: &'static str, body: impl IntoResponse) -> Response {
    ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "no-store")], body).into_response()
}

/// Compile a minion's pillar
#[utoipa::path(post, path = "/v1/minions/{id}/pillar", params(MinionId), request_body = Question, responses(
    (status = 200, description = "The pillar. YAML keeps bytes, and keys that are not text.",
        content((Object = "application/json"), (Object = "application/yaml"))),
    Refusals,
))]
async fn pillar(headers: HeaderMap, request: ForMinion) -> Answer {
    let is_yaml = headers.get(header::ACCEPT).is_some_and(|accepted| accepted == YAML);
    let (kind, wanted) =
        if is_yaml { (YAML, Wanted::PillarAsYaml) } else { (JSON, Wanted::Pillar) };
    Ok(typed(kind, answers::compiled(request, wanted).await?))
}

/// Compile a minion's states, with no probes or commands
#[utoipa::path(post, path = "/v1/minions/{id}/states", params(MinionId), request_body = Question, responses(
    (status = 200, description = "What `hostctl render --root states` gives", body = serde_json::Value),
    Refusals,
))]
async fn states(request: ForMinion) -> Answer {
    Ok(typed(JSON, answers::compiled(request, Wanted::States).await?))
}

/// Get what a minion needs to render its own states
#[utoipa::path(post, path = "/v1/minions/{id}/bundle", params(MinionId), request_body = Question, responses(
    (status = 200, content_type = "application/cbor",
        description = "A map of `pillar`, `grains`, `tops`, `settings`, `plugins`, and `files` by environment and path"),
    Refusals,
))]
async fn bundle(request: ForMinion) -> Answer {
    Ok(typed("application/cbor", answers::compiled(request, Wanted::Bundle).await?))
}

/// Get a file of the state root
#[utoipa::path(get, path = "/v1/files", params(FileName), responses(
    (status = 200, description = "Its content", content_type = "application/octet-stream"),
    (status = 409, description = "It has changed or is gone", body = Refusal),
    Refusals,
))]
async fn file(caller: Caller, name: Result<Query<FileName>, QueryRejection>) -> Answer {
    let Query(name) = name.map_err(Refused::malformed)?;
    Ok(typed("application/octet-stream", answers::file(caller, name).await?))
}

/// Get a piece of one of the renderers and modules that a bundle lists
#[utoipa::path(get, path = "/v1/plugins/{name}", params(("name" = String, Path, example = "py"), Piece), responses(
    (status = 200, description = "That part of the component", content_type = "application/octet-stream"),
    Refusals,
))]
async fn plugin(
    caller: Caller,
    name: Result<Path<String>, PathRejection>,
    piece: Result<Query<Piece>, QueryRejection>,
) -> Answer {
    let (Path(name), Query(Piece { offset })) =
        (name.map_err(Refused::malformed)?, piece.map_err(Refused::malformed)?);
    Ok(typed("application/octet-stream", answers::plugin(caller, name, offset.unwrap_or(0)).await?))
}

/// Report a minion's run
#[utoipa::path(post, path = "/v1/minions/{id}/run", params(MinionId), request_body = Run, responses(
    (status = 204, description = "It is the minion's last run now"),
    Refusals,
))]
async fn report(request: ForMinion) -> Answer {
    let ForMinion { caller: Caller { app, tenant, .. }, minion, .. } = &request;
    let kept = app.records.keep_run(&tenant.name, minion, request.parse()?).await;
    kept.map_err(Refused::of_database)?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// Get a minion's last run
#[utoipa::path(get, path = "/v1/minions/{id}/run", params(MinionId), responses(
    (status = 200, description = "Its report", body = LastRun),
    Refusals,
))]
async fn last_run(
    ForMinion { caller: Caller { app, tenant, .. }, minion, .. }: ForMinion,
) -> Answer {
    let found = app.records.run_of(&tenant.name, &minion).await.map_err(Refused::of_database)?;
    let found = found
        .ok_or_else(|| Refused::new(StatusCode::NOT_FOUND, "the minion has reported no run"))?;
    Ok(Json(found).into_response())
}

/// List each minion's last run, with the tenant's token
#[utoipa::path(get, path = "/v1/runs", params(Page), responses(
    (status = 200, description = "Up to 1,000, in order of minion", body = [LastRun]),
    Refusals,
))]
async fn runs(caller: Caller, page: Result<Query<Page>, QueryRejection>) -> Answer {
    caller.require_tenant()?;
    // PostgreSQL's text cannot hold it, and no id has it.
    let after = page.map_err(Refused::malformed)?.0.after.unwrap_or_default().replace('\0', "");
    let runs = caller.app.records.runs(&caller.tenant.name, &after).await;
    let runs = runs.map_err(Refused::of_database)?;
    let text = serde_json::to_vec(&runs).expect("a report is plain data");
    Ok(typed(
        JSON,
        axum::body::Bytes::from_owner(caller.tenant.byte_budget(&caller.app.budget).hold(text)?),
    ))
}

/// Fetch the tenant's git remotes now, with the tenant's token
#[utoipa::path(post, path = "/v1/fetch", responses(
    (status = 204, description = "This replica has their commits"),
    (status = 502, description = "A remote did not answer", body = Refusal),
    Refusals,
))]
async fn fetch(caller: Caller) -> Answer {
    caller.require_tenant()?;
    let Caller { app, tenant, .. } = caller.clone();
    let failed = || {
        Refused::new(
            StatusCode::BAD_GATEWAY,
            "a remote could not be fetched; the server's log says why",
        )
    };
    caller.in_turn(move |_| app.fetch(&tenant).then(Vec::new).ok_or_else(failed)).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// Say whose token this is
#[utoipa::path(get, path = "/v1/token", responses(
    (status = 200, description = "Its holder", body = Identity),
    Refusals,
))]
async fn token(
    State(app): State<Arc<App>>,
    parts: axum::http::request::Parts,
) -> Result<Json<Identity>, Refused> {
    Ok(Json(Caller::of_any_token(&parts, &app).await?.identity))
}

/// Get the tenant's own metrics, with the tenant's token
#[utoipa::path(get, path = "/v1/metrics", responses(
    (status = 200, description = "For Prometheus", content_type = "application/openmetrics-text"),
    Refusals,
))]
async fn own_metrics(caller: Caller) -> Answer {
    caller.require_tenant()?;
    Ok(metrics(&caller.app, Some(&caller.tenant.name)).await)
}

async fn metrics(app: &App, tenant: Option<&str>) -> Response {
    app.count_minions(tenant).await;
    typed(
        "application/openmetrics-text; version=1.0.0; charset=utf-8",
        app.metrics.text(&app.scheduler, tenant),
    )
}

/// Say that the process is alive
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, description = "It is", body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// Say whether requests should come here
#[utoipa::path(get, path = "/readyz", security(()), responses(
    (status = 200, description = "They should", body = String),
    (status = 503, description = "It is stopping, or cannot use its database or audit log", body = Refusal),
))]
async fn readiness(State(app): State<Arc<App>>) -> Result<&'static str, Refused> {
    if *app.is_stopping.borrow() {
        return Err(Refused::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"));
    }
    app.audit.check()?;
    app.records.ping().await.map(|()| "ok\n").map_err(Refused::of_database)
}

fn probes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(health)).routes(routes!(readiness))
}

pub fn public(app: &Arc<App>) -> Router {
    let (router, mut document) = OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(pillar))
        .routes(routes!(states))
        .routes(routes!(bundle))
        .routes(routes!(file))
        .routes(routes!(plugin))
        .routes(routes!(report, last_run))
        .routes(routes!(runs))
        .routes(routes!(fetch))
        .routes(routes!(token))
        .routes(routes!(own_metrics))
        .merge(operator_routes::all())
        .merge(probes())
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let document =
        axum::body::Bytes::from(document.to_pretty_json().expect("the document is plain data"));
    router
        .route("/v1/openapi.json", get(async move || typed(JSON, document)))
        .fallback(async || {
            Refused::new(StatusCode::NOT_FOUND, "there is no such route; see /v1/openapi.json")
        })
        .layer(middleware::from_fn_with_state(app.clone(), audit::observe))
        .with_state(app.clone())
}

/// It names every tenant, so it has an address of its own.
pub fn for_operator(app: &Arc<App>) -> Router {
    let all = async |State(app): State<Arc<App>>| metrics(&app, None).await;
    Router::from(probes()).route("/metrics", get(all)).with_state(app.clone())
}
