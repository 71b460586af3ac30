//! `x509.certificate_managed`, and the making of a certificate.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hostctl_lowstate::{Failure, Result, fail, failure};
use hostctl_value::{Map, Value};
use x509_cert::der::asn1::{GeneralizedTime, UtcTime};
use x509_cert::der::oid::db::rfc4519;
use x509_cert::der::{self, Decode, Encode};
use x509_cert::request::CertReq;
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::SubjectPublicKeyInfoOwned;
use x509_cert::time::{Time, Validity};
use x509_cert::{Certificate, TbsCertificate, Version};

use super::authority::Authority;
use super::extensions::{Parties, are_same, refuse_unsupported};
use super::key::{Digest, Key, has_signed};
use super::pem::{self, Block};
use super::stored::{Encoding, StoredFile};
use super::{policy, request, subject};
use crate::arguments::{Arguments, Filled, arguments};
use crate::context::Context;
use crate::plan::Plan;
use crate::salt::file::write::Write;
use crate::state::State;

const LABEL: &str = "CERTIFICATE";

/// The certificates in PEM or DER, or none if any of them is damaged.
fn read(bytes: &[u8]) -> Vec<Certificate> {
    let all = pem::unwrapped(bytes, LABEL).into_iter().map(|der| Certificate::from_der(&der).ok());
    all.collect::<Option<_>>().unwrap_or_default()
}

pub fn load(context: &Context, argument: &str, given: &str) -> Result<Certificate> {
    let first = read(&pem::load(context, argument, given)?).into_iter().next();
    first.ok_or_else(|| failure!("'{argument}' is not a certificate"))
}

fn in_days(days: u32) -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
        + Duration::from_hours(24) * days
}

pub fn expires_within(certificate: &Certificate, days: u32) -> bool {
    certificate.tbs_certificate.validity.not_after.to_unix_duration() < in_days(days)
}

/// The time that is given in UTC, or else one that is some days from now.
fn time(given: Option<&str>, days: u32) -> Result<Time> {
    let parse = |text| {
        let seconds = format!("{text}Z").parse::<jiff::Timestamp>().ok()?.as_second();
        Some(Duration::from_secs(seconds.try_into().ok()?))
    };
    let since_1970 = given.map_or(Some(in_days(days)), parse);
    let since_1970 =
        since_1970.ok_or_else(|| failure!("a time must be written 2030-12-31 23:59:59"))?;
    let short = UtcTime::from_unix_duration(since_1970).map(Time::from);
    short
        .or_else(|_| GeneralizedTime::from_unix_duration(since_1970).map(Time::from))
        .map_err(Failure::new)
}

arguments! {
    /// What is signed, and by whom. A signing policy may give any of these.
    pub struct Terms {
        signing_private_key: Option<Filled>,
        signing_private_key_passphrase: Option<Filled>,
        signing_cert: Option<Filled>,
        private_key: Option<Filled>,
        private_key_passphrase: Option<Filled>,
        public_key: Option<Filled>,
        csr: Option<Filled>,
        digest | algorithm: Digest = Digest::Sha256,
        serial_number: Option<Value>,
        not_before: Option<Filled>,
        not_after: Option<Filled>,
        days_valid: u32 = 365,
        copypath: Option<PathBuf>,
        prepend_cn: bool,
    }
}

impl Terms {
    fn serial_number(&self) -> Result<SerialNumber> {
        let mut chance = [0; 19];
        getrandom::fill(&mut chance).map_err(Failure::new)?;
        let bytes = match &self.serial_number {
            None => Some(chance.into()),
            Some(Value::Str(digits)) => hex::decode(digits.replace(':', "")).ok(),
            Some(number) => {
                number.to_string().parse::<u128>().ok().map(|number| number.to_be_bytes().into())
            }
        };
        let number = bytes.and_then(|bytes: Vec<u8>| SerialNumber::new(&bytes).ok());
        number.ok_or_else(|| {
            failure!("'serial_number' must be a number, or up to 20 bytes in hexadecimal")
        })
    }

    fn signer(&self, context: &Context) -> Result<Key> {
        let given = self.signing_private_key.as_deref();
        let given = given.ok_or_else(|| failure!("'signing_private_key' is missing"))?;
        key(context, "signing_private_key", given, &self.signing_private_key_passphrase)
    }

    fn request(&self, context: &Context) -> Result<Option<CertReq>> {
        let load = |given| {
            let bytes = pem::load(context, "csr", given)?;
            request::read(&bytes).ok_or_else(|| failure!("'csr' is not a request"))
        };
        self.csr.as_deref().map(load).transpose()
    }

