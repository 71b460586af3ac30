//! `x509.certificate_managed`, for a certificate that this machine signs.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hostctl_lowstate::{Failure, Result, fail, failure, unsupported};
use hostctl_value::{Map, Value};
use x509_cert::der::asn1::{GeneralizedTime, UtcTime};
use x509_cert::der::{Decode, Encode};
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::SubjectPublicKeyInfoOwned;
use x509_cert::time::{Time, Validity};
use x509_cert::{Certificate, TbsCertificate, Version};

use super::extensions::{Parties, are_same, refuse_unsupported};
use super::key::{Digest, Key, has_signed};
use super::pem::{self, Block};
use super::stored::{Encoding, StoredFile};
use super::{request, subject};
use crate::arguments::{Argument, Arguments, Filled, arguments};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

const LABEL: &str = "CERTIFICATE";
pub const POLICIES: &str = "x509_signing_policies";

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

    /// A new certificate, with its issuer's unless it is signed by its own key.
    fn issue(
        &self,
        context: &Context,
        arguments: &Map,
    ) -> Result<(Certificate, Option<Certificate>)> {
        let key = |argument, given: &str, passphrase: &Option<Filled>| {
            let stored = Key::read(&pem::load(context, argument, given)?, passphrase.as_deref());
            Result::Ok(stored.map_err(|cause| cause.during(argument))?.key)
        };
        let signer = self
            .signing_private_key
            .as_deref()
            .ok_or_else(|| failure!("'signing_private_key' is missing"))?;
        let signer = key("signing_private_key", signer, &self.signing_private_key_passphrase)?;
        let issuer = self
            .signing_cert
            .as_deref()
            .map(|given| load(context, "signing_cert", given))
            .transpose()?;
        let request = self.csr.as_deref().map(|given| {
            request::read(&pem::load(context, "csr", given)?)
                .ok_or_else(|| failure!("'csr' is not a request"))
        });
        let request = request.transpose()?;
        let public_key =
            match (&issuer, self.private_key.as_deref(), self.public_key.as_deref(), &request) {
                (None, ..) => signer.public()?,
                (Some(issuer), ..)
                    if issuer.tbs_certificate.subject_public_key_info != signer.public()? =>
                {
                    fail!("'signing_private_key' is not the key of 'signing_cert'")
                }
                (_, Some(given), ..) => {
                    key("private_key", given, &self.private_key_passphrase)?.public()?
                }
                (_, _, Some(given), _) => {
                    let der =
                        pem::unwrapped(&pem::load(context, "public_key", given)?, "PUBLIC KEY")
                            .concat();
                    SubjectPublicKeyInfoOwned::from_der(&der)
                        .map_err(|_| failure!("'public_key' is not a public key"))?
                }
                (.., Some(request)) => request.info.public_key.clone(),
                _ => fail!("it needs 'private_key', 'public_key' or 'csr'"),
            };
        let mut extensions =
            Parties { subject: &public_key, issuer: issuer.as_ref() }.extensions(arguments)?;
        for asked in request.iter().flat_map(request::extensions_of) {
            let is_open = super::extensions::may_be_requested(&asked)
                && extensions.iter().all(|own| own.extn_id != asked.extn_id);
            extensions.extend(is_open.then_some(asked));
        }
        let subject = subject::read(arguments)?;
        let tbs_certificate = TbsCertificate {
            version: Version::V3,
            serial_number: self.serial_number()?,
            signature: signer.scheme(self.digest),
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
        let signature =
            signer.sign(self.digest, &tbs_certificate.to_der().map_err(Failure::new)?)?;
        let signature_algorithm = signer.scheme(self.digest);
        Ok((Certificate { tbs_certificate, signature_algorithm, signature }, issuer))
    }
}

arguments! {
    /// The state `x509.certificate_managed`. Its other arguments are the subject and the extensions.
    pub struct Managed {
        days_remaining: u32 = 90,
        ca_server: Option<Filled>,
        signing_policy: Option<Filled>,
        append_certs: Vec<String>,
    }
    with { file: StoredFile, _terms: Terms }
}

impl Managed {
    /// The state's arguments, with those of its signing policy over them.
    fn with_policy(&self, context: &Context) -> Result<Map> {
        let mut arguments = context.arguments().cloned().unwrap_or_default();
        let Some(name) = self.signing_policy.as_deref() else { return Ok(arguments) };
        let policy =
            context.setting(POLICIES)?.and_then(|all| <Map as Argument>::read(all.get(name)?));
        let policy = policy.ok_or_else(|| failure!("{POLICIES} has no policy '{name}'"))?;
        if subject::has_parts(&policy) {
            arguments.remove("subject");
        }
        if arguments.flag("subject")
            && policy.get("subject").is_some_and(|subject| !subject.is_scalar())
        {
            unsupported!("joining the 'subject' of a policy to that of a state is not supported");
        }
        arguments.extend(policy);
        Ok(arguments)
    }

    fn chain(&self, context: &Context) -> Result<Vec<Certificate>> {
        self.append_certs.iter().map(|given| load(context, "append_certs", given)).collect()
    }

    /// The reasons to sign anew.
    fn differences(&self, context: &Context, old: &Certificate) -> Result<Map> {
        let arguments = self.with_policy(context)?;
        let terms = Terms::read(&arguments)?;
        let (new, issuer) = terms.issue(context, &arguments)?;
        let (was, new) = (&old.tbs_certificate, new.tbs_certificate);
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
        if self.ca_server.is_some() {
            unsupported!("'ca_server' is not supported: only this machine can sign");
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
            let arguments = self.with_policy(context)?;
            let issue = || Result::Ok(Terms::read(&arguments)?.issue(context, &arguments)?.0);
            let all = [kept.map_or_else(issue, Ok)?].into_iter().chain(self.chain(context)?);
            all.map(|each| Ok(Block::new(LABEL, each.to_der().map_err(Failure::new)?))).collect()
        })
    }
}
