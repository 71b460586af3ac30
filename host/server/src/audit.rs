//! A line of JSON for each request: who asked for what, and how it ended. No body is ever in it.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hostctl_api::Identity;
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::refusal::Refused;
use crate::{App, ServerError};

/// Beyond this many lines that are not written yet, requests wait.
const BACKLOG: usize = 1 << 16;
const MAX_TEXT: usize = 512;
/// The status that is logged, as in nginx, for a caller who left before the answer.
const ABANDONED: u16 = 499;
const UNLOGGED: [&str; 2] = ["/healthz", "/readyz"];

/// How long a log that cannot be written waits for its next try.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

type Output = Box<dyn Write + Send>;

enum Message {
    Line(String),
    Output(Output),
    Flush(oneshot::Sender<()>),
}

/// The audit log, which a thread of its own writes.
pub struct Audit {
    sender: mpsc::Sender<Message>,
    is_failing: Arc<AtomicBool>,
}

/// What the handler of a request learns, for the request's line in the audit log.
#[derive(Default)]
pub struct AuditFields {
    pub caller: Option<Identity>,
    /// The minion or the file that was asked for.
    pub subject: Option<String>,
    pub warnings: usize,
    pub is_body_read: bool,
}

/// One request's [`AuditFields`], shared between its handler and the log.
#[derive(Clone, Default)]
pub struct Notes(Arc<Mutex<AuditFields>>);

impl Notes {
    pub fn edit(&self) -> MutexGuard<'_, AuditFields> {
        self.0.lock()
    }
}

fn output(path: Option<PathBuf>) -> Result<Output, ServerError> {
    let Some(path) = path else { return Ok(Box::new(io::stdout())) };
    let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
    Ok(Box::new(file.map_err(|cause| ServerError::File { path, cause: cause.to_string() })?))
}

/// Writes `pending`, and leaves in it what could not be written.
fn drain(pending: &mut Vec<u8>, out: &mut Output) -> io::Result<()> {
    while !pending.is_empty() {
        let count = Some(out.write(pending)?).filter(|count| *count > 0);
        pending.drain(..count.ok_or(io::ErrorKind::WriteZero)?);
    }
    out.flush()
}

/// Writes each line. One that cannot be written is kept, and tried again until it can.
fn keep_writing(mut receiver: mpsc::Receiver<Message>, mut out: Output, is_failing: &AtomicBool) {
    let mut pending = Vec::new();
    loop {
        let first =
            if is_failing.load(Ordering::Relaxed) { None } else { receiver.blocking_recv() };
        if first.is_none() && receiver.is_closed() {
            return;
        }
        let mut waiting = Vec::new();
        let more = std::iter::from_fn(|| receiver.try_recv().ok());
        for message in first.into_iter().chain(more).take(BACKLOG) {
            match message {
                Message::Line(line) => pending.extend(line.as_bytes()),
                Message::Output(next) => {
                    _ = drain(&mut pending, &mut std::mem::replace(&mut out, next))
                }
                Message::Flush(done) => waiting.push(done),
            }
        }
        let written = drain(&mut pending, &mut out);
        if let (false, Err(cause)) =
            (is_failing.swap(written.is_err(), Ordering::Relaxed), &written)
        {
            tracing::error!("requests are refused until the audit log can be written: {cause}");
        }
        waiting.into_iter().for_each(|done| _ = done.send(()));
        if written.is_err() {
            std::thread::sleep(RETRY_PAUSE);
        }
    }
}

impl Audit {
    /// Opens the log for appending, or standard output if there is no `path`.
    pub fn open(path: Option<PathBuf>) -> Result<Audit, ServerError> {
        let (out, (sender, receiver)) = (output(path)?, mpsc::channel(BACKLOG));
        let audit = Audit { sender, is_failing: Arc::default() };
        let is_failing = audit.is_failing.clone();
        std::thread::Builder::new().spawn(move || keep_writing(receiver, out, &is_failing))?;
        Ok(audit)
    }