    /// The key that is to be certified, from `private_key`, `public_key` or `csr`.
    fn subject_key(&self, context: &Context) -> Result<SubjectPublicKeyInfoOwned> {
        if let Some(given) = self.private_key.as_deref() {
            return key(context, "private_key", given, &self.private_key_passphrase)?.public();
        }
        if let Some(given) = self.public_key.as_deref() {
            let der = pem::unwrapped(&pem::load(context, "public_key", given)?, "PUBLIC KEY");
            return SubjectPublicKeyInfoOwned::from_der(&der.concat())
                .map_err(|_| failure!("'public_key' is not a public key"));
        }
        let key = self.request(context)?.map(|request| request.info.public_key);
        key.ok_or_else(|| failure!("it needs 'private_key', 'public_key' or 'csr'"))
    }

    /// What a new certificate would say, with its issuer's unless it is signed by its own key.
    /// Without a `signer`, the draft is only good for comparing.
    fn draft(
        &self,
        context: &Context,
        arguments: &Map,
        signer: Option<&Key>,
    ) -> Result<(TbsCertificate, Option<Certificate>)> {
        let issuer = self.signing_cert.as_deref().map(|given| load(context, "signing_cert", given));
        let (issuer, request) = (issuer.transpose()?, self.request(context)?);
        let public_key = match (&issuer, signer.map(Key::public).transpose()?) {
            (None, Some(own)) => own,
            (None, None) => fail!("the policy of the ca_server has no 'signing_cert'"),
            (Some(issuer), Some(own)) if issuer.tbs_certificate.subject_public_key_info != own => {
                fail!("'signing_private_key' is not the key of 'signing_cert'")
            }
            (Some(_), _) => self.subject_key(context)?,
        };
        let mut extensions =
            Parties { subject: &public_key, issuer: issuer.as_ref() }.extensions(arguments)?;
        for asked in request.iter().flat_map(request::extensions_of) {
            let is_open = super::extensions::may_be_requested(&asked)
                && extensions.iter().all(|own| own.extn_id != asked.extn_id);
            extensions.extend(is_open.then_some(asked));
        }
        let subject = subject::read(arguments)?;
        let draft = TbsCertificate {
            version: Version::V3,
            serial_number: self.serial_number()?,
            signature: signer
                .map_or_else(|| public_key.algorithm.clone(), |key| key.scheme(self.digest)),
            issuer: issuer
                .as_ref()
                .map_or(&subject, |issuer| &issuer.tbs_certificate.subject)
                .clone(),
            validity: Validity {
                not_before: time(self.not_before.as_deref(), 0)?,
                not_after: time(self.not_after.as_deref(), self.days_valid)?,
            },
            subject,
            subject_public_key_info: public_key,
            issuer_unique_id: None,
            subject_unique_id: None,
            extensions: Some(extensions).filter(|all| !all.is_empty()),
        };
        Ok((draft, issuer))
    }

    /// Signs a new certificate on this machine.
    pub fn issue(&self, context: &Context, arguments: &Map) -> Result<Certificate> {
        let signer = self.signer(context)?;
        let (tbs_certificate, _) = self.draft(context, arguments, Some(&signer))?;
        let signature =
            signer.sign(self.digest, &tbs_certificate.to_der().map_err(Failure::new)?)?;
        let signature_algorithm = signer.scheme(self.digest);
        let signed = Certificate { tbs_certificate, signature_algorithm, signature };
        self.keep_copy(context, &signed)?;
        Ok(signed)
    }

    /// Writes the copy that `copypath` asks for, under the certificate's serial number.
    fn keep_copy(&self, context: &Context, signed: &Certificate) -> Result {
        let Some(folder) = &self.copypath else { return Ok(()) };
        let TbsCertificate { subject, serial_number, .. } = &signed.tbs_certificate;
        let mut parts = subject.0.iter().flat_map(|group| group.0.iter());
        let common_name = parts.find(|part| self.prepend_cn && part.oid == rfc4519::CN);
        // A peer chooses the name, which must not lead out of the folder.
        let prefix = common_name
            .map(|part| String::from_utf8_lossy(part.value.value()).replace('/', "_") + "-");
        let serial = hex::encode(serial_number.as_bytes());
        let name = format!("{}{}.crt", prefix.unwrap_or_default(), serial.trim_start_matches('0'));
        let text = Block::new(LABEL, signed.to_der().map_err(Failure::new)?).text();
        Write::text(folder.join(name), text).now(context)
    }
}

fn key(context: &Context, argument: &str, given: &str, passphrase: &Option<Filled>) -> Result<Key> {
    let stored = Key::read(&pem::load(context, argument, given)?, passphrase.as_deref());
    Ok(stored.map_err(|cause| cause.during(argument))?.key)
}

arguments! {
    /// The state `x509.certificate_managed`. Its other arguments are the subject and the extensions.
    pub struct Managed {
        days_remaining: u32 = 90,
        ca_server: Option<Filled>,
        signing_policy: Option<Filled>,
        append_certs: Vec<String>,
    }
    with { file: StoredFile, terms: Terms }
}

