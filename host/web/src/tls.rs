//! Whose certificates are trusted.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use crate::WebError;

/// The certificates that a server's must lead to.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    System,
    /// Those in a PEM file.
    File(&'a Path),
    /// Those in PEM text from the config.
    Text(&'a str),
    /// The server is not checked.
    Anything,
}

pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

impl<'a> Trust<'a> {
    /// A private CA if there is one, and otherwise the system's.
    pub fn in_file_or_system(file: Option<&'a Path>) -> Trust<'a> {
        file.map_or(Trust::System, Trust::File)
    }

    pub fn roots(self) -> Result<Vec<CertificateDer<'static>>, WebError> {
        let (place, found): (String, Result<Vec<_>, _>) = match self {
            Trust::Anything => return Ok(vec![]),
            Trust::System => {
                ("the system's store".into(), Ok(rustls_native_certs::load_native_certs().certs))
            }
            Trust::File(file) => (
                file.display().to_string(),
                CertificateDer::pem_file_iter(file).and_then(Iterator::collect),
            ),
            Trust::Text(text) => {
                ("the config".into(), CertificateDer::pem_slice_iter(text.as_bytes()).collect())
            }
        };
        match found {
            Ok(found) if found.is_empty() => Err(WebError::NoCa(place)),
            found => {
                found.map_err(|cause| WebError::UnreadableCa { place, cause: cause.to_string() })
            }
        }
    }

    pub fn client_config(self) -> Result<ClientConfig, WebError> {
        let (provider, roots, mut store) = (provider(), self.roots()?, RootCertStore::empty());
        store.add_parsable_certificates(roots.iter().cloned());
        let verifier = Verifier {
            is_checked: !matches!(self, Trust::Anything),
            roots,
            store,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("the provider has the default versions");
        Ok(builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth())
    }
}

#[derive(Debug)]
struct Verifier {
    is_checked: bool,
    roots: Vec<CertificateDer<'static>>,
    store: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Says in plain words what is wrong with a server's certificate, if that is what caused `error`.
pub fn certificate_fault(error: &(dyn std::error::Error + 'static)) -> Option<&'static str> {
    let mut causes =
        std::iter::successors(Some(error), |cause| match cause.downcast_ref::<io::Error>() {
            // Its `source` passes over the error that it holds.
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => cause.source(),
        });
    let fault = causes.find_map(|cause| cause.downcast_ref::<Error>())?;
    let Error::InvalidCertificate(cause) = fault else { return None };
    use CertificateError::*;
    Some(match cause {
        UnknownIssuer | BadSignature => "the server's certificate is not from a trusted CA",
        _ if is_refused_as_ca(fault) => "the server's certificate is not from a trusted CA",
        Expired | ExpiredContext { .. } => "the server's certificate has expired",
        NotValidYet | NotValidYetContext { .. } => "the server's certificate is not valid yet",
        NotValidForName | NotValidForNameContext { .. } => {
            "the server's certificate does not have this name among its subjectAltNames"
        }
        InvalidPurpose | InvalidPurposeContext { .. } => {
            "the server's certificate is not for a server"
        }
        _ => "the server's certificate is damaged, or of a kind that is not supported",
    })
}

/// webpki gives this error only for a certificate whose dates it has found valid.
fn is_refused_as_ca(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(cause)) = error else { return false };
    matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.is_checked {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(own)?;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.store,
            intermediates,
            now,
            self.algorithms.all,
        ) {
            // `openssl req -x509` marks a self-signed certificate as a CA's. OpenSSL's clients take
            // it from a server if it is the very one that they trust.
            Err(error) if is_refused_as_ca(&error) && !self.roots.contains(own) => {
                Err(CertificateError::UnknownIssuer.into())
            }
            Err(error) if !is_refused_as_ca(&error) => Err(error),
            _ => verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion()),
        }
    }

    // An unchecked certificate may be of version 1, which webpki cannot read even for its key.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.is_checked {
            return Ok(HandshakeSignatureValid::assertion());
        }
        rustls::crypto::verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.is_checked {
            return Ok(HandshakeSignatureValid::assertion());
        }
        rustls::crypto::verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
