//! `str.encode`, and the methods of bytes.

use crate::builtin::{Args, Registry};
use crate::error::{Result, error, fail};
use crate::eval::Vm;
use crate::object::Obj;

pub const BYTES_METHODS: Registry =
    &[("decode", decode), ("hex", |_, args| Ok(hex(args.one()?.bytes()?).into()))];

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

enum Encoding {
    Utf8,
    /// One byte a character, up to this one.
    Narrow(u8),
}

fn encoding(name: &Obj) -> Result<Encoding> {
    match &*name.str_or("utf8")?.to_lowercase().replace(['-', '_'], "") {
        "utf8" => Ok(Encoding::Utf8),
        "ascii" | "usascii" => Ok(Encoding::Narrow(0x7f)),
        "latin1" | "iso88591" => Ok(Encoding::Narrow(0xff)),
        _ => Err(error!(
            "the encoding {} is not supported; utf-8, ascii and latin-1 are",
            name.as_key_in_error()
        )),
    }
}

/// What stands for a character that the encoding lacks.
fn substitute<T>(errors: &Obj, mark: T) -> Result<Option<T>> {
    match errors.str_or("strict")? {
        "ignore" => Ok(None),
        "replace" => Ok(Some(mark)),
        _ => fail!("the text does not fit the encoding"),
    }
}

pub fn encode(_: &Vm, args: Args) -> Result<Obj> {
    let [text, name, errors] = args.bind(["self", "encoding?", "errors?"])?;
    let (Encoding::Narrow(highest), Some(text)) = (encoding(&name)?, text.as_str()) else {
        return Ok(Obj::Bytes(text.bytes()?.into()));
    };
    let byte = |character| match u8::try_from(character) {
        Ok(byte) if byte <= highest => Some(Ok(byte)),
        _ => substitute(&errors, b'?').transpose(),
    };
    text.chars().filter_map(byte).collect::<Result<_>>().map(Obj::Bytes)
}

fn decode(_: &Vm, args: Args) -> Result<Obj> {
    let [bytes, name, errors] = args.bind(["self", "encoding?", "errors?"])?;
    let (mut text, unknown) = (String::new(), || substitute(&errors, char::REPLACEMENT_CHARACTER));
    match encoding(&name)? {
        Encoding::Utf8 => {
            for chunk in bytes.bytes()?.utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend(if chunk.invalid().is_empty() { None } else { unknown()? });
            }
        }
        Encoding::Narrow(highest) => {
            for &byte in bytes.bytes()? {
                text.extend(if byte <= highest { Some(byte.into()) } else { unknown()? });
            }
        }
    }
    Ok(text.into())
}
