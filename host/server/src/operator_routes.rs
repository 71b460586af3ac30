//! The routes for keys, jobs, events and runners.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, Request};
use axum::response::Response;
use hostctl_api::{
    Datum, Event, HistoryEntry, HistoryFilter, Invocation, JobDetail, KeyChange, KeyList, NewJob,
    Published, Return,
};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::operators::{CHECK_PAUSE, Operator};
use crate::refusal::Refused;
use crate::routes::{Refusals, typed};

type Answer = Result<Response, Refused>;

const JSON_LINES: &str = "application/jsonl";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// Seconds after which a silent minion is asked whether it is still running the job.
    timeout: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Tags {
    /// A glob. The default is `*`.
    tag: Option<String>,
}

fn json(answer: impl Serialize) -> Answer {
    Ok(typed("application/json", Json(answer)))
}

fn line(item: &impl Serialize) -> String {
    serde_json::to_string(item).unwrap_or_default() + "\n"
}

/// Answers with the lines that `produce` sends, and an empty line each second as a sign of life.
fn stream<F: Future + Send + 'static>(
    operator: Operator,
    produce: impl FnOnce(mpsc::Sender<String>) -> F,
) -> Answer {
    let (sender, mut lines) = mpsc::channel(16);
    let produced = produce(sender.clone());
    let signs_of_life = async move {
        while operator.may_go_on().await && sender.send("\n".into()).await.is_ok() {
            tokio::time::sleep(CHECK_PAUSE).await;
        }
    };
    tokio::spawn(async {
        tokio::select! { _ = produced => {}, () = signs_of_life => {} }
    });
    let body = futures_util::stream::poll_fn(move |context| {
        lines.poll_recv(context).map(|line| line.map(Ok::<_, Infallible>))
    });
    Ok(typed(JSON_LINES, Body::from_stream(body)))
}

/// List the minions' keys, with an operator's token
#[utoipa::path(get, path = "/v1/keys", responses((status = 200, description = "All of them", body = KeyList), Refusals))]
async fn keys(operator: Operator) -> Answer {
    operator.require_unlimited()?;
    json(operator.master.keys().await?)
}

/// Accept, reject or delete keys, with an operator's token
#[utoipa::path(post, path = "/v1/keys", request_body = KeyChange, responses(
    (status = 200, description = "The ids whose keys have changed", body = [String]),
    Refusals,
))]
async fn change_keys(operator: Operator, request: Request) -> Answer {
    operator.require_unlimited()?;
    let (change, Operator { master, sender, .. }) = (operator.body(request).await?, operator);
    to_the_end(async move { master.change_keys(&sender, &change).await }).await
}

/// Does work that must not stop halfway if its caller leaves.
async fn to_the_end<T: Serialize + Send + 'static>(
    work: impl Future<Output = Result<T, hostctl_master::MasterError>> + Send + 'static,
) -> Answer {
    json(tokio::spawn(work).await.map_err(|_| hostctl_tenants::TenantError::Crashed)??)
}

/// Send a job to minions, with an operator's token
#[utoipa::path(post, path = "/v1/jobs", request_body = NewJob, responses(
    (status = 200, description = "Where it went", body = Published),
    Refusals,
))]
async fn publish(operator: Operator, request: Request) -> Answer {
    let (job, Operator { master, sender, .. }) = (operator.body(request).await?, operator);
    to_the_end(async move { master.publish(&sender, &job).await }).await
}

/// List what jobs and runs did on each minion, with an operator's token
#[utoipa::path(get, path = "/v1/jobs", params(HistoryFilter), responses(
    (status = 200, description = "Up to 1,000, in order of jid and minion", body = [HistoryEntry]),
    Refusals,
))]
async fn history(
    operator: Operator,
    filter: Result<Query<HistoryFilter>, QueryRejection>,
) -> Answer {
    json(operator.master.history(&operator.sender, &filter.map_err(Refused::malformed)?.0).await?)
}

/// Get a job and its returns so far, with an operator's token
#[utoipa::path(get, path = "/v1/jobs/{jid}", params(("jid" = String, Path)), responses(
    (status = 200, description = "The job", body = JobDetail),
    Refusals,
))]
async fn job(operator: Operator, jid: Result<Path<String>, PathRejection>) -> Answer {
    json(operator.master.job(&operator.sender, &jid.map_err(Refused::malformed)?.0).await?)
}

/// Wait for a job's returns, with an operator's token
#[utoipa::path(get, path = "/v1/jobs/{jid}/returns", params(("jid" = String, Path), Wait), responses(
    (status = 200, description = "A line for each minion, and empty lines", body = Return, content_type = "application/jsonl"),
    Refusals,
))]
async fn returns(
    operator: Operator,
    jid: Result<Path<String>, PathRejection>,
    wait: Result<Query<Wait>, QueryRejection>,
) -> Answer {
    let (Path(jid), Query(Wait { timeout })) =
        (jid.map_err(Refused::malformed)?, wait.map_err(Refused::malformed)?);
    let mut waiter = operator.master.wait(&operator.sender, &jid, timeout).await?;
    stream(operator, async move |lines| {
        while let Ok(Some(answer)) =
            waiter.next().await.inspect_err(|cause| tracing::error!("{cause}"))
        {
            _ = lines.send(line(&answer)).await;
        }
    })
}

/// Follow the tenant's events, with an operator's token
#[utoipa::path(get, path = "/v1/events", params(Tags), responses(
    (status = 200, description = "A line for each, and empty lines. It ends if the reader falls behind.",
        body = Event, content_type = "application/jsonl"),
    Refusals,
))]
async fn events(operator: Operator, tags: Result<Query<Tags>, QueryRejection>) -> Answer {
    operator.require_unlimited()?;
    let (pattern, mut events) =
        (tags.map_err(Refused::malformed)?.0.tag, operator.master.subscribe());
    stream(operator, async move |lines| {
        while let Ok(event) = events.recv().await {
            if pattern
                .as_ref()
                .is_none_or(|pattern| hostctl_data::glob::matches(pattern, &event.tag))
            {
                _ = lines.send(line(&*event)).await;
            }
        }
    })
}

/// Call a runner, with an operator's token
#[utoipa::path(post, path = "/v1/runners", request_body = Invocation, responses(
    (status = 200, description = "Its value", body = serde_json::Value),
    Refusals,
))]
async fn runner(operator: Operator, request: Request) -> Answer {
    operator.require_unlimited()?;
    let (call, Operator { master, sender, .. }) = (operator.body(request).await?, operator);
    to_the_end(async move { master.runner(&sender, &call).await.map(Datum) }).await
}

pub fn all() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(keys, change_keys))
        .routes(routes!(publish, history))
        .routes(routes!(job))
        .routes(routes!(returns))
        .routes(routes!(events))
        .routes(routes!(runner))
}
