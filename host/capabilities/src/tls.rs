//! Whose certificates are trusted.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres_rustls::MakeRustlsConnect;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::{Error, Result};

pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

/// Those of a private CA if there is one, and otherwise the system's.
pub(crate) fn roots(
    file: Option<&Path>,
    text: Option<&str>,
) -> Result<Vec<CertificateDer<'static>>> {
    let (source, found) = match (file, text) {
        (Some(file), _) => (
            file.display().to_string(),
            CertificateDer::pem_file_iter(file).and_then(Iterator::collect),
        ),
        (_, Some(text)) => {
            ("the config".into(), CertificateDer::pem_slice_iter(text.as_bytes()).collect())
        }
        _ => ("the system's store".into(), Ok(rustls_native_certs::load_native_certs().certs)),
    };
    match found {
        Ok::<Vec<_>, _>(found) if found.is_empty() => {
            Err(Error::Failed(format!("{source} has no CA certificate")))
        }
        found => found
            .map_err(|cause| Error::failed(format_args!("cannot read the CA in {source}"), cause)),
    }
}

/// Where nothing `is_checked`, the system need not have any CA.
pub fn for_http(file: Option<&Path>, text: Option<&str>, is_checked: bool) -> Result<TlsConfig> {
    let roots = if is_checked { roots(file, text)? } else { vec![] };
    let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let config = TlsConfig::builder().unversioned_rustls_crypto_provider(provider());
    Ok(config
        .root_certs(RootCerts::new_with_certs(&roots))
        .disable_verification(!is_checked)
        .build())
}

pub fn for_postgres(file: Option<&Path>) -> Result<MakeRustlsConnect> {
    let mut trusted = rustls::RootCertStore::empty();
    trusted.add_parsable_certificates(roots(file, None)?);
    let builder = rustls::ClientConfig::builder_with_provider(provider());
    let builder = builder
        .with_safe_default_protocol_versions()
        .expect("the provider has the default versions");
    Ok(MakeRustlsConnect::new(builder.with_root_certificates(trusted).with_no_client_auth()))
}
