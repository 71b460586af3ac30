//! `slsutil.serialize` and `slsutil.deserialize`.

use hostctl_yaml::{Quote, Style};

use crate::builtin::{Args, Registry};
use crate::error::{Error, Result, error, fail};
use crate::eval::Vm;
use crate::filters::serialize::{json_style, read_json, read_yaml, write_json, write_yaml};
use crate::object::{Dict, Obj};

pub const FUNCTIONS: Registry =
    &[("slsutil.serialize", serialize), ("slsutil.deserialize", deserialize)];

fn unsupported(name: &Obj) -> Error {
    error!("the serializer {} is not supported", name.as_key_in_error()).unsupported()
}

fn serialize(_: &Vm, mut args: Args) -> Result<Obj> {
    let [name, data] = args.take(["serializer", "obj"])?;
    Ok(Obj::from(match name.str()? {
        "json" => {
            let indent = args.keyword("indent");
            write_json(&data, &json_style(args, &indent, false)?)?
        }
        "yaml" => yaml(&data, args)?,
        "configparser" => args.bind([]).and_then(|[]| ini(data.dict()?))?,
        _ => return Err(unsupported(&name)),
    }))
}

fn deserialize(vm: &Vm, args: Args) -> Result<Obj> {
    let [name, text] = args.bind(["serializer", "stream_or_string"])?;
    match name.str()? {
        "json" => Ok(read_json(vm, text.str()?)?.into()),
        "yaml" => Ok(read_yaml(vm, text.str()?)?.into()),
        "configparser" => Ok(super::ini::read(text.str()?)?.into()),
        _ => Err(unsupported(&name)),
    }
}

fn yaml(data: &Obj, options: Args) -> Result<String> {
    let [flow, quote, indent, width, unicode, canonical, start, end, sort_keys] =
        options.bind([
            "default_flow_style?",
            "default_style?",
            "indent?",
            "width?",
            "allow_unicode?",
            "canonical?",
            "explicit_start?",
            "explicit_end?",
            "sort_keys?",
        ])?;
    let size = |given: &Obj| {
        given
            .given()
            .map(|size| Result::Ok(size.int()?.clamp(-1, i32::MAX.into()) as i32))
            .transpose()
    };
    let style = Style {
        flow: flow.given().map(Obj::truth).transpose()?,
        indent: size(&indent)?,
        width: size(&width)?,
        quote: match quote.str_or("")? {
            "" => None,
            "'" => Some(Quote::Single),
            "\"" => Some(Quote::Double),
            "|" => Some(Quote::Literal),
            ">" => Some(Quote::Folded),
            _ => fail!("default_style must be a quotation mark, '|' or '>'"),
        },
        blocks: false,
        ascii_only: !unicode.truth()?,
        canonical: canonical.truth()?,
        explicit_start: start.truth()?,
        explicit_end: end.truth()?,
    };
    let text =
        write_yaml(data, &style, if sort_keys.or(true).truth()? { |_| true } else { |_| false })?;
    Ok(text.strip_suffix("\n...\n").or(text.strip_suffix('\n')).unwrap_or(&text).into())
}

fn ini(sections: &Dict) -> Result<String> {
    let (mut sections, mut out) = (sections.pairs(), String::new());
    sections.sort_by_key(|(name, _)| name.as_str() != Some("DEFAULT"));
    for (name, options) in sections {
        out += &format!("[{}]\n", name.text()?);
        for (key, value) in options.dict()?.pairs() {
            let value = value.given().ok_or_else(|| value.mismatch("a value for each option"))?;
            out += &format!(
                "{} = {}\n",
                key.text()?.to_lowercase(),
                value.text()?.replace('\n', "\n\t")
            );
        }
        out.push('\n');
    }
    Ok(out)
}
