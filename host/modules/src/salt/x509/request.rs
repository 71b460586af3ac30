//! `x509.csr_managed`.

use hostctl_lowstate::{Failure, Result};
use hostctl_value::Map;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::request::{CertReq, CertReqInfo, ExtensionReq, Version};

use super::extensions::{Parties, are_same, refuse_unsupported};
use super::key::{Digest, Key};
use super::pem::{self, Block};
use super::stored::{Encoding, StoredFile};
use super::subject;
use crate::arguments::{Filled, arguments};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

const LABEL: &str = "CERTIFICATE REQUEST";

pub fn read(bytes: &[u8]) -> Option<CertReq> {
    CertReq::from_der(pem::unwrapped(bytes, LABEL).first()?).ok()
}

pub fn extensions_of(request: &CertReq) -> Vec<Extension> {
    let asked =
        request.info.attributes.iter().filter(|attribute| attribute.oid == ExtensionReq::OID);
    let values = asked.flat_map(|attribute| attribute.values.iter());
    values.filter_map(|value| value.decode_as::<Vec<Extension>>().ok()).flatten().collect()
}

arguments! {
    /// The state `x509.csr_managed`. Its other arguments are the subject and the extensions.
    pub struct Managed {
        private_key: String,
        private_key_passphrase: Option<Filled>,
        digest | algorithm: Digest = Digest::Sha256,
    }
    with { file: StoredFile }
}

impl Managed {
    fn signed(&self, context: &Context) -> Result<CertReq> {
        let bytes = pem::load(context, "private_key", &self.private_key)?;
        let key = Key::read(&bytes, self.private_key_passphrase.as_deref())?.key;
        let (subject, public_key) = (subject::read(&context.extra)?, key.public()?);
        let extensions =
            Parties { subject: &public_key, issuer: None }.extensions(&context.extra)?;
        let mut info = CertReqInfo {
            version: Version::V1,
            subject,
            public_key,
            attributes: Default::default(),
        };
        if !extensions.is_empty() {
            let attribute = ExtensionReq(extensions).try_into().map_err(Failure::new)?;
            info.attributes.insert(attribute).map_err(Failure::new)?;
        }
        let signature = key.sign(self.digest, &info.to_der().map_err(Failure::new)?)?;
        Ok(CertReq { info, algorithm: key.scheme(self.digest), signature })
    }
}

impl State for Managed {
    fn takes(&self, argument: &str) -> bool {
        super::is_for_content(argument)
    }

    fn validate(&self, context: &Context) -> Result {
        refuse_unsupported(&context.extra)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let bytes = self.file.current(context)?;
        let changes = match bytes.as_ref().and_then(|bytes| Some((bytes, read(bytes)?))) {
            None => self.file.renewal(bytes.is_some()),
            Some((bytes, old)) => {
                let new = self.signed(context)?;
                let differences = [
                    ("digest", !self.digest.fits(&old.algorithm)),
                    (
                        "encoding",
                        pem::blocks(bytes).is_empty() != (self.file.encoding == Encoding::Der),
                    ),
                    ("private_key", old.info.public_key != new.info.public_key),
                    ("subject_name", !subject::is_same(&old.info.subject, &new.info.subject)),
                    ("extensions", !are_same(&extensions_of(&old), &extensions_of(&new))),
                ];
                Map::from_iter(differences.into_iter().filter(|(_, differs)| *differs))
            }
        };
        self.file.plan(context, None, changes, || {
            Ok(vec![Block::new(LABEL, self.signed(context)?.to_der().map_err(Failure::new)?)])
        })
    }
}
