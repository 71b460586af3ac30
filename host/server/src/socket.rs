//! The socket on which root, and the server's own user, are operators of every tenant.

use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::{Router, middleware};
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{UnixListener, UnixStream};

use crate::operators::LocalUser;
use crate::{App, ServerError, audit, operator_routes};

/// Binds the socket, in place of one that a server has left behind.
pub async fn bind(path: &Path) -> Result<UnixListener, ServerError> {
    let bound = async {
        if UnixStream::connect(path).await.is_ok() {
            return Err(io::Error::other("another server has it; give each its own serve.socket"));
        }
        if path.symlink_metadata().is_ok_and(|status| status.file_type().is_socket()) {
            std::fs::remove_file(path)?;
        }
        let listener = UnixListener::bind(path)?;
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600)).map(|()| listener)
    };
    bound.await.map_err(|cause| ServerError::Listen { address: path.display().to_string(), cause })
}

pub async fn accept(app: Arc<App>, listener: UnixListener) {
    let router = Router::from(operator_routes::all());
    let router =
        router.layer(middleware::from_fn_with_state(app.clone(), audit::observe)).with_state(app);
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        // The socket's mode is set only once it exists, and some systems ignore it.
        let uid = stream.peer_cred().map(|peer| peer.uid()).ok();
        let Some(uid) = uid.filter(|uid| [0, rustix::process::geteuid().as_raw()].contains(uid))
        else {
            continue;
        };
        let routed = TowerToHyperService::new(router.clone());
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(LocalUser(uid));
            routed.call(request)
        });
        tokio::spawn(
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service),
        );
    }
}
