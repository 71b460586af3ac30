//! Python's `str` and `repr`, and what Salt makes of them for `{{ value }}`.

use std::rc::Rc;

use hostctl_sdk::value::python::{self, bytes_repr, float_repr, str_repr};
use hostctl_yaml::{Quote, Style};

use super::{Dict, Obj, View};
use crate::error::{Result, error, fail};

/// The largest integer of [`python::MAX_INT_DIGITS`] digits has about this many bits.
const MAX_PRINTED_BITS: u64 = (python::MAX_INT_DIGITS as u64 * 3322).div_ceil(1000);

impl Obj {
    /// Python's `str`.
    pub fn text(&self) -> Result<Rc<str>> {
        Ok(match self {
            Obj::Str(text) | Obj::Markup(text) => text.clone(),
            Obj::Undefined(undefined) => undefined.tolerate().map(|()| "".into())?,
            Obj::Custom(object) => object.text()?.into(),
            _ => self.repr()?.into(),
        })
    }

    /// Like [`Obj::text`], but markup stays markup.
    pub fn stringified(&self) -> Result<Obj> {
        Ok(self.same_kind(self.text()?))
    }

    pub fn repr(&self) -> Result<String> {
        Printer::print(self, false)
    }

    /// The text of `{{ value }}`. Salt prints every dict so that it reads back as YAML.
    pub fn printed(&self) -> Result<Rc<str>> {
        match self {
            Obj::Dict(_) | Obj::List(_) | Obj::Tuple(_) => Ok(Printer::print(self, true)?.into()),
            _ => self.text(),
        }
    }

    pub fn escaped(&self) -> Result<Rc<str>> {
        if let Obj::Markup(safe) = self {
            return Ok(safe.clone());
        }
        let entities =
            [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
        Ok(entities
            .iter()
            .fold(self.text()?.to_string(), |text, (from, to)| text.replace(*from, to))
            .into())
    }

    /// A short string or a number can be named in an error. Anything larger may be a stray secret.
    pub fn as_key_in_error(&self) -> String {
        match self {
            Obj::Str(name) | Obj::Markup(name) if name.len() <= 100 => str_repr(name),
            Obj::Int(index) => index.to_string(),
            _ => format!("of type {}", self.type_name()),
        }
    }
}

struct Printer {
    out: String,
    as_yaml: bool,
    parents: Vec<usize>,
}

impl Printer {
    fn print(value: &Obj, as_yaml: bool) -> Result<String> {
        let mut printer = Printer { out: String::new(), as_yaml, parents: vec![] };
        printer.value(value)?;
        Ok(printer.out)
    }

    fn value(&mut self, value: &Obj) -> Result<()> {
        let text = match value {
            Obj::Absent | Obj::None => "None".into(),
            Obj::Undefined(_) => "Undefined".into(),
            Obj::Bool(flag) => if *flag { "True" } else { "False" }.into(),
            Obj::Int(number) => number.to_string(),
            Obj::BigInt(number) if number.bits() > MAX_PRINTED_BITS => {
                fail!("an integer is too long to print")
            }
            Obj::BigInt(number) => number.to_string(),
            Obj::Float(number) => float_repr(*number),
            Obj::Str(text) => str_repr(text),
            Obj::Markup(text) => format!("Markup({})", str_repr(text)),
            Obj::Bytes(bytes) => bytes_repr(bytes),
            Obj::Range(range) if range.step == 1 => {
                format!("range({}, {})", range.start, range.stop)
            }
            Obj::Range(range) => format!("range({}, {}, {})", range.start, range.stop, range.step),
            Obj::Generator(_) => {
                return Err(error!("a generator cannot be turned into text")
                    .with_help(Some("add `| list`".into())));
            }
            Obj::Custom(object) => object.text()?,
            Obj::View(view, dict) => {
                let name = ["keys", "values", "items"][*view as usize];
                let items = Obj::from(value.items()?).repr()?;
                format!("{}dict_{name}({items})", if dict.ordered { "o" } else { "" })
            }
            Obj::List(_) | Obj::Tuple(_) | Obj::Dict(_) | Obj::Set(_) => {
                return self.container(value);
            }
        };
        self.out.push_str(&text);
        Ok(())
    }

    fn container(&mut self, value: &Obj) -> Result<()> {
        let identity = value.identity().unwrap_or_default();
        if self.parents.contains(&identity) {
            fail!("a {} holds itself", value.type_name());
        }
        self.parents.push(identity);
        match value {
            Obj::Dict(dict) if self.as_yaml || !dict.ordered => self.dict(dict)?,
            Obj::Dict(dict) if dict.is_empty() => self.out.push_str("OrderedDict()"),
            Obj::Dict(dict) => {
                self.sequence("OrderedDict([", &Obj::View(View::Items, dict.clone()), "])")?
            }
            Obj::Set(members) if members.is_empty() => self.out.push_str("set()"),
            Obj::Set(_) => self.sequence("{", value, "}")?,
            Obj::Tuple(tuple) => {
                self.sequence("(", value, if tuple.items.len() == 1 { ",)" } else { ")" })?
            }
            _ => self.sequence("[", value, "]")?,
        }
        self.parents.pop();
        Ok(())
    }

    fn sequence(&mut self, open: &str, value: &Obj, close: &str) -> Result<()> {
        self.out.push_str(open);
        for (index, item) in value.items()?.iter().enumerate() {
            self.out.push_str(if index > 0 { ", " } else { "" });
            self.value(item)?;
        }
        self.out.push_str(close);
        Ok(())
    }

    fn dict(&mut self, dict: &Dict) -> Result<()> {
        self.out.push('{');
        for (index, (key, value)) in dict.pairs().iter().enumerate() {
            self.out.push_str(if index > 0 { ", " } else { "" });
            self.value(key)?;
            self.out.push_str(": ");
            match value {
                Obj::Str(text) if self.as_yaml && text.contains(['\n', '\r', '\t']) => {
                    let style =
                        Style { quote: Some(Quote::Double), width: Some(-1), ..Style::default() };
                    let quoted = hostctl_yaml::dump(&(**text).into(), &style)
                        .map_err(|problem| error!("{problem}"))?;
                    self.out.push_str(quoted.trim_end_matches(['\n', '.']));
                }
                // Only the outermost dict prints its values with `str`, which an undefined one
                // refuses.
                Obj::Undefined(_) if self.as_yaml && self.parents.len() == 1 => {
                    self.out.push_str(&value.text()?)
                }
                _ => self.value(value)?,
            }
        }
        self.out.push('}');
        Ok(())
    }
}
