//! To and from YAML and JSON.

use std::collections::HashSet;

use hostctl_sdk::Value;
use hostctl_sdk::value::json;
use hostctl_yaml::{Bounds, Node, Style};

use crate::builtin::{Args, Registry};
use crate::error::{Error, Result, error};
use crate::eval::{Module, Vm};
use crate::object::{self, Dict, Obj};
use crate::python::{pprint, text};

pub const FILTERS: Registry = &[
    ("json", |_, args| {
        let [value, sort_keys, indent] = args.bind(["value", "sort_keys?", "indent?"])?;
        let style = json::Style {
            indent: json_indent(&indent)?,
            sort_keys: sort_keys.or(true).truth()?,
            ..json::Style::default()
        };
        once_defined(&value, || Ok(Obj::Markup(write_json(&value, &style)?.into())))
    }),
    ("tojson", |_, mut args| {
        let [value, indent] = args.take(["val", "indent?"])?;
        let style = json_style(args, &indent, true)?;
        let hide =
            |text: String, mark: char| text.replace(mark, &format!("\\u{:04x}", u32::from(mark)));
        once_defined(&value, || Ok("<>&'".chars().fold(write_json(&value, &style)?, hide).into()))
    }),
    ("yaml", |_, args| {
        args.bind(["value", "flow_style?"]).and_then(|[value, flow]| yaml(&value, &flow.or(true)))
    }),
    ("dict_to_sls_yaml_params", |_, args| {
        let [value, flow] = args.bind(["value", "flow_style?"])?;
        yaml(
            &value
                .dict()?
                .pairs()
                .into_iter()
                .map(|pair| Dict::from_pairs([pair]))
                .collect::<Result<_>>()?,
            &flow.or(false),
        )
    }),
    ("python", |_, args| {
        args.one().and_then(|value| {
            once_defined(&value, || Ok(Obj::Markup(pprint::pretty(&value)?.into())))
        })
    }),
    ("load_yaml", |vm, args| {
        // Many renders import the same file, whereas other text is seldom loaded twice.
        let is_import = args.positional.first().and_then(Obj::downcast::<Module>).is_some();
        load(args, |text| {
            let parsed = is_import.then(|| vm.host.parsed_yaml(text)).flatten();
            let data = parsed.map_or_else(|| read_yaml(vm, text), Ok)?;
            if text.contains("binary") { with_bytes_as_text(data) } else { Ok(data) }
        })
    }),
    ("load_json", |vm, args| load(args, |text| read_json(vm, text))),
    ("load_text", |_, args| {
        args.one().map(|value| {
            value.downcast::<Module>().map_or(value.clone(), |module| module.text.clone().into())
        })
    }),
    ("yaml_dquote", |_, args| Ok(hostctl_yaml::quote(&args.one()?.text()?).into())),
    ("yaml_squote", |_, args| {
        // In single quotes, a run of line breaks reads back as one fewer.
        let (mut quoted, mut after_break) = (String::new(), false);
        for character in args.one()?.text()?.chars() {
            quoted.extend(
                (character == '\'' || (character == '\n' && !after_break)).then_some(character),
            );
            quoted.push(character);
            after_break = "\n\u{85}\u{2028}\u{2029}".contains(character);
        }
        Ok(format!("'{quoted}'").into())
    }),
    ("yaml_encode", |_, args| match args.one()? {
        Obj::Str(text) | Obj::Markup(text) => Ok(hostctl_yaml::quote(&text).into()),
        scalar @ (Obj::None | Obj::Bool(_) | Obj::Int(_) | Obj::BigInt(_) | Obj::Float(_)) => {
            yaml(&scalar, &true.into())?.text().map(Obj::Str)
        }
        other => Err(other.mismatch("a string, a number, a boolean or None")),
    }),
];

fn first_undefined(value: &Obj, seen: &mut HashSet<usize>) -> Option<Obj> {
    match value {
        Obj::Undefined(undefined) => undefined.strict.then(|| value.clone()),
        _ if !seen.insert(value.identity()?) => None,
        Obj::Dict(dict) => dict.entries().values().find_map(|item| first_undefined(item, seen)),
        Obj::List(items) => items.borrow().iter().find_map(|item| first_undefined(item, seen)),
        Obj::Tuple(tuple) => tuple.items.iter().find_map(|item| first_undefined(item, seen)),
        _ => None,
    }
}

/// Data with something undefined in it gives that back, so a `default` further on can catch it.
pub fn once_defined(value: &Obj, convert: impl FnOnce() -> Result<Obj>) -> Result<Obj> {
    first_undefined(value, &mut HashSet::new()).map_or_else(convert, Ok)
}

fn json_indent(indent: &Obj) -> Result<Option<String>> {
    indent
        .given()
        .map(|indent| {
            indent
                .as_str()
                .map_or_else(|| Ok(" ".repeat(indent.size_or(0)?)), |text| Ok(text.into()))
        })
        .transpose()
}

