//! Downloads over HTTP and HTTPS, with the system's certificates and the environment's proxy.

use std::fs::File;
use std::io;
use std::time::Duration;

use hostctl_lowstate::{Failure, Result, failure};
use hostctl_system::files::Staging;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::context::Context;

const ANSWER_TIME: Duration = Duration::from_secs(60);

/// Salt's own limit for a whole request.
const BODY_TIME: Duration = Duration::from_secs(3600);

/// Downloads a URL into a file with no name. `None` if the server has no such file.
pub fn get(context: &Context, url: &str, verify: bool) -> Result<Option<File>> {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .root_certs(RootCerts::new_with_certs(&roots))
        .disable_verification(!verify);
    let agent = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_connect(Some(ANSWER_TIME))
        .timeout_recv_response(Some(ANSWER_TIME))
        .timeout_recv_body(Some(BODY_TIME))
        .user_agent(concat!("hostctl/", env!("CARGO_PKG_VERSION")))
        // The hash is that of the file as it is stored.
        .accept_encoding("identity")
        .build()
        .new_agent();
    let url = url::Url::parse(url).map_err(|cause| failure!("the URL is not valid: {cause}"))?;
    let response = match agent.get(url.as_str()).call() {
        Err(ureq::Error::StatusCode(404 | 410)) => return Ok(None),
        Err(ureq::Error::StatusCode(status)) => {
            Err(failure!("the server answered with status {status}"))
        }
        other => other.map_err(|cause| Failure::new(hostctl_lowstate::redact(&cause.to_string()))),
    }?;
    let mut file = Staging::temporary(context.files())?.place("download")?.create()?;
    io::copy(&mut response.into_body().into_reader(), &mut file)
        .map_err(|cause| failure!("the download broke off: {cause}"))?;
    Ok(Some(file))
}
