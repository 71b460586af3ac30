//! HTTP clients, with the certificates that they trust and the proxy that they use.

mod forwarding;
mod proxy;
pub mod tls;
mod tls_transport;

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use url::Url;

pub use proxy::Proxy;
pub use tls::Trust;

/// A setting from which no client can be made. None quotes a proxy's URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WebError {
    #[error("cannot read the CA in {place}: {cause}")]
    UnreadableCa { place: String, cause: String },
    #[error("{0} has no CA certificate")]
    NoCa(String),
    #[error("{0} is not a valid URL of an HTTP proxy")]
    InvalidProxy(String),
}

/// Makes a client for the origin of `url`. It follows no redirect, and no status is an error to it.
pub fn client(
    url: &Url,
    trust: Trust,
    proxy: &Proxy,
    config: ConfigBuilder<AgentScope>,
) -> Result<Agent, WebError> {
    let proxy = proxy.for_url(url)?;
    let is_proxy_encrypted =
        proxy.as_ref().is_some_and(|proxy| proxy.uri().scheme_str() == Some("https"));
    // Where nothing is encrypted, the system need not have any CA.
    let trust = if url.scheme() == "https" || is_proxy_encrypted { trust } else { Trust::Anything };
    let connector = forwarding::Forwarding
        .chain(ConnectProxyConnector::default())
        .chain(TcpConnector::default())
        .chain(tls_transport::Encrypting(trust.client_config()?.into()));
    let config = config
        .proxy(proxy)
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("hostctl/", env!("CARGO_PKG_VERSION")));
    Ok(Agent::with_parts(config.build(), connector, DefaultResolver::default()))
}
