//! Hashes and Base64, as filters and as the `hashutil` functions.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Digest;

use crate::builtin::{Args, Registry};
use crate::error::{Result, error, unsupported};
use crate::eval::Vm;
use crate::object::Obj;
use crate::python::codec::hex;

pub const FILTERS: Registry = &[
    ("md5", by_own_name),
    ("sha1", by_own_name),
    ("sha256", by_own_name),
    ("sha512", by_own_name),
    ("base64_encode", encode),
    ("base64_decode", decode),
    ("hmac", verify),
    ("hmac_compute", compute),
    ("uuid", uuid),
];

pub const FUNCTIONS: Registry = &[
    ("hashutil.base64_b64encode", encode),
    ("hashutil.base64_b64decode", decode),
    ("hashutil.base64_decodestring", decode),
    ("hashutil.base64_encodestring", |_, args| {
        let [text] = args.bind(["instr"])?;
        Ok(text
            .bytes()?
            .chunks(57)
            .map(|line| BASE64_STANDARD.encode(line) + "\n")
            .collect::<String>()
            .into())
    }),
    ("hashutil.digest", |_, args| {
        let [text, algorithm] = args.bind(["instr", "checksum?"])?;
        digest(algorithm.str_or("md5")?, text.bytes()?)
    }),
    ("hashutil.md5_digest", by_own_name),
    ("hashutil.sha256_digest", by_own_name),
    ("hashutil.sha512_digest", by_own_name),
    ("hashutil.hmac_compute", compute),
    ("hashutil.hmac_signature", verify),
];

/// The namespace of the UUIDs that Salt derives from names.
const NAMESPACE: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;

pub fn digest(algorithm: &str, bytes: &[u8]) -> Result<Obj> {
    Ok(Obj::from(match algorithm {
        "md5" => hex(&md5::Md5::digest(bytes)),
        "sha1" => hex(&sha1::Sha1::digest(bytes)),
        "sha256" => hex(&sha2::Sha256::digest(bytes)),
        "sha512" => hex(&sha2::Sha512::digest(bytes)),
        _ => unsupported!(
            "the hash '{algorithm}' is not supported; md5, sha1, sha256 and sha512 are"
        ),
    }))
}

fn by_own_name(_: &Vm, args: Args) -> Result<Obj> {
    let algorithm = args.callee.trim_start_matches("hashutil.").trim_end_matches("_digest");
    digest(algorithm, args.bind(["instr"])?[0].bytes()?)
}

fn encode(_: &Vm, args: Args) -> Result<Obj> {
    Ok(BASE64_STANDARD.encode(args.bind(["instr"])?[0].bytes()?).into())
}

/// As in Python, anything outside the alphabet is skipped. The result is text if it can be.
fn decode(_: &Vm, args: Args) -> Result<Obj> {
    let config = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::RequireCanonical);
    let mut text = args.bind(["instr"])?[0].bytes()?.to_vec();
    text.retain(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
    text.truncate(
        text.iter().position(|byte| *byte == b'=').unwrap_or(text.len()).next_multiple_of(4),
    );
    let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, config)
        .decode(text)
        .map_err(|_| error!("the text is not Base64"))?;
    Ok(String::from_utf8(bytes)
        .map_or_else(|invalid| Obj::Bytes(invalid.into_bytes().into()), Obj::from))
}

fn signature(message: &Obj, secret: &Obj) -> Result<Vec<u8>> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.bytes()?)
        .expect("HMAC takes a key of any length");
    Ok(mac.chain_update(message.bytes()?).finalize().into_bytes().to_vec())
}

fn compute(_: &Vm, args: Args) -> Result<Obj> {
    let [message, secret] = args.bind(["string", "shared_secret"])?;
    Ok(hex(&signature(&message, &secret)?).into())
}

fn verify(_: &Vm, args: Args) -> Result<Obj> {
    let [message, secret, claimed] = args.bind(["string", "shared_secret", "challenge_hmac"])?;
    Ok((BASE64_STANDARD.encode(signature(&message, &secret)?).as_bytes() == claimed.bytes()?)
        .into())
}

fn uuid(_: &Vm, args: Args) -> Result<Obj> {
    let mut bytes = sha1::Sha1::new()
        .chain_update(NAMESPACE.to_be_bytes())
        .chain_update(args.one()?.bytes()?)
        .finalize();
    // Version 5, in the variant of RFC 4122.
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x50, bytes[8] & 0x3f | 0x80);
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&bytes[part])).join("-").into())
}
