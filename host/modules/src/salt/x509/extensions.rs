//! A certificate's extensions, from OpenSSL's notation or from YAML.

use std::net::IpAddr;

use hostctl_lowstate::{Result, failure, unsupported};
use hostctl_value::{Map, Value};
use sha1::{Digest, Sha1};
use x509_cert::Certificate;
use x509_cert::der::Encode;
use x509_cert::der::asn1::{Ia5String, ObjectIdentifier, OctetString};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages,
    SubjectAltName, SubjectKeyIdentifier,
};
use x509_cert::spki::SubjectPublicKeyInfoOwned;

/// The extensions that Salt can write and hostctl cannot.
const UNSUPPORTED: &str = "authorityInfoAccess certificatePolicies crlDistributionPoints freshestCRL \
    inhibitAnyPolicy issuerAltName issuserAltName nameConstraints noCheck nsCertType nsComment \
    policyConstraints tlsfeature";

const USAGES: [(&str, KeyUsages); 9] = [
    ("digitalSignature", KeyUsages::DigitalSignature),
    ("nonRepudiation", KeyUsages::NonRepudiation),
    ("keyEncipherment", KeyUsages::KeyEncipherment),
    ("dataEncipherment", KeyUsages::DataEncipherment),
    ("keyAgreement", KeyUsages::KeyAgreement),
    ("keyCertSign", KeyUsages::KeyCertSign),
    ("cRLSign", KeyUsages::CRLSign),
    ("encipherOnly", KeyUsages::EncipherOnly),
    ("decipherOnly", KeyUsages::DecipherOnly),
];

const PURPOSES: [(&str, &str); 6] = [
    ("serverAuth", "1.3.6.1.5.5.7.3.1"),
    ("clientAuth", "1.3.6.1.5.5.7.3.2"),
    ("codeSigning", "1.3.6.1.5.5.7.3.3"),
    ("emailProtection", "1.3.6.1.5.5.7.3.4"),
    ("timeStamping", "1.3.6.1.5.5.7.3.8"),
    ("OCSPSigning", "1.3.6.1.5.5.7.3.9"),
];

/// Fails if an argument names an extension that cannot be written.
pub fn refuse_unsupported(arguments: &Map) -> Result {
    // OpenSSL's long names, such as `X509v3 Key Usage`, are the only arguments with spaces.
    let is_lacking =
        |name: &String| name.contains(' ') || UNSUPPORTED.split(' ').any(|known| known == name);
    let given = arguments.iter().filter(|(_, value)| !value.is_null());
    if let Some(name) = given.map(|(name, _)| name.to_string()).find(is_lacking) {
        unsupported!("the extension '{name}' is not supported");
    }
    Ok(())
}

/// An extension's value, as names that may each have a value.
struct Items {
    pairs: Vec<(String, String)>,
    is_critical: bool,
}

impl Items {
    fn read(value: &Value) -> Items {
        let pair = |item: &str| {
            let (name, value) = item.split_once(':').unwrap_or((item, ""));
            (name.trim().to_owned(), value.trim().to_owned())
        };
        let pairs_of = |item: &Value| match item {
            Value::Map(map) => {
                map.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
            }
            item if value.is_scalar() => item
                .to_string()
                .replacen("critical ", "critical,", 1)
                .split(',')
                .map(pair)
                .collect(),
            item => vec![pair(&item.to_string())],
        };
        let mut pairs: Vec<(String, String)> =
            value.one_or_many().iter().flat_map(pairs_of).collect();
        let is_critical = pairs.iter().any(|(name, value)| name == "critical" && value != "False");
        pairs.retain(|(name, _)| name != "critical" && !name.is_empty());
        Items { pairs, is_critical }
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        self.pairs
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| &**value)
    }

    fn wrap<T: AssociatedOid + Encode>(&self, value: T) -> Option<Extension> {
        let extn_value = OctetString::new(value.to_der().ok()?).ok()?;
        Some(Extension { extn_id: T::OID, critical: self.is_critical, extn_value })
    }
}

fn general_name((kind, value): &(String, String)) -> Option<GeneralName> {
    let text = |text: &str| Ia5String::new(text).ok();
    Some(match &*kind.to_lowercase() {
        "dns" if value.is_ascii() && !value.is_empty() => GeneralName::DnsName(text(value)?),
        "dns" => GeneralName::DnsName(text(&url::Host::parse(value).ok()?.to_string())?),
        "email" => GeneralName::Rfc822Name(text(value)?),
        "uri" => GeneralName::UniformResourceIdentifier(text(value)?),
        "ip" => value.parse::<IpAddr>().ok()?.into(),
        "rid" => GeneralName::RegisteredId(ObjectIdentifier::new(value).ok()?),
        _ => return None,
    })
}

