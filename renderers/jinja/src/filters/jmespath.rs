//! `json_query`. The crate parses the query, but its own evaluator would sort every dict's keys.

use jmespath::ast::{Ast, Comparator};

use super::lists::extreme;
use super::numbers::{absolute, mean, number_or_text, total, whole};
use super::serialize::{read_json, write_json};
use crate::builtin::Args;
use crate::error::{Result, error, fail};
use crate::eval::Vm;
use crate::object::{self, Dict, Obj, View};
use crate::python::number::Number;
use crate::python::sequence;
use crate::syntax::tree::Comparison;

pub fn query(vm: &Vm, args: Args) -> Result<Obj> {
    let [data, query] = args.bind(["data", "expr"])?;
    let query = jmespath::parse(query.str()?).map_err(|invalid| {
        error!("the JMESPath query is invalid at character {}", invalid.offset + 1)
    })?;
    evaluate(vm, &query, &data)
}

fn is_true(value: &Obj) -> Result<bool> {
    Ok(matches!(value, Obj::Int(_) | Obj::Float(_)) || value.truth()?)
}

fn evaluate(vm: &Vm, query: &Ast, here: &Obj) -> Result<Obj> {
    let value = |query| evaluate(vm, query, here);
    let list = |value: &Obj| value.list().ok().map(|items| items.borrow().clone());
    Ok(match query {
        Ast::Identity { .. } => here.clone(),
        Ast::Literal { value, .. } => read_json(vm, &value.to_string())?.into(),
        Ast::Field { name, .. } => here.dict().ok().and_then(|dict| dict.get_text(name)).into(),
        Ast::Index { idx, .. } => {
            here.list().ok().and_then(|_| sequence::index(here, (*idx).into())).into()
        }
        Ast::Slice { start, stop, step, .. } if here.list().is_ok() => {
            sequence::slice(here, [*start, *stop, Some(*step)].map(Obj::from))?
        }
        Ast::Subexpr { lhs, rhs, .. } => evaluate(vm, rhs, &value(lhs)?)?,
        Ast::Not { node, .. } => (!is_true(&value(node)?)?).into(),
        Ast::And { lhs, rhs, .. } | Ast::Or { lhs, rhs, .. } => {
            let left = value(lhs)?;
            if is_true(&left)? == matches!(query, Ast::Or { .. }) { left } else { value(rhs)? }
        }
        Ast::Condition { predicate, then, .. } if is_true(&value(predicate)?)? => value(then)?,
        Ast::Comparison { comparator, lhs, rhs, .. } => {
            compare(vm, comparator, &value(lhs)?, &value(rhs)?)?
        }
        Ast::ObjectValues { node, .. } => value(node)?
            .dict()
            .ok()
            .map(|dict| Obj::from_iter(dict.entries().values().cloned()))
            .into(),
        Ast::Flatten { node, .. } => list(&value(node)?)
            .map(|items| {
                Obj::from_iter(items.into_iter().flat_map(|item| list(&item).unwrap_or(vec![item])))
            })
            .into(),
        Ast::Projection { lhs, rhs, .. } => {
            let Some(items) = list(&value(lhs)?) else { return Ok(Obj::None) };
            let results = items.iter().map(|item| evaluate(vm, rhs, item));
            results.filter(|result| !matches!(result, Ok(Obj::None))).collect::<Result<_>>()?
        }
        Ast::MultiList { elements, .. } if !here.is_none() => {
            elements.iter().map(value).collect::<Result<_>>()?
        }
        Ast::MultiHash { elements, .. } if !here.is_none() => Dict::from_names(
            elements
                .iter()
                .map(|pair| Ok((&*pair.key, value(&pair.value)?)))
                .collect::<Result<Vec<_>>>()?,
        )
        .into(),
        Ast::Function { name, args, .. } => call(vm, name, args, here)?,
        _ => Obj::None,
    })
}