impl Managed {
    fn authority(&self) -> Option<Authority<'_>> {
        Some(Authority {
            server: self.ca_server.as_deref()?,
            policy: self.signing_policy.as_deref()?,
        })
    }

    /// The state's arguments, with those of its signing policy over them.
    fn with_policy(&self, context: &Context) -> Result<Map> {
        let policy = match (self.authority(), self.signing_policy.as_deref()) {
            (Some(authority), _) => authority.read_policy(context)?,
            (None, Some(name)) => policy::named(context, name)?,
            (None, None) => Map::new(),
        };
        policy::over(context.arguments().cloned().unwrap_or_default(), policy)
    }

    /// A new certificate, which this machine or the `ca_server` has signed.
    fn issue(&self, context: &Context) -> Result<Certificate> {
        let Some(authority) = self.authority() else {
            let arguments = self.with_policy(context)?;
            return Terms::read(&arguments)?.issue(context, &arguments);
        };
        let der = |encoded: der::Result<Vec<u8>>| encoded.map(Value::Bytes).map_err(Failure::new);
        let mut wanted = context.extra.clone();
        let given = |name| Some((name, context.given(name)?.clone()));
        wanted.extend(["serial_number", "not_before", "not_after"].into_iter().filter_map(given));
        wanted.insert("digest", ["sha256", "sha384", "sha512"][self.terms.digest as usize]);
        wanted.insert("days_valid", i64::from(self.terms.days_valid));
        wanted.insert("public_key", der(self.terms.subject_key(context)?.to_der())?);
        if let Some(request) = self.terms.request(context)? {
            wanted.insert("csr", der(request.to_der())?);
        }
        let first = read(&authority.sign(context, wanted)?).into_iter().next();
        first.ok_or_else(|| failure!("the ca_server gave no certificate"))
    }

    fn chain(&self, context: &Context) -> Result<Vec<Certificate>> {
        self.append_certs.iter().map(|given| load(context, "append_certs", given)).collect()
    }

    /// The reasons to sign anew.
    fn differences(&self, context: &Context, old: &Certificate) -> Result<Map> {
        let arguments = self.with_policy(context)?;
        let terms = Terms::read(&arguments)?;
        let signer = self.ca_server.is_none().then(|| terms.signer(context)).transpose()?;
        let (new, issuer) = terms.draft(context, &arguments, signer.as_ref())?;
        let was = &old.tbs_certificate;
        let is_signed_by = |issuer: Certificate| {
            let key = issuer.tbs_certificate.subject_public_key_info;
            has_signed(&key, &was.to_der().unwrap_or_default(), &old.signature)
        };
        let [had, has] = [was, &new].map(|each| each.extensions.as_deref().unwrap_or_default());
        let differences = [
            ("expiration", expires_within(old, self.days_remaining)),
            ("digest", !terms.digest.fits(&old.signature_algorithm)),
            (
                "serial_number",
                terms.serial_number.is_some() && was.serial_number != new.serial_number,
            ),
            ("private_key", was.subject_public_key_info != new.subject_public_key_info),
            ("signing_private_key", !issuer.is_none_or(is_signed_by)),
            ("subject_name", !subject::is_same(&was.subject, &new.subject)),
            ("issuer_name", !subject::is_same(&was.issuer, &new.issuer)),
            ("extensions", !are_same(had, has)),
        ];
        Ok(differences.into_iter().filter(|(_, differs)| *differs).collect())
    }
}

impl State for Managed {
    fn takes(&self, argument: &str) -> bool {
        super::is_for_content(argument)
    }

    fn validate(&self, context: &Context) -> Result {
        if self.ca_server.is_some() && self.signing_policy.is_none() {
            fail!("'ca_server' needs 'signing_policy'");
        }
        if self.file.encoding == Encoding::Der && !self.append_certs.is_empty() {
            fail!("'append_certs' does not go with DER");
        }
        refuse_unsupported(&context.extra)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let bytes = self.file.current(context)?;
        let (mut changes, mut kept) = (self.file.renewal(bytes.is_some()), None);
        if let Some(bytes) = &bytes
            && let [old, chain @ ..] = &read(bytes)[..]
        {
            changes = self.differences(context, old)?;
            kept = changes.is_empty().then(|| old.clone());
            let is_der = pem::blocks(bytes).is_empty();
            changes.extend(
                (is_der != (self.file.encoding == Encoding::Der)).then_some(("encoding", true)),
            );
            changes.extend((chain != self.chain(context)?).then_some(("additional_certs", true)));
        }
        self.file.plan(context, None, changes, move || {
            let issue = || self.issue(context);
            let all = [kept.map_or_else(issue, Ok)?].into_iter().chain(self.chain(context)?);
            all.map(|each| Ok(Block::new(LABEL, each.to_der().map_err(Failure::new)?))).collect()
        })
    }
}
