//! Jinja's and Salt's tests: `value is name`.

use crate::builtin::{Args, Family, Registry};
use crate::error::Result;
use crate::eval::Vm;
use crate::object::Obj;
use crate::python::arithmetic::Operator;
use crate::python::number::Number;
use crate::python::text;
use crate::syntax::tree::Comparison;
use crate::{filters, salt};

pub const TESTS: Registry = &[
    ("defined", |vm, args| Ok(is_defined(vm, &args.one()?)?.into())),
    ("undefined", |vm, args| Ok((!is_defined(vm, &args.one()?)?).into())),
    ("none", |_, args| kind(args, Obj::is_none)),
    ("boolean", |_, args| kind(args, |value| matches!(value, Obj::Bool(_)))),
    ("true", |_, args| kind(args, |value| matches!(value, Obj::Bool(true)))),
    ("false", |_, args| kind(args, |value| matches!(value, Obj::Bool(false)))),
    ("integer", |_, args| kind(args, |value| matches!(value, Obj::Int(_) | Obj::BigInt(_)))),
    ("float", |_, args| kind(args, |value| matches!(value, Obj::Float(_)))),
    ("number", |_, args| kind(args, |value| Number::of(value).is_some())),
    ("string", |_, args| kind(args, |value| value.as_str().is_some())),
    ("escaped", |_, args| kind(args, |value| matches!(value, Obj::Markup(_)))),
    ("mapping", |_, args| kind(args, |value| matches!(value, Obj::Dict(_)))),
    ("list", |_, args| kind(args, |value| matches!(value, Obj::List(_)))),
    ("sequence", |_, args| {
        kind(args, |value| !matches!(value, Obj::Set(_) | Obj::View(..)) && value.len().is_ok())
    }),
    ("iterable", |_, args| Ok(is_iterable(&args.one()?)?.into())),
    ("callable", |_, args| kind(args, is_callable)),
    ("lower", |_, args| Ok(text::is_lower(&args.one()?.text()?).into())),
    ("upper", |_, args| Ok(text::is_upper(&args.one()?.text()?).into())),
    ("odd", |_, args| leaves(&args.one()?, &2.into(), 1)),
    ("even", |_, args| leaves(&args.one()?, &2.into(), 0)),
    ("divisibleby", |_, args| {
        args.bind(["value", "num"]).and_then(|[value, divisor]| leaves(&value, &divisor, 0))
    }),
    ("filter", |_, args| {
        kind(args, |name| name.as_str().is_some_and(|name| Family::Filter.find(name).is_some()))
    }),
    ("test", |_, args| {
        kind(args, |name| name.as_str().is_some_and(|name| Family::Test.find(name).is_some()))
    }),
    ("sameas", same_as),
    ("match", |vm, args| Ok((!filters::regex::match_start(vm, args)?.is_none()).into())),
    ("in", |vm, args| compare(vm, args, Comparison::In)),
    ("==", |vm, args| compare(vm, args, Comparison::Equal)),
    ("eq", |vm, args| compare(vm, args, Comparison::Equal)),
    ("equalto", |vm, args| compare(vm, args, Comparison::Equal)),
    ("!=", |vm, args| compare(vm, args, Comparison::NotEqual)),
    ("ne", |vm, args| compare(vm, args, Comparison::NotEqual)),
    ("<", |vm, args| compare(vm, args, Comparison::Less)),
    ("lt", |vm, args| compare(vm, args, Comparison::Less)),
    ("lessthan", |vm, args| compare(vm, args, Comparison::Less)),
    ("<=", |vm, args| compare(vm, args, Comparison::LessOrEqual)),
    ("le", |vm, args| compare(vm, args, Comparison::LessOrEqual)),
    (">", |vm, args| compare(vm, args, Comparison::Greater)),
    ("gt", |vm, args| compare(vm, args, Comparison::Greater)),
    ("greaterthan", |vm, args| compare(vm, args, Comparison::Greater)),
    (">=", |vm, args| compare(vm, args, Comparison::GreaterOrEqual)),
    ("ge", |vm, args| compare(vm, args, Comparison::GreaterOrEqual)),
];

fn kind(args: Args, test: fn(&Obj) -> bool) -> Result<Obj> {
    Ok(test(&args.one()?).into())
}

pub fn is_defined(vm: &Vm, value: &Obj) -> Result<bool> {
    match value.downcast::<salt::Member>() {
        Some(member) => salt::has_function(vm, &member.0),
        None => Ok(!value.is_undefined()),
    }
}

pub fn is_iterable(value: &Obj) -> Result<bool> {
    if let Obj::Undefined(undefined) = value {
        undefined.tolerate()?;
    }
    Ok(value.is_iterable())
}

fn is_callable(value: &Obj) -> bool {
    value.is_undefined() || matches!(value, Obj::Custom(object) if object.is_callable())
}

fn leaves(value: &Obj, divisor: &Obj, remainder: i64) -> Result<Obj> {
    Ok(Operator::Modulo.apply(value, divisor)?.equals(&remainder.into())?.into())
}

fn compare(vm: &Vm, args: Args, comparison: Comparison) -> Result<Obj> {
    let [value, other] =
        args.bind(["value", if comparison == Comparison::In { "seq" } else { "other" }])?;
    Ok(vm.compare(comparison, &value, &other)?.into())
}

/// Whether two equal numbers or strings are one object is an accident in Python. Here they are.
fn same_as(_: &Vm, args: Args) -> Result<Obj> {
    let [value, other] = args.bind(["value", "other"])?;
    let comparable = value.type_name() == other.type_name()
        && value.identity() == other.identity()
        && !value.is_undefined();
    Ok((comparable && value.equals(&other)?).into())
}