fn compare(vm: &Vm, comparator: &Comparator, left: &Obj, right: &Obj) -> Result<Obj> {
    let comparison = match comparator {
        Comparator::Equal | Comparator::NotEqual => {
            let equal = type_of(left) == type_of(right) && left.equals(right)?;
            return Ok((equal == (*comparator == Comparator::Equal)).into());
        }
        _ if [left, right].iter().any(|side| !["number", "string"].contains(&type_of(side))) => {
            return Ok(Obj::None);
        }
        Comparator::LessThan => Comparison::Less,
        Comparator::LessThanEqual => Comparison::LessOrEqual,
        Comparator::GreaterThan => Comparison::Greater,
        Comparator::GreaterThanEqual => Comparison::GreaterOrEqual,
    };
    vm.compare(comparison, left, right).map(Obj::from)
}

fn type_of(value: &Obj) -> &'static str {
    match value.type_name() {
        "None" => "null",
        "bool" => "boolean",
        "int" | "float" => "number",
        "str" => "string",
        "dict" => "object",
        _ => "array",
    }
}

fn call(vm: &Vm, name: &str, arguments: &[Ast], here: &Obj) -> Result<Obj> {
    let reference = arguments
        .iter()
        .find_map(|argument| if let Ast::Expref { ast, .. } = argument { Some(ast) } else { None });
    let key =
        |item: &Obj| reference.map_or_else(|| Ok(item.clone()), |query| evaluate(vm, query, item));
    let plain = arguments.iter().filter(|argument| !matches!(argument, Ast::Expref { .. }));
    let values = plain.map(|argument| evaluate(vm, argument, here)).collect::<Result<Vec<_>>>()?;
    let items = |list: &Obj| list.list().map(|items| items.borrow().clone());
    Ok(match (name, &values[..]) {
        ("avg" | "max" | "max_by" | "min" | "min_by", [list]) if items(list)?.is_empty() => {
            Obj::None
        }
        ("abs", [number]) => absolute(number)?,
        ("avg", [list]) => mean(list)?,
        ("ceil", [number]) => whole(number, f64::ceil)?,
        ("floor", [number]) => whole(number, f64::floor)?,
        ("contains", [subject, wanted]) => subject.contains(wanted)?.into(),
        ("starts_with", [text, prefix]) => text.str()?.starts_with(prefix.str()?).into(),
        ("ends_with", [text, suffix]) => text.str()?.ends_with(suffix.str()?).into(),
        ("join", [separator, list]) => items(list)?
            .iter()
            .map(Obj::str)
            .collect::<Result<Vec<_>>>()?
            .join(separator.str()?)
            .into(),
        ("keys", [dict]) => dict.dict()?.keys().into(),
        ("values", [dict]) => Obj::View(View::Values, dict.dict()?.clone()).items()?.into(),
        ("length", [subject]) => subject.len()?.into(),
        ("map", [list]) => items(list)?.iter().map(key).collect::<Result<_>>()?,
        ("max" | "max_by" | "min" | "min_by", [list]) => {
            extreme(items(list)?, name.starts_with("max"), key)?
        }
        ("sort" | "sort_by", [list]) => object::sort(items(list)?, false, key)?.into(),
        ("merge", dicts) => Dict::from_pairs(
            dicts.iter().map(|dict| Ok(dict.dict()?.pairs())).collect::<Result<Vec<_>>>()?.concat(),
        )?
        .into(),
        ("not_null", options) => options.iter().find_map(Obj::given).cloned().into(),
        ("reverse", [subject]) => sequence::slice(subject, [Obj::None, Obj::None, Obj::Int(-1)])?,
        ("sum", [list]) => total(&items(list)?, 0.into())?,
        ("to_array", [same @ Obj::List(_)])
        | ("to_string", [same @ Obj::Str(_)])
        | ("to_number", [same @ (Obj::Int(_) | Obj::Float(_))]) => same.clone(),
        ("to_array", [value]) => vec![value.clone()].into(),
        ("to_number", [text @ Obj::Str(_)]) => {
            Some(number_or_text(text.clone())?).filter(|number| Number::of(number).is_some()).into()
        }
        ("to_number", [_]) => Obj::None,
        ("to_string", [value]) => {
            let style = hostctl_sdk::value::json::Style {
                separators: Some((",".into(), ":".into())),
                ascii_only: true,
                ..Default::default()
            };
            write_json(value, &style)?.into()
        }
        ("type", [value]) => type_of(value).into(),
        _ => fail!("JMESPath has no function {name}() that takes {} arguments", arguments.len()),
    })
}