    /// Refuses a request while the log cannot be written.
    pub fn check(&self) -> Result<(), Refused> {
        if self.is_failing.load(Ordering::Relaxed) {
            return Err(Refused::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the server cannot write its audit log",
            ));
        }
        Ok(())
    }

    /// Adds a line that no HTTP request has, unless the log is failing or too far behind.
    pub fn note(&self, tenant: &str, fields: serde_json::Value) -> bool {
        let mut line = json!({"time": format!("{:.3}", jiff::Timestamp::now()), "tenant": tenant});
        if let (Some(line), serde_json::Value::Object(fields)) = (line.as_object_mut(), fields) {
            line.extend(fields);
        }
        self.check().is_ok() && self.sender.try_send(Message::Line(format!("{line}\n"))).is_ok()
    }

    pub fn reopen(&self, path: Option<PathBuf>) -> Result<(), ServerError> {
        _ = self.sender.blocking_send(Message::Output(output(path)?));
        Ok(())
    }

    pub async fn flush(&self) {
        let (sender, done) = oneshot::channel();
        _ = self.sender.send(Message::Flush(sender)).await;
        _ = done.await;
    }
}

/// One request's line in the log. It is written when it is dropped, so that a caller cannot avoid
/// it by leaving.
struct Entry {
    app: Arc<App>,
    slot: Option<mpsc::OwnedPermit<Message>>,
    start: Instant,
    peer: Option<SocketAddr>,
    forwarded_for: Option<String>,
    method: String,
    route: String,
    notes: Notes,
    status: u16,
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT)]
}

impl Drop for Entry {
    fn drop(&mut self) {
        let AuditFields { caller, subject, warnings, .. } = std::mem::take(&mut *self.notes.edit());
        let (caller, elapsed) = (caller.as_ref(), self.start.elapsed());
        let tenant = caller.map(|caller| &*caller.tenant);
        self.app.metrics.note_request(
            tenant.unwrap_or_default(),
            &self.route,
            self.status,
            elapsed,
        );
        let line = json!({
            "time": format!("{:.3}", jiff::Timestamp::now()),
            "peer": self.peer,
            "forwarded_for": self.forwarded_for,
            "tenant": tenant,
            "token": caller.map(|caller| &caller.id),
            "minion": caller.and_then(|caller| caller.minion.as_ref()),
            "method": self.method,
            "route": self.route,
            "subject": subject.as_deref().map(cut),
            "status": self.status,
            "warnings": warnings,
            "ms": elapsed.as_micros() as f64 / 1000.0,
        });
        self.slot.take().map(|slot| slot.send(Message::Line(format!("{line}\n"))));
    }
}

/// The middleware that records each request in the audit log and the metrics, except health checks.
pub async fn observe(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
    if UNLOGGED.contains(&route) {
        return next.run(request).await;
    }
    if let Err(refused) = app.audit.check() {
        return ([(CONNECTION, "close")], refused).into_response();
    }
    let (route, method) = (route.into(), cut(request.method().as_str()).into());
    // The last header is the one that the nearest proxy added.
    let forwarded = request.headers().get_all("x-forwarded-for").iter().next_back();
    let mut entry = Entry {
        forwarded_for: forwarded.and_then(|value| Some(cut(value.to_str().ok()?).into())),
        peer: request.extensions().get().copied(),
        slot: app.audit.sender.clone().reserve_owned().await.ok(),
        start: Instant::now(),
        notes: Notes::default(),
        status: ABANDONED,
        app,
        method,
        route,
    };
    request.extensions_mut().insert(entry.notes.clone());
    let has_body = !request.body().is_end_stream();
    let mut response = next.run(request).await;
    // hyper hangs up after a body that was left unread, but would not say so.
    if has_body && !entry.notes.edit().is_body_read {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    entry.status = response.status().as_u16();
    response
}
