//! Accepts connections, and bounds what each can hold and for how long.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hostctl_config::Serve;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_io_timeout::TimeoutStream;
use tokio_rustls::TlsAcceptor;

use crate::{App, ServerError, routes};

const MAX_HEAD: usize = 16 << 10;
/// How many connections may wait to be accepted. The kernel lowers this to its own limit.
const BACKLOG: u32 = 65_535;
/// How long a stopping server waits for its connections. After that, a caller who reads an answer
/// drop by drop is cut off.
const TIME_TO_FINISH: Duration = Duration::from_secs(80);

/// Raises the limit on open files as far as it may go.
pub fn allow_many_files() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// The TLS acceptor for the configured certificate and key, or `None` if there are none.
pub fn tls(settings: &Serve) -> Result<Option<TlsAcceptor>, ServerError> {
    let (certificate, key) = match (&settings.tls_cert, &settings.tls_key) {
        (Some(certificate), Some(key)) => (certificate, key),
        (None, None) => return Ok(None),
        _ => return Err(ServerError::Setting("tls_cert and tls_key go together".into())),
    };
    let unusable = |path: &Path, cause: String| ServerError::File { path: path.into(), cause };
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|cause| unusable(certificate, cause.to_string()))?;
    // The library's errors can quote the file.
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|cause| match cause {
        rustls::pki_types::pem::Error::Io(cause) => unusable(key, cause.to_string()),
        _ => unusable(key, "it holds no private key in PEM".into()),
    })?;
    let config = rustls::ServerConfig::builder_with_provider(hostctl_web::tls::provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret))
        .map_err(|cause| unusable(certificate, cause.to_string()))?;
    Ok(Some(Arc::new(config).into()))
}

pub async fn bind(address: &str) -> Result<TcpListener, ServerError> {
    let bound = async {
        let found =
            tokio::net::lookup_host(address).await?.next().ok_or(std::io::ErrorKind::NotFound)?;
        let socket = if found.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(found)?;
        socket.listen(BACKLOG)
    };
    bound.await.map_err(|cause| ServerError::Listen { address: address.into(), cause })
}

/// Starts listening. Each task ends once the server is stopping and its connections are done.
pub async fn start(app: &Arc<App>, settings: &Serve) -> Result<JoinSet<()>, ServerError> {
    let (listener, is_encrypted) = (bind(&settings.listen).await?, settings.tls_cert.is_some());
    let address = listener.local_addr()?;
    if !(is_encrypted || settings.plain_http || address.ip().to_canonical().is_loopback()) {
        return Err(ServerError::Setting(format!(
            "{address} is not loopback, so it needs --tls-cert and --tls-key, or --plain-http behind a proxy"
        )));
    }
    let mut tasks = JoinSet::new();
    if let Some(address) = &settings.metrics_listen {
        let listener = bind(address).await?;
        tracing::info!("metrics are at http://{}/metrics", listener.local_addr()?);
        tasks.spawn(accept(app.clone(), listener, routes::for_operator(app), false));
    }
    tasks.spawn(accept(app.clone(), listener, routes::public(app), is_encrypted));
    tracing::info!("listening on http{}://{address}", if is_encrypted { "s" } else { "" });
    Ok(tasks)
}

async fn accept(app: Arc<App>, listener: TcpListener, router: Router, is_encrypted: bool) {
    let permits = Arc::new(Semaphore::new(app.current().settings.connections.get() as usize));
    let (open, mut is_stopping) = (GracefulShutdown::new(), app.is_stopping.subscribe());
    loop {
        let next = async { (permits.clone().acquire_owned().await, listener.accept().await) };
        let (permit, accepted) = tokio::select! {
            next = next => next,
            _ = is_stopping.wait_for(|is_stopping| *is_stopping) => break,
        };
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(cause) => {
                tracing::warn!("cannot accept a connection: {cause}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let current = app.current();
        let timeout = Duration::from_secs(current.settings.request_seconds.get().into());
        let connection =
            Connection { router: router.clone(), peer, timeout, watcher: open.watcher() };
        let tls = current.tls.clone().filter(|_| is_encrypted);
        tokio::spawn(async move { (connection.open(stream, tls).await, permit) });
    }
    drop(listener);
    _ = tokio::time::timeout(TIME_TO_FINISH, open.shutdown()).await;
}

struct Connection {
    router: Router,
    peer: SocketAddr,
    /// The time allowed for a handshake, for a request's head, and for each write.
    timeout: Duration,
    watcher: Watcher,
}

impl Connection {
    async fn open(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        _ = stream.set_nodelay(true);
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(self.timeout));
        let stream = Box::pin(stream);
        let Some(tls) = tls else { return self.talk(stream).await };
        if let Ok(Ok(stream)) = tokio::time::timeout(self.timeout, tls.accept(stream)).await {
            self.talk(stream).await;
        }
    }

    async fn talk(self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let Connection { router, peer, timeout, watcher } = self;
        let routed = TowerToHyperService::new(router);
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(peer);
            routed.call(request)
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(timeout).max_buf_size(MAX_HEAD);
        // A caller's broken connection is not the server's trouble.
        _ = watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await;
    }
}
