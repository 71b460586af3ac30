//! Writes YAML with the same bytes as Salt's dumper.

use std::collections::HashMap;
use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hostctl_value::Value;
use libyaml_safer::{
    Emitter, Encoding, Event, EventData, MappingStyle, ScalarStyle, SequenceStyle,
};

use crate::scalar::{TAG_PREFIX, Type};

#[derive(Debug, thiserror::Error)]
#[error("cannot write YAML: {0}")]
pub struct DumpError(#[from] libyaml_safer::Error);

/// What to write. Unlike a value, it can say that two places hold the very same list or map.
pub enum Node {
    Scalar(Value),
    /// Something that YAML has no form for. Salt writes `NULL`.
    Unknown,
    /// The number is an identity for [`Node::Again`] to refer to.
    List(usize, Vec<Node>),
    Map(usize, Vec<(Node, Node)>),
    Set(usize, Vec<Node>),
    Again(usize),
}

impl From<&Value> for Node {
    fn from(value: &Value) -> Node {
        match value {
            Value::List(items) => Node::List(0, items.iter().map(Node::from).collect()),
            Value::Map(map) => {
                Node::Map(0, map.iter().map(|(key, value)| (key.into(), value.into())).collect())
            }
            scalar => Node::Scalar(scalar.clone()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quote {
    Single,
    Double,
    Literal,
    Folded,
}

/// The options of PyYAML's `dump`.
#[derive(Clone, Debug, Default)]
pub struct Style {
    /// Brackets everywhere, nowhere, or (`None`) only around collections of scalars.
    pub flow: Option<bool>,
    pub indent: Option<i32>,
    /// Where to fold long lines; negative for never.
    pub width: Option<i32>,
    pub quote: Option<Quote>,
    /// Not one of PyYAML's: writes text of several lines as a `|` block.
    pub blocks: bool,
    pub ascii_only: bool,
    pub canonical: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
}

pub fn dump(value: &Value, style: &Style) -> Result<String, DumpError> {
    dump_node(&value.into(), style)
}

/// Salt's emitter escapes characters beyond U+FFFF, and ours does not. So each is written as a pair
/// that ours does escape, with the same length in bytes and in columns, and is then put back.
pub fn dump_node(node: &Node, style: &Style) -> Result<String, DumpError> {
    let text = emit(node, style, None)?;
    let escaped = |stand_in: &str| quote(stand_in).replace('"', "");
    let mut stand_ins = ('\x0e'..='\x1a').map(|control| format!("\u{fffe}{control}"));
    let unused =
        text.contains(is_wide).then(|| stand_ins.find(|pair| !text.contains(&escaped(pair))));
    let Some(stand_in) = unused.flatten() else { return Ok(text) };
    let mut originals = text.matches(is_wide).map(escaped);
    let marked = emit(node, style, Some(&stand_in))?;
    Ok(marked
        .split(&escaped(&stand_in))
        .map(|part| part.to_owned() + &originals.next().unwrap_or_default())
        .collect())
}

fn is_wide(character: char) -> bool {
    character > '\u{ffff}'
}

fn emit(node: &Node, style: &Style, stand_in: Option<&str>) -> Result<String, DumpError> {
    let mut bytes = Vec::new();
    let mut emitter = Emitter::new();
    emitter.set_output_string(&mut bytes);
    emitter.set_unicode(!style.ascii_only);
    emitter.set_canonical(style.canonical);
    emitter.set_indent(style.indent.unwrap_or(2));
    emitter.set_width(style.width.unwrap_or(80));
    let mut anchors = HashMap::new();
    name_anchors(node, &mut anchors);

    emitter.emit(Event::stream_start(Encoding::Utf8))?;
    emitter.emit(Event::document_start(None, &[], !style.explicit_start))?;
    events(node, style, &anchors, &mut |mut event| {
        if let (EventData::Scalar { value, .. }, Some(stand_in)) = (&mut event.data, stand_in) {
            *value = value.replace(is_wide, stand_in);
        }
        emitter.emit(event)
    })?;
    emitter.emit(Event::document_end(!style.explicit_end))?;
    emitter.emit(Event::stream_end())?;
    drop(emitter);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Anchors are numbered in the order of their first aliases.
fn name_anchors(node: &Node, anchors: &mut HashMap<usize, String>) {
    match node {
        Node::List(_, items) | Node::Set(_, items) => {
            items.iter().for_each(|item| name_anchors(item, anchors))
        }
        Node::Map(_, entries) => {
            entries.iter().flat_map(|(k, v)| [k, v]).for_each(|part| name_anchors(part, anchors))
        }
        Node::Again(identity) => {
            let name = format!("id{:03}", anchors.len() + 1);
            anchors.entry(*identity).or_insert(name);
        }
        Node::Scalar(_) | Node::Unknown => {}
    }
}

type Emitted = Result<(), libyaml_safer::Error>;

fn events(
    node: &Node,
    style: &Style,
    anchors: &HashMap<usize, String>,
    emit: &mut dyn FnMut(Event) -> Emitted,
) -> Emitted {
    let anchor = |identity| anchors.get(identity).map(String::as_str);
    let is_simple = |node: &Node| match node {
        Node::Scalar(value) => style.quote.is_none() && !matches!(value, Value::Bytes(_)),
        other => matches!(other, Node::Unknown),
    };
    let null = Node::Scalar(Value::Null);
    let (identity, tag, parts): (_, _, Vec<&Node>) = match node {
        Node::Scalar(value) => return emit(scalar(value, style)),
        Node::Unknown => return emit(scalar_event("null", "NULL", Type::Null, style.quote)),
        Node::Again(identity) => return emit(Event::alias(&anchors[identity])),
        Node::List(identity, items) => (identity, "seq", items.iter().collect()),
        Node::Map(identity, entries) => {
            (identity, "map", entries.iter().flat_map(|(key, value)| [key, value]).collect())
        }
        Node::Set(identity, items) => {
            (identity, "set", items.iter().flat_map(|item| [item, &null]).collect())
        }
    };
    let flow = style.flow.unwrap_or_else(|| parts.iter().all(|part| is_simple(part)));
    let full_tag = format!("{TAG_PREFIX}{tag}");
    let (start, end) = if tag == "seq" {
        let layout = if flow { SequenceStyle::Flow } else { SequenceStyle::Block };
        (
            Event::sequence_start(anchor(identity), Some(&full_tag), true, layout),
            Event::sequence_end(),
        )
    } else {
        let layout = if flow { MappingStyle::Flow } else { MappingStyle::Block };
        (
            Event::mapping_start(anchor(identity), Some(&full_tag), tag == "map", layout),
            Event::mapping_end(),
        )
    };
    emit(start)?;
    parts.into_iter().try_for_each(|part| events(part, style, anchors, emit))?;
    emit(end)
}

fn scalar(value: &Value, style: &Style) -> Event {
    match value {
        Value::Str(text) if style.blocks && text.contains('\n') => {
            scalar_event("str", text, Type::Str, Some(Quote::Literal))
        }
        Value::Str(text) => scalar_event("str", text, Type::Str, style.quote),
        Value::Bool(flag) => scalar_event("bool", &flag.to_string(), Type::Bool, style.quote),
        Value::Int(_) | Value::BigInt(_) => {
            scalar_event("int", &value.to_string(), Type::Int, style.quote)
        }
        Value::Float(_) => {
            let text = value.to_string().replace("inf", ".inf").replace("nan", ".nan");
            // Without a point, YAML 1.1 would read `1e+17` back as a string.
            let text = if text.contains('.') { text } else { text.replace('e', ".0e") };
            scalar_event("float", &text, Type::Float, style.quote)
        }
        Value::Bytes(bytes) => {
            let lines: String =
                bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
            scalar_event("binary", &lines, Type::Binary, Some(Quote::Literal))
        }
        _ => scalar_event("null", "null", Type::Null, style.quote),
    }
}

fn scalar_event(tag: &str, text: &str, kind: Type, quote: Option<Quote>) -> Event {
    let style = match quote {
        None => ScalarStyle::Plain,
        Some(Quote::Single) => ScalarStyle::SingleQuoted,
        Some(Quote::Double) => ScalarStyle::DoubleQuoted,
        Some(Quote::Literal) => ScalarStyle::Literal,
        Some(Quote::Folded) => ScalarStyle::Folded,
    };
    let tag = format!("{TAG_PREFIX}{tag}");
    Event::scalar(None, Some(&tag), text, Type::of_plain(text) == kind, kind == Type::Str, style)
}

/// `text` as one double-quoted scalar, in ASCII and on one line.
pub fn quote(text: &str) -> String {
    let mut out = String::from('"');
    for character in text.chars() {
        let named = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}"
            .chars()
            .zip("0abtnvfre\"\\N_LP".chars());
        _ = match (
            named.into_iter().find(|(special, _)| *special == character),
            u32::from(character),
        ) {
            (Some((_, letter)), _) => write!(out, "\\{letter}"),
            (None, 0x20..0x7f) => out.write_char(character),
            (None, code @ ..=0xff) => write!(out, "\\x{code:02X}"),
            (None, code @ ..=0xffff) => write!(out, "\\u{code:04X}"),
            (None, code) => write!(out, "\\U{code:08X}"),
        };
    }
    out + "\""
}

#[cfg(test)]
mod tests {
    use hostctl_value::map;

    use super::*;

    #[test]
    fn strings_that_would_read_back_as_something_else_are_quoted() {
        let value =
            Value::from(map! { "a" => vec!["yes", "0644", "2020-01-02", "", "x"], "b" => 1e17 });
        assert_eq!(
            dump(&value, &Style::default()).unwrap(),
            "a: ['yes', '0644', '2020-01-02', '', x]\nb: 1.0e+17\n"
        );
    }
}