fn identifier(key: &SubjectPublicKeyInfoOwned) -> Option<OctetString> {
    OctetString::new(Sha1::digest(key.subject_public_key.raw_bytes()).to_vec()).ok()
}

/// The keys that an extension may refer to.
pub struct Parties<'a> {
    pub subject: &'a SubjectPublicKeyInfoOwned,
    /// The issuer's certificate, unless the subject signs its own.
    pub issuer: Option<&'a Certificate>,
}

impl Parties<'_> {
    fn authority(&self, items: &Items) -> Option<AuthorityKeyIdentifier> {
        let issuer = self.issuer.map(|issuer| &issuer.tbs_certificate);
        let stated = issuer.and_then(|issuer| issuer.get::<SubjectKeyIdentifier>().ok().flatten());
        let key = issuer.map_or(self.subject, |issuer| &issuer.subject_public_key_info);
        let key_identifier =
            items.get("keyid").and(stated.map(|(_, id)| id.0).or_else(|| identifier(key)));
        let named =
            items.get("issuer").filter(|when| *when == "always" || key_identifier.is_none());
        if named == Some("always") && issuer.is_none() {
            return None;
        }
        let issuer = named.and(issuer);
        Some(AuthorityKeyIdentifier {
            key_identifier,
            authority_cert_issuer: issuer
                .map(|issuer| vec![GeneralName::DirectoryName(issuer.issuer.clone())]),
            authority_cert_serial_number: issuer.map(|issuer| issuer.serial_number.clone()),
        })
    }

    fn extension(&self, name: &str, value: &Value) -> Option<Extension> {
        let items = Items::read(value);
        match name {
            "basicConstraints" => {
                let ca = items.get("ca")?.eq_ignore_ascii_case("true");
                let length = items.get("pathlen").filter(|length| *length != "None");
                let path_len_constraint = length.map(str::parse).transpose().ok()?;
                items
                    .wrap(BasicConstraints { ca, path_len_constraint })
                    .filter(|_| ca || length.is_none())
            }
            "keyUsage" => {
                let named = USAGES.iter().filter(|(name, _)| value.to_string().contains(name));
                items.wrap(
                    named.fold(KeyUsage(Default::default()), |all, (_, usage)| {
                        KeyUsage(all.0 | *usage)
                    }),
                )
            }
            "extendedKeyUsage" => {
                let number = |(name, _): &(String, String)| {
                    let known = PURPOSES.iter().find(|(known, _)| known == name);
                    ObjectIdentifier::new(known.map_or(name, |(_, number)| number)).ok()
                };
                items.wrap(ExtendedKeyUsage(items.pairs.iter().map(number).collect::<Option<_>>()?))
            }
            "subjectKeyIdentifier" => items.wrap(SubjectKeyIdentifier(match value.as_str()? {
                "hash" => identifier(self.subject)?,
                digits => OctetString::new(hex::decode(digits.replace(':', "")).ok()?).ok()?,
            })),
            "authorityKeyIdentifier" => items.wrap(self.authority(&items)?),
            _ => items
                .wrap(SubjectAltName(items.pairs.iter().map(general_name).collect::<Option<_>>()?)),
        }
    }

    /// The extensions that the arguments ask for.
    pub fn extensions(&self, arguments: &Map) -> Result<Vec<Extension>> {
        refuse_unsupported(arguments)?;
        let names = "basicConstraints keyUsage extendedKeyUsage subjectKeyIdentifier authorityKeyIdentifier subjectAltName";
        let build = |name| {
            let value = arguments.get(name).filter(|value| !value.is_null())?;
            Some(
                self.extension(name, value)
                    .ok_or_else(|| failure!("'{name}' is not valid, or not supported")),
            )
        };
        names.split(' ').filter_map(build).collect()
    }
}

/// Whether two lists have the same extensions, in any order.
pub fn are_same(left: &[Extension], right: &[Extension]) -> bool {
    left.len() == right.len() && left.iter().all(|extension| right.contains(extension))
}

/// Whether a request's extension goes into the certificate. Those that speak for the issuer do not.
pub fn may_be_requested(extension: &Extension) -> bool {
    [
        BasicConstraints::OID,
        KeyUsage::OID,
        ExtendedKeyUsage::OID,
        SubjectKeyIdentifier::OID,
        SubjectAltName::OID,
    ]
    .contains(&extension.extn_id)
}
