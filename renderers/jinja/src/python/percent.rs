//! `template % values`.

use super::dict_methods::missing;
use super::format::{character, converted};
use super::number::Number;
use super::spec::{Spec, take_number, take_one_of};
use crate::error::{Result, error, fail};
use crate::object::Obj;

pub fn format(template: &Obj, values: &Obj) -> Result<Obj> {
    let escapes = matches!(template, Obj::Markup(_));
    let mut queue = if let Obj::Tuple(tuple) = values {
        tuple.items.iter()
    } else {
        std::slice::from_ref(values).iter()
    };
    let (mut out, mut rest) = (String::new(), template.str()?);
    while let Some((literal, after)) = rest.split_once('%') {
        out.push_str(literal);
        rest = after;
        if take_one_of(&mut rest, "%").is_some() {
            out.push('%');
            continue;
        }
        let mut named = None;
        if take_one_of(&mut rest, "(").is_some() {
            let (name, after) = rest
                .split_once(')')
                .ok_or_else(|| error!("a '%(' in the format string is not closed"))?;
            named = Some(values.dict()?.get_text(name).ok_or_else(|| missing(&name.into()))?);
            (rest, queue) = (after, [].iter());
        }
        let mut next = || {
            named
                .clone()
                .or_else(|| queue.next().cloned())
                .ok_or_else(|| error!("not enough arguments for the format string"))
        };
        let spec = take_spec(&mut rest, &mut next)?;
        out.push_str(&field(spec, &next()?, escapes)?);
    }
    // Python lets anything that it could index by name go unused.
    if queue.len() > 0
        && !matches!(
            values,
            Obj::Dict(_) | Obj::List(_) | Obj::Range(_) | Obj::Bytes(_) | Obj::Undefined(_)
        )
    {
        fail!("the format string does not use all its arguments");
    }
    Ok(template.same_kind(out + rest))
}

fn take_spec(rest: &mut &str, next: &mut dyn FnMut() -> Result<Obj>) -> Result<Spec> {
    let mut flags: String = std::iter::from_fn(|| take_one_of(rest, "-+ #0")).collect();
    let mut size = |rest: &mut &str| match take_one_of(rest, "*") {
        Some(_) => next()?.int(),
        None => Ok(take_number(rest).map_or(0, |number| number.try_into().unwrap_or(i64::MAX))),
    };
    let width = size(rest)?;
    flags.extend((width < 0).then_some('-'));
    let precision = take_one_of(rest, ".").map(|_| size(rest)).transpose()?;
    take_one_of(rest, "hlL");
    let kind = take_one_of(rest, "sradiuoxXeEfFgGc")
        .ok_or_else(|| error!("the format string has an unknown '%' conversion"))?;
    let zero_padded = flags.contains('0') && !flags.contains('-') && !"srac".contains(kind);
    Ok(Spec {
        fill: zero_padded.then_some('0'),
        align: Some(if flags.contains('-') {
            '<'
        } else if zero_padded {
            '='
        } else {
            '>'
        }),
        sign: ['+', ' '].into_iter().find(|sign| flags.contains(*sign)),
        alternate: flags.contains('#'),
        width: width.unsigned_abs().try_into().unwrap_or(usize::MAX),
        grouping: None,
        precision: precision.map(|precision| precision.max(0) as usize),
        kind: Some(kind),
    })
}

fn field(spec: Spec, value: &Obj, escapes: bool) -> Result<String> {
    match spec.kind.unwrap_or('s') {
        's' if escapes => Ok(spec.text(&value.escaped()?)),
        kind @ ('s' | 'r' | 'a') => {
            let text = converted(value, kind)?;
            Ok(spec.text(&if escapes { text.escaped()? } else { text.text()? }))
        }
        'c' if value.as_str().is_some() && value.len()? == 1 => {
            Ok(Spec { precision: None, ..spec }.text(value.str()?))
        }
        'c' => Ok(Spec { precision: None, ..spec }.text(&character(value.int()?)?.to_string())),
        'o' | 'x' | 'X' if matches!(value, Obj::Float(_)) => Err(value.mismatch("an integer")),
        'd' | 'i' | 'u' | 'o' | 'x' | 'X' => spec.integer(Number::require(value)?),
        _ => spec.float(Number::require(value)?.float()?),
    }
}
