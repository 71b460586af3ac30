//! Whose certificates are trusted.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::{Error, Result};

pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

/// Those of a private CA if there is one, and otherwise the system's.
pub fn roots(file: Option<&Path>, text: Option<&str>) -> Result<Vec<CertificateDer<'static>>> {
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
