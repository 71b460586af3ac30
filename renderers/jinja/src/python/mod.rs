//! What Python itself gives a template: operators, methods and formatting.

pub mod arithmetic;
pub mod codec;
pub mod dict_methods;
pub mod format;
mod list_methods;
pub mod number;
pub mod percent;
pub mod pprint;
pub mod random;
pub mod sequence;
pub mod set_methods;
mod spec;
mod str_methods;
pub mod text;
pub mod textwrap;

use crate::builtin::{Builtin, Registry};
use crate::object::Obj;

pub fn method(owner: &Obj, name: &str) -> Option<Builtin> {
    let registries: &[Registry] = match owner {
        Obj::Dict(dict) if dict.ordered => &[dict_methods::METHODS, dict_methods::OF_ORDERED],
        Obj::Dict(_) => &[dict_methods::METHODS],
        Obj::Str(_) | Obj::Markup(_) => &[str_methods::METHODS],
        Obj::List(_) => &[list_methods::METHODS, sequence::METHODS],
        Obj::Tuple(_) | Obj::Range(_) => &[sequence::METHODS],
        Obj::Set(_) => &[set_methods::METHODS],
        Obj::Bytes(_) => &[codec::BYTES_METHODS],
        Obj::Bool(_) | Obj::Int(_) | Obj::BigInt(_) => &[number::INT_METHODS],
        Obj::Float(_) => &[number::FLOAT_METHODS],
        _ => return None,
    };
    Builtin::find(registries, name)
}

/// A field, or a method bound to its owner.
pub fn attribute(owner: &Obj, name: &str) -> Option<Obj> {
    match (owner, name) {
        (Obj::Tuple(tuple), _) if tuple.fields.contains(&name) => tuple
            .fields
            .iter()
            .zip(&tuple.items)
            .find(|(field, _)| **field == name)
            .map(|(_, item)| item.clone()),
        (Obj::Range(range), "start") => Some(range.start.into()),
        (Obj::Range(range), "stop") => Some(range.stop.into()),
        (Obj::Range(range), "step") => Some(range.step.into()),
        (Obj::Int(_) | Obj::BigInt(_), "real" | "numerator") | (Obj::Float(_), "real") => {
            Some(owner.clone())
        }
        _ => {
            let (method, owner) = (method(owner, name)?, owner.clone());
            Some(Obj::function(move |vm, args| method.call_on(vm, owner.clone(), args)))
        }
    }
}