/// The keyword arguments of Python's `json.dumps`.
pub fn json_style(args: Args, indent: &Obj, ascii_by_default: bool) -> Result<json::Style> {
    let [sort_keys, ascii_only, separators] =
        args.bind(["sort_keys?", "ensure_ascii?", "separators?"])?;
    let texts = |(item, key): (Obj, Obj)| Ok((item.str()?.into(), key.str()?.into()));
    Ok(json::Style {
        indent: json_indent(indent)?,
        separators: separators.given().map(|pair| pair.pair().and_then(texts)).transpose()?,
        sort_keys: sort_keys.truth()?,
        ascii_only: ascii_only.or(ascii_by_default).truth()?,
        spell_out_bytes: false,
    })
}

pub fn write_json(value: &Obj, style: &json::Style) -> Result<String> {
    json::write(&value.to_value()?, style).map_err(|problem| error!("{problem}"))
}

fn yaml(value: &Obj, flow: &Obj) -> Result<Obj> {
    let style = Style { flow: flow.given().map(Obj::truth).transpose()?, ..Style::default() };
    once_defined(value, || {
        let document = write_yaml(value, &style, |dict| !dict.ordered)?;
        let document = text::trim(&document);
        Ok(Obj::Markup(document.strip_suffix("\n...").unwrap_or(document).into()))
    })
}

pub fn write_yaml(value: &Obj, style: &Style, sorts: fn(&Dict) -> bool) -> Result<String> {
    hostctl_yaml::dump_node(&node(value, sorts, &mut HashSet::new())?, style)
        .map_err(|problem| error!("{problem}"))
}

fn node(value: &Obj, sorts: fn(&Dict) -> bool, seen: &mut HashSet<usize>) -> Result<Node> {
    let identity = match value {
        Obj::Tuple(tuple) if tuple.items.is_empty() => return Ok(Node::List(0, vec![])),
        Obj::List(_) | Obj::Tuple(_) | Obj::Dict(_) | Obj::Set(_) => {
            value.identity().unwrap_or_default()
        }
        Obj::Markup(_) => return Ok(Node::Unknown),
        _ => return Ok(value.to_value().map_or(Node::Unknown, Node::Scalar)),
    };
    if !seen.insert(identity) {
        return Ok(Node::Again(identity));
    }
    // Keys that cannot be compared stay in their order.
    let in_order = |dict: &Dict| match sorts(dict) {
        true => object::sort(dict.pairs(), false, |(key, _)| Ok(key.clone()))
            .unwrap_or_else(|_| dict.pairs()),
        false => dict.pairs(),
    };
    let mut child = |item: &Obj| node(item, sorts, seen);
    Ok(match value {
        Obj::Dict(dict) => Node::Map(
            identity,
            in_order(dict)
                .iter()
                .map(|(key, item)| Ok((child(key)?, child(item)?)))
                .collect::<Result<_>>()?,
        ),
        Obj::Set(members) => Node::Set(
            identity,
            in_order(members).iter().map(|(member, _)| child(member)).collect::<Result<_>>()?,
        ),
        _ => Node::List(identity, value.items()?.iter().map(child).collect::<Result<_>>()?),
    })
}

/// Why a text could not be read, and on which of its lines.
pub struct Unreadable(String, usize);

impl From<Unreadable> for Error {
    fn from(Unreadable(problem, line): Unreadable) -> Error {
        error!("{problem}, on line {line} of the text to load")
    }
}

pub fn read_yaml(vm: &Vm, text: &str) -> std::result::Result<Value, Unreadable> {
    hostctl_yaml::load(text, Bounds { depth: vm.limits.depth, values: vm.limits.values }).map_err(
        |invalid| Unreadable(format!("invalid YAML: {}", invalid.problem), invalid.line_in(text)),
    )
}

pub fn read_json(vm: &Vm, text: &str) -> std::result::Result<Value, Unreadable> {
    json::parse(text, vm.limits.depth).map_err(|invalid| {
        Unreadable(format!("invalid JSON: {}", invalid.problem), invalid.line_in(text))
    })
}

/// Salt's `load_yaml` decodes `!!binary` values, and fails on any that are not text.
fn with_bytes_as_text(value: Value) -> std::result::Result<Value, Unreadable> {
    match value {
        Value::Bytes(bytes) => String::from_utf8(bytes)
            .map(Value::Str)
            .map_err(|_| Unreadable("a !!binary value is not UTF-8 text".into(), 1)),
        Value::List(items) => items.into_iter().map(with_bytes_as_text).collect(),
        Value::Map(map) => {
            let entry = |(key, value)| Ok((with_bytes_as_text(key)?, with_bytes_as_text(value)?));
            map.into_iter().map(entry).collect::<std::result::Result<_, _>>().map(Value::Map)
        }
        other => Ok(other),
    }
}

fn load(
    args: Args,
    read: impl FnOnce(&str) -> std::result::Result<Value, Unreadable>,
) -> Result<Obj> {
    let source = args.one()?;
    let Some(module) = source.downcast::<Module>() else {
        return once_defined(&source, || Ok(read(source.str()?)?.into()));
    };
    read(&module.text).map(Obj::from).map_err(|unreadable| {
        match module.place_of_line(unreadable.1) {
            Some(place) => Error::new(unreadable.0).locate(|| place).leave_frame(),
            None => unreadable.into(),
        }
    })
}
