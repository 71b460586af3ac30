//! Filters that give or take a number.

use num_traits::Signed;

use crate::builtin::{Args, Registry};
use crate::error::{Result, error, fail};
use crate::eval::Vm;
use crate::object::Obj;
use crate::python::arithmetic::Operator;
use crate::python::number::{Number, parse_float, parse_int, to_float};
use crate::python::text;

pub const FILTERS: Registry = &[
    ("int", int),
    ("float", |_, args| {
        let [value, default] = args.bind(["value", "default?"])?;
        Ok(to_float(&value)?.map_or(default.or(0.0), Obj::Float))
    }),
    ("abs", |_, args| absolute(&args.one()?)),
    ("round", round),
    ("filesizeformat", file_size),
    ("avg", |_, args| {
        let value = args.one()?;
        if value.is_hashable() { require_float(&value).map(Obj::Float) } else { mean(&value) }
    }),
    ("to_num", |_, args| number_or_text(args.one()?)),
    ("str_to_num", |_, args| number_or_text(args.one()?)),
    ("is_hex", |_, args| {
        Ok(args.one()?.as_str().and_then(|text| parse_int(text, 16)).is_some().into())
    }),
    ("human_to_bytes", human_to_bytes),
];

fn require_float(value: &Obj) -> Result<f64> {
    to_float(value)?.ok_or_else(|| value.mismatch("a number"))
}

pub fn absolute(value: &Obj) -> Result<Obj> {
    match Number::require(value)? {
        Number::Float(number) => Ok(number.abs().into()),
        whole => Ok(whole.whole()?.abs().into()),
    }
}

pub fn total(items: &[Obj], start: Obj) -> Result<Obj> {
    items.iter().try_fold(start, |sum, item| Operator::Add.apply(&sum, item))
}

pub fn mean(items: &Obj) -> Result<Obj> {
    Operator::Divide.apply(&total(&items.items()?, 0.into())?, &items.len()?.into())
}

/// Rounds a float to an integer. An integer is left alone, since a float may not hold it.
pub fn whole(value: &Obj, direction: fn(f64) -> f64) -> Result<Obj> {
    match Number::require(value)? {
        Number::Float(number) => Number::Float(direction(number)),
        whole => whole,
    }
    .whole()
    .map(Obj::from)
}

fn int(_: &Vm, args: Args) -> Result<Obj> {
    let [value, default, base] = args.bind(["value", "default?", "base?"])?;
    if let Some(number) =
        Number::of(&value).filter(|_| !matches!(value, Obj::Float(number) if number.is_nan()))
    {
        return number.whole().map(Obj::from);
    }
    let exact = value.as_str().and_then(|text| parse_int(text, base.int_or(10).ok()?));
    let truncated = to_float(&value)?.and_then(|number| Number::Float(number).whole().ok());
    Ok(exact.or(truncated.map(Obj::from)).unwrap_or(default.or(0)))
}

pub fn number_or_text(value: Obj) -> Result<Obj> {
    match value.as_str() {
        Some(text) => {
            Ok(parse_int(text, 10).or_else(|| parse_float(text).map(Obj::Float)).unwrap_or(value))
        }
        None => whole(&value, f64::trunc),
    }
}

fn round(_: &Vm, args: Args) -> Result<Obj> {
    let [value, precision, method] = args.bind(["value", "precision?", "method?"])?;
    let direction = match method.or("common").str()? {
        "common" => return Number::require(&value)?.round(precision.int_or(0)?),
        "ceil" => f64::ceil,
        "floor" => f64::floor,
        _ => fail!("round() has the methods 'common', 'ceil' and 'floor'"),
    };
    let scale = Operator::Power.apply(&10.into(), &precision.or(0))?;
    Operator::Divide.apply(&whole(&Operator::Multiply.apply(&value, &scale)?, direction)?, &scale)
}

fn file_size(_: &Vm, args: Args) -> Result<Obj> {
    let [value, binary] = args.bind(["value", "binary?"])?;
    let (bytes, binary) = (require_float(&value)?, binary.truth()?);
    let base: f64 = if binary { 1024.0 } else { 1000.0 };
    if bytes < base {
        return Ok(format!(
            "{} Byte{}",
            Number::Float(bytes).whole()?,
            if bytes == 1.0 { "" } else { "s" }
        )
        .into());
    }
    let power = (1..8).find(|power| bytes < base.powi(power + 1)).unwrap_or(8);
    let letter = &(if binary { " KMGTPEZY" } else { " kMGTPEZY" })[power as usize..][..1];
    Ok(format!(
        "{:.1} {letter}{}B",
        base * bytes / base.powi(power + 1),
        if binary { "i" } else { "" }
    )
    .into())
}

/// What cannot be read as a size counts as zero.
fn human_to_bytes(_: &Vm, args: Args) -> Result<Obj> {
    let [size, default_unit, metric] = args.bind(["size", "default_unit?", "handle_metric?"])?;
    let size = size.text()?;
    let unit =
        text::trim(&size).trim_start_matches(|next: char| next.is_ascii_digit() || next == '.');
    let amount = number_or_text(text::trim(&size).strip_suffix(unit).into())?;
    let unit =
        if text::trim(unit).is_empty() { default_unit.str_or("b")? } else { text::trim(unit) }
            .to_lowercase();
    let (letter, suffix) = text::split_at_char(&unit, 1);
    let power = "bkmgtpezy"
        .find(letter)
        .filter(|power| suffix.is_empty() || (*power > 0 && ["b", "ib"].contains(&suffix)));
    let Some(power) = power.filter(|_| amount.as_str().is_none()) else { return Ok(0.into()) };
    let base = if suffix == "b" && metric.truth()? { 1000 } else { 1024 };
    let bytes =
        Operator::Multiply.apply(&amount, &Operator::Power.apply(&base.into(), &power.into())?)?;
    whole(&bytes, f64::trunc).map_err(|_| error!("the size is too large"))
}
