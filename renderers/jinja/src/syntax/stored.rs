//! A parsed template as bytes, which the host keeps for all the renders of a root. Only the build of
//! this plugin that wrote the bytes ever reads them.

use std::cell::Cell;

use hostctl_sdk::{Host, Map, Source, Value, map};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Dialect;
use super::tree::{ExpressionKind, Name, Template};
use crate::error::{Result, error};
use crate::options::Options;

/// Reading a tree back takes more stack than running it, so a deeper one is parsed each time.
const MAX_DEPTH: usize = 100;

/// The template that the host has parsed from this source, if many renders have needed it.
pub fn find(
    host: &dyn Host,
    source: Source,
    first_line: u32,
    dialect: &Dialect,
) -> Option<Template> {
    let options = map! { "settings" => dialect.settings.clone(), "first_line" => first_line };
    let Value::Bytes(bytes) = host.parsed_template(source, &options)? else { return None };
    postcard::from_bytes(&bytes).ok()
}

/// Parses a text for the host, with the `options` that [`find`] gave it.
pub fn store(source: &str, options: &Map, max_depth: usize) -> Result<Value> {
    let settings = options.get("settings").and_then(Value::as_map).cloned().unwrap_or_default();
    let first_line = options.get("first_line").and_then(Value::as_int).unwrap_or(1) as u32;
    let dialect = Options::of(settings).dialect(max_depth)?;
    let bytes = postcard::to_allocvec(&super::parse(source, None, first_line, &dialect)?);
    Ok(Value::Bytes(bytes.map_err(|_| error!("the template is too deep to keep"))?))
}

/// Reads a name with one allocation, where serde's own way takes two.
pub fn name<'de, D: Deserializer<'de>>(input: D) -> std::result::Result<Name, D::Error> {
    <&str>::deserialize(input).map(Name::from)
}

pub fn unless_deep<S: Serializer>(
    kind: &ExpressionKind,
    out: S,
) -> std::result::Result<S::Ok, S::Error> {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    let depth = DEPTH.replace(DEPTH.get() + 1);
    let result = if depth < MAX_DEPTH { kind.serialize(out) } else { Err(S::Error::custom("")) };
    DEPTH.set(depth);
    result
}

/// The values that a template can spell out.
pub mod constant {
    use serde::de::Error as _;
    use serde::ser::Error as _;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::object::Obj;

    #[derive(Serialize, Deserialize)]
    enum Literal<'a> {
        None,
        Bool(bool),
        Int(i64),
        BigInt(&'a str),
        Float(f64),
        Str(&'a str),
    }

    pub fn serialize<S: Serializer>(constant: &Obj, out: S) -> Result<S::Ok, S::Error> {
        match constant {
            Obj::None => Literal::None.serialize(out),
            Obj::Bool(flag) => Literal::Bool(*flag).serialize(out),
            Obj::Int(number) => Literal::Int(*number).serialize(out),
            Obj::BigInt(number) => Literal::BigInt(&number.to_string()).serialize(out),
            Obj::Float(number) => Literal::Float(*number).serialize(out),
            Obj::Str(text) => Literal::Str(text).serialize(out),
            _ => Err(S::Error::custom("not a literal")),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Obj, D::Error> {
        Ok(match Literal::deserialize(input)? {
            Literal::None => Obj::None,
            Literal::Bool(flag) => Obj::Bool(flag),
            Literal::Int(number) => Obj::Int(number),
            Literal::BigInt(digits) => {
                Obj::BigInt(std::rc::Rc::new(digits.parse().map_err(D::Error::custom)?))
            }
            Literal::Float(number) => Obj::Float(number),
            Literal::Str(text) => text.into(),
        })
    }
}
