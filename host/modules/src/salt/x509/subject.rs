//! The name of a certificate's subject.

use hostctl_lowstate::{Result, failure};
use hostctl_value::{Map, Value};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::Tag;
use x509_cert::der::asn1::{Any, ObjectIdentifier};
use x509_cert::name::{Name, RdnSequence, RelativeDistinguishedName};

/// The parts of a name in their order, each with its spellings, its number and its kind of text.
const PARTS: [(&str, &str, Tag); 12] = [
    ("C", "2.5.4.6", Tag::PrintableString),
    ("ST stateOrProvinceName", "2.5.4.8", Tag::Utf8String),
    ("L localityName", "2.5.4.7", Tag::Utf8String),
    ("STREET", "2.5.4.9", Tag::Utf8String),
    ("O organizationName", "2.5.4.10", Tag::Utf8String),
    ("OU organizationUnitName", "2.5.4.11", Tag::Utf8String),
    ("CN commonName", "2.5.4.3", Tag::Utf8String),
    ("MAIL Email emailAddress", "1.2.840.113549.1.9.1", Tag::Ia5String),
    ("SN surname", "2.5.4.4", Tag::Utf8String),
    ("GN givenName", "2.5.4.42", Tag::Utf8String),
    ("UID", "0.9.2342.19200300.100.1.1", Tag::Utf8String),
    ("SERIALNUMBER serialNumber", "2.5.4.5", Tag::PrintableString),
];

pub fn has_parts(arguments: &Map) -> bool {
    PARTS.iter().flat_map(|(names, ..)| names.split(' ')).any(|name| arguments.contains(name))
}

/// Takes from `arguments` each part that `policy` has, in any of its spellings.
pub fn remove_parts_of(policy: &Map, arguments: &mut Map) {
    for (names, ..) in PARTS {
        if names.split(' ').any(|name| policy.contains(name)) {
            names.split(' ').for_each(|name| _ = arguments.remove(name));
        }
    }
}

fn from_parts(given: &Map) -> Option<Name> {
    let part = |&(names, number, tag): &(&str, &str, Tag)| {
        let value = names.split(' ').rev().find_map(|name| given.get(name))?;
        let text = value.as_str().filter(|text| names != "C" || text.len() == 2);
        Some(text.and_then(|text| {
            let (oid, value) =
                (ObjectIdentifier::new(number).ok()?, Any::new(tag, text.as_bytes()).ok()?);
            RelativeDistinguishedName::try_from(vec![AttributeTypeAndValue { oid, value }]).ok()
        }))
    };
    PARTS.iter().filter_map(part).collect::<Option<_>>().map(RdnSequence)
}

/// The name that `subject` gives, or else the arguments such as `CN`.
pub fn read(arguments: &Map) -> Result<Name> {
    let name = match arguments.get("subject").filter(|subject| subject.is_truthy()) {
        Some(Value::Map(parts)) => from_parts(parts),
        Some(Value::List(parts)) => parts
            .iter()
            .map(|part| part.as_str()?.parse().ok())
            .collect::<Option<_>>()
            .map(RdnSequence),
        Some(text) => text.to_string().parse().ok(),
        None => from_parts(arguments),
    };
    name.ok_or_else(|| {
        failure!("the subject is not valid: each part must be text, and 'C' two letters")
    })
}

/// Whether two names have the same parts, whatever kinds of text hold them.
pub fn is_same(left: &Name, right: &Name) -> bool {
    let parts = |name: &Name| {
        let parts = name.0.iter().flat_map(|group| group.0.iter());
        Vec::from_iter(parts.map(|part| (part.oid, part.value.value().to_vec())))
    };
    parts(left) == parts(right)
}
