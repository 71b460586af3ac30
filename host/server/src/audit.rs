//! A line of JSON for each request: who asked for what, and how it ended. No body is ever in it.

use std::fs::OpenOptions;
use std::io::{self, BufWriter, Write};
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{CONNECTION, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use hostctl_api::Identity;
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::{App, ServerError};

/// Beyond this many lines that are not written yet, requests wait.
const BACKLOG: usize = 1 << 16;
const MAX_TEXT: usize = 512;
/// The status that is logged, as in nginx, for a caller who left before the answer.
const ABANDONED: u16 = 499;
const UNLOGGED: [&str; 2] = ["/healthz", "/readyz"];

type Output = BufWriter<Box<dyn Write + Send>>;

enum Message {
    Line(String),
    Output(Output),
    Flush(oneshot::Sender<()>),
}

/// The audit log, which a thread of its own writes.
pub struct Audit(mpsc::Sender<Message>);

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
    let Some(path) = path else { return Ok(BufWriter::new(Box::new(io::stdout()))) };
    let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
    Ok(BufWriter::new(Box::new(
        file.map_err(|cause| ServerError::File { path, cause: cause.to_string() })?,
    )))
}

impl Audit {
    /// Opens the log for appending, or standard output if there is no `path`.
    pub fn open(path: Option<PathBuf>) -> Result<Audit, ServerError> {
        let (mut out, (sender, mut receiver)) = (output(path)?, mpsc::channel(BACKLOG));
        std::thread::Builder::new().spawn(move || {
            let mut is_failing = false;
            while let Some(message) = receiver.blocking_recv() {
                let written = match message {
                    Message::Line(line) => out.write_all(line.as_bytes()),
                    Message::Output(next) => std::mem::replace(&mut out, next).flush(),
                    Message::Flush(done) => (out.flush(), done.send(())).0,
                };
                let written =
                    written.and_then(|()| if receiver.is_empty() { out.flush() } else { Ok(()) });
                if let (false, Err(cause)) =
                    (std::mem::replace(&mut is_failing, written.is_err()), written)
                {
                    tracing::error!("cannot write the audit log: {cause}");
                }
            }
        })?;
        Ok(Audit(sender))
    }

    pub fn reopen(&self, path: Option<PathBuf>) -> Result<(), ServerError> {
        _ = self.0.blocking_send(Message::Output(output(path)?));
        Ok(())
    }

    pub async fn flush(&self) {
        let (sender, done) = oneshot::channel();
        _ = self.0.send(Message::Flush(sender)).await;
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
    let (route, method) = (route.into(), cut(request.method().as_str()).into());
    // The last header is the one that the nearest proxy added.
    let forwarded = request.headers().get_all("x-forwarded-for").iter().next_back();
    let mut entry = Entry {
        forwarded_for: forwarded.and_then(|value| Some(cut(value.to_str().ok()?).into())),
        peer: request.extensions().get().copied(),
        slot: app.audit.0.clone().reserve_owned().await.ok(),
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
