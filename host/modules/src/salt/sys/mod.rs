//! The `sys` module, which describes the native functions and states. A plugin's are not listed.

mod summary;

use std::collections::BTreeSet;

use hostctl_data::glob;
use hostctl_lowstate::{Result, Returned};
use hostctl_value::{Map, Value, map};
pub use summary::summary;

use crate::function::{Class, Function, pure};
use crate::module::Module;
use crate::signature::Bound;
use crate::table::{self, module_of};

pub const MODULE: Module = Module {
    functions: &[
        pure("sys.argspec", "module=''", |_, mut arguments| {
            arguments.rest.extend(arguments.named.remove("module").filter(Value::is_truthy));
            Ok(Map::from_iter(
                functions(&arguments).map(|function| (function.name, argspec(function))),
            )
            .into())
        }),
        pure("sys.doc", "*args", |_, arguments| {
            Ok(Map::from_iter(functions(&arguments).map(|function| (function.name, doc(function))))
                .into())
        }),
        pure("sys.list_functions", "*args", |_, arguments| {
            listed(functions(&arguments).map(|function| function.name))
        }),
        pure("sys.list_modules", "*args", |_, arguments| {
            listed(functions(&arguments).map(|function| module_of(function.name)))
        }),
        pure("sys.list_state_functions", "*args", |_, arguments| listed(states(&arguments))),
        pure("sys.list_state_modules", "*args", |_, arguments| {
            listed(states(&arguments).map(module_of))
        }),
        pure("sys.reload_modules", "", |_, _| Ok(true.into())),
        pure("sys.state_doc", "*args", |_, arguments| {
            let doc = |name| {
                Some((
                    name,
                    format!("Its arguments are {}.", (table::state(name)?.parameters)().join(", ")),
                ))
            };
            Ok(Map::from_iter(states(&arguments).filter_map(doc)).into())
        }),
    ],
    ..Module::EMPTY
};

/// Whether the call names this function or its module, perhaps by a glob, or names nothing.
fn is_wanted(arguments: &Bound, name: &str) -> bool {
    let names = |pattern: String| {
        [name, module_of(name)]
            .iter()
            .any(|name| glob::matches(pattern.trim_end_matches('.'), name))
    };
    arguments.rest.is_empty() || arguments.rest.iter().map(Value::to_string).any(names)
}

fn functions(arguments: &Bound) -> impl Iterator<Item = &'static Function> {
    table::function_names().filter(|name| is_wanted(arguments, name)).filter_map(table::function)
}

fn states(arguments: &Bound) -> impl Iterator<Item = &'static str> {
    table::states().map(|state| state.name).filter(|name| is_wanted(arguments, name))
}

fn listed(names: impl Iterator<Item = &'static str>) -> Result<Returned> {
    Ok(Value::from_iter(BTreeSet::from_iter(names)).into())
}

fn doc(function: &Function) -> String {
    let grant = match function.class {
        Class::Pure => "no grant",
        Class::Probe => "the grant `probes`",
        Class::Command => "the grant `commands`",
        Class::Secret => "the grant `secrets`",
    };
    let (name, parameters) = (function.name, function.signature.text);
    format!("{name}({parameters})\n\n{} A template needs {grant} to call it.", summary(name))
}

fn argspec(function: &Function) -> Map {
    let (parameters, text) = (function.signature.parameters(), function.signature.text);
    let filled = |items: Value| Some(items).filter(Value::is_truthy);
    let has_rest = text.split(", ").any(|item| {
        item.strip_prefix('*').is_some_and(|name| name.starts_with(char::is_alphabetic))
    });
    map! {
        "args" => filled(parameters.iter().map(|parameter| parameter.name).collect()),
        "defaults" => filled(parameters.iter().filter_map(|parameter| parameter.default.clone()).collect()),
        "varargs" => has_rest.then_some(true),
        "kwargs" => text.contains("**").then_some(true),
    }
}
