//! Salt's `xml` filter. A dict's scalars are its attributes, and its dicts and lists its children.

use crate::builtin::Args;
use crate::error::{Result, fail};
use crate::eval::Vm;
use crate::object::Obj;

pub fn write(_: &Vm, args: Args) -> Result<Obj> {
    let Some((tag, content)) =
        args.one()?.dict()?.pairs().pop().filter(|(_, content)| !matches!(content, Obj::List(_)))
    else {
        fail!("xml() needs a dict that holds one root element");
    };
    let mut out = String::from("<?xml version=\"1.0\" ?>\n");
    element(tag.str()?, &content, 0, &mut out)?;
    Ok(Obj::Markup(out.into()))
}

fn escaped(value: &Obj) -> Result<String> {
    Ok(html_escape::encode_double_quoted_attribute(&*value.text()?).into_owned())
}

fn element(tag: &str, content: &Obj, depth: usize, out: &mut String) -> Result<()> {
    let margin = " ".repeat(depth);
    let (mut attributes, mut inner) = (String::new(), String::new());
    match content {
        Obj::List(_) => {
            return content.items()?.iter().try_for_each(|item| element(tag, item, depth, out));
        }
        Obj::Dict(dict) => {
            for (name, value) in dict.pairs() {
                match value {
                    Obj::Dict(_) | Obj::List(_) => {
                        element(name.str()?, &value, depth + 1, &mut inner)?
                    }
                    _ => attributes += &format!(" {}=\"{}\"", name.str()?, escaped(&value)?),
                }
            }
            if !inner.is_empty() {
                inner = format!("\n{inner}{margin}");
            }
        }
        Obj::None => fail!("xml() cannot write None as an element"),
        _ => inner = escaped(content)?,
    }
    let rest = if inner.is_empty() { "/>".into() } else { format!(">{inner}</{tag}>") };
    *out += &format!("{margin}<{tag}{attributes}{rest}\n");
    Ok(())
}
