//! The `encoding` argument, by the names that Python gives encodings.

use std::path::Path;

use hostctl_lowstate::{PathContext, Result, fail, failure};
use hostctl_system::files::{Content, Links};
use hostctl_value::Value;

use crate::arguments::{Argument, choice};
use crate::context::Context;

const BOM: char = '\u{feff}';

#[derive(Clone, Copy)]
enum Form {
    Utf8,
    /// One byte for each character up to this one.
    UpTo(u8),
    /// UTF-16 or UTF-32, with units of this many bytes.
    Wide {
        size: usize,
        is_big_endian: bool,
    },
    Legacy(&'static encoding_rs::Encoding),
}

/// A text encoding.
#[derive(Clone, Copy)]
pub struct Encoding {
    form: Form,
    has_bom: bool,
}

// What `encoding_errors` does with a character that the encoding lacks.
choice!(Unencodable { Strict = "strict", Ignore = "ignore", Replace = "replace", Xml = "xmlcharrefreplace", Backslash = "backslashreplace" });

impl Argument for Encoding {
    const WANTED: &str = "the name of a supported encoding, such as utf-8, utf-16 or latin-1";

    fn is_blank(value: &Value) -> bool {
        !value.is_truthy()
    }

    fn read(value: &Value) -> Option<Encoding> {
        let name = value.as_str()?.to_lowercase().replace(['-', '_', ' '], "");
        let wide = |size| Form::Wide { size, is_big_endian: name.ends_with("be") };
        let form = match name.as_str() {
            "utf8" | "u8" | "utf" | "cp65001" | "utf8sig" => Form::Utf8,
            "ascii" | "usascii" | "646" => Form::UpTo(0x7f),
            "latin1" | "latin" | "l1" | "iso88591" | "8859" | "cp819" => Form::UpTo(0xff),
            "utf16" | "u16" | "utf16le" | "utf16be" => wide(2),
            "utf32" | "u32" | "utf32le" | "utf32be" => wide(4),
            other => Form::Legacy(legacy(other)?),
        };
        Some(Encoding {
            form,
            has_bom: matches!(&*name, "utf8sig" | "utf16" | "u16" | "utf32" | "u32"),
        })
    }
}

/// Browsers take some names for another encoding than Python does, and those are left out.
fn legacy(name: &str) -> Option<&'static encoding_rs::Encoding> {
    let label = match name.replace("windows", "cp").as_str() {
        "latin2" => "iso-8859-2".into(),
        "latin9" => "iso-8859-15".into(),
        "koi8r" => "koi8-r".into(),
        "cp932" | "shiftjis" | "sjis" => "shift_jis".into(),
        "eucjp" => "euc-jp".into(),
        "cp949" | "euckr" => "euc-kr".into(),
        "cp936" | "gbk" | "gb2312" => "gbk".into(),
        same @ ("gb18030" | "big5" | "cp866") => same.into(),
        page if page.starts_with("cp125") => page.into(),
        "iso88599" | "iso885911" => return None,
        other => format!("iso-8859-{}", other.strip_prefix("iso8859")?),
    };
    encoding_rs::Encoding::for_label(String::as_bytes(&label))
}

impl Encoding {
    pub fn encode(self, text: &str, unencodable: Unencodable) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(text.len());
        for character in self.has_bom.then_some(BOM).into_iter().chain(text.chars()) {
            let code = u32::from(character);
            bytes.extend(match (self.bytes_of(character), unencodable) {
                (Some(bytes), _) => bytes,
                (None, Unencodable::Strict) => {
                    fail!("the text has a character that its 'encoding' lacks")
                }
                (None, Unencodable::Ignore) => vec![],
                (None, Unencodable::Replace) => vec![b'?'],
                (None, Unencodable::Xml) => format!("&#{code};").into(),
                (None, Unencodable::Backslash) if code <= 0xff => format!("\\x{code:02x}").into(),
                (None, Unencodable::Backslash) if code <= 0xffff => format!("\\u{code:04x}").into(),
                (None, Unencodable::Backslash) => format!("\\U{code:08x}").into(),
            });
        }
        Ok(bytes)
    }

    fn bytes_of(self, character: char) -> Option<Vec<u8>> {
        match self.form {
            Form::Utf8 => Some(character.to_string().into()),
            Form::UpTo(last) => {
                u8::try_from(character).ok().filter(|byte| *byte <= last).map(|byte| vec![byte])
            }
            Form::Wide { size: 2, is_big_endian } => {
                let order = if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                Some(
                    character
                        .encode_utf16(&mut [0; 2])
                        .iter()
                        .flat_map(|unit| order(*unit))
                        .collect(),
                )
            }
            Form::Wide { is_big_endian, .. } => {
                let order = if is_big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
                Some(order(character.into()).into())
            }
            Form::Legacy(encoding) => {
                let text = character.to_string();
                let (bytes, _, has_failed) = encoding.encode(&text);
                (!has_failed).then(|| bytes.into())
            }
        }
    }

    fn decode(self, bytes: &[u8]) -> Option<String> {
        let text: String = match self.form {
            Form::Utf8 => str::from_utf8(bytes).ok()?.into(),
            Form::UpTo(last) => bytes
                .iter()
                .map(|byte| (*byte <= last).then_some(char::from(*byte)))
                .collect::<Option<_>>()?,
            Form::Legacy(encoding) => {
                encoding.decode_without_bom_handling_and_without_replacement(bytes)?.into()
            }
            // Without its mark, the file is likely not in this encoding at all.
            Form::Wide { size, .. }
                if self.has_bom
                    && !bytes.is_empty()
                    && !bytes.starts_with(&[0xff, 0xfe])
                    && bytes.get(size - 2..size) != Some(&[0xfe, 0xff]) =>
            {
                return None;
            }
            Form::Wide { size, .. } if !bytes.len().is_multiple_of(size) => return None,
            Form::Wide { size, is_big_endian } => {
                let is_big_endian = is_big_endian
                    || (self.has_bom && bytes.get(size - 2..size) == Some(&[0xfe, 0xff]));
                let add = |unit: u32, byte: &u8| unit << 8 | u32::from(*byte);
                let units = bytes.chunks(size).map(|unit| {
                    if is_big_endian { unit.iter().fold(0, add) } else { unit.iter().rfold(0, add) }
                });
                match size {
                    2 => char::decode_utf16(units.map(|unit| unit as u16))
                        .map(|found| found.ok())
                        .collect::<Option<_>>()?,
                    _ => units.map(char::from_u32).collect::<Option<_>>()?,
                }
            }
        };
        Some(text.strip_prefix(BOM).filter(|_| self.has_bom).unwrap_or(&text).into())
    }
}

/// The text of a file to edit, if it exists. With no encoding, it is UTF-8 that may have stray bytes.
pub fn read(context: &Context, path: &Path, encoding: Option<Encoding>) -> Result<Option<String>> {
    let Some(encoding) = encoding else { return context.files().read_text(path) };
    let Some(place) = context.files().existing(path, Links::Follow)? else { return Ok(None) };
    let bytes = Content::File(place.open()?).bytes().or_cannot("read", path)?;
    let text = encoding.decode(&bytes);
    text.map(Some).ok_or_else(|| failure!("{} is not in the given 'encoding'", path.display()))
}

/// The inverse of [`read`].
pub fn written(text: &str, encoding: Option<Encoding>) -> Result<Content> {
    Ok(Content::Bytes(match encoding {
        Some(encoding) => encoding.encode(text, Unencodable::Strict)?,
        None => hostctl_system::files::to_bytes(text),
    }))
}
