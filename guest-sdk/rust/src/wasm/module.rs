//! Connects a [`Module`] to the component's export.

use hostctl_value::cbor;

use super::bindings::hostctl::plugin::builtins::Kind;
use super::bindings::hostctl::plugin::types as wit;
use super::bindings::module::exports::hostctl::plugin::module::{
    Description, Failure, Reply, Request,
};
use super::{Imports, report_panics};
use crate::module::{Function, Module, Run, State};
use crate::{Diagnostic, Minion, Result, Value};

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure::Failed(diagnostic.into())
    }
}

enum Found<'a> {
    State(&'a State),
    Function(&'a Function),
}

fn find<'a>(module: &'a Module, kind: Kind, name: &str) -> Result<Found<'a>, Failure> {
    report_panics();
    // A name without a function asks whether there is such a module.
    let is_wanted = |own: &str| name.split_once('.').is_none_or(|(_, wanted)| wanted == own);
    let found = match kind {
        Kind::State => module.states.iter().find(|own| is_wanted(own.name)).map(Found::State),
        Kind::Function => {
            module.functions.iter().find(|own| is_wanted(own.name)).map(Found::Function)
        }
        _ => None,
    };
    found.ok_or(Failure::Absent(None))
}

fn reply(value: Value) -> Reply {
    Reply { value: wit::Data::Cbor(cbor::encode(&value)), status: 0, warnings: vec![] }
}

pub fn describe(module: Module, request: Request) -> Result<Description, Failure> {
    let keywords = Value::from(request.keywords);
    let parameters = match find(&module, request.kind, &request.name)? {
        // With no keywords, the host only asks whether there is such a state.
        Found::State(state) if keywords.is_truthy() => {
            (state.check)(&keywords).map(|()| &[][..])?
        }
        Found::State(_) => &[],
        Found::Function(function) => function.parameters,
    };
    Ok(Description {
        parameters: parameters.iter().map(ToString::to_string).collect(),
        reacts_to_watch: module.states.iter().any(|state| state.name == "mod_watch"),
    })
}

pub fn call(module: Module, request: Request) -> Result<Reply, Failure> {
    let (settings, keywords) = (Value::from(request.settings), Value::from(request.keywords));
    let minion = Minion::of(Imports::of(&settings));
    let value = match find(&module, request.kind, &request.name)? {
        Found::State(state) => {
            let is_preview = settings.get("test").is_some_and(Value::is_truthy);
            (state.run)(Run { minion, is_preview }, &keywords)
        }
        Found::Function(function) => bind(function, &request.arguments.into(), &keywords)
            .and_then(|bound| (function.call)(minion, &bound)),
    };
    Ok(reply(value?))
}

/// All the arguments, by name.
fn bind(function: &Function, positional: &Value, keywords: &Value) -> Result<Value> {
    let mut named = keywords.as_map().cloned().unwrap_or_default();
    for (index, value) in positional.one_or_many().iter().enumerate() {
        let name = function.parameters.get(index).ok_or("it was given too many arguments")?;
        if named.insert(*name, value.clone()).is_some() {
            return Err(format!("it was given the argument '{name}' twice").into());
        }
    }
    Ok(named.into())
}

pub fn grains(module: Module) -> Result<Reply, Failure> {
    report_panics();
    Ok(reply(module.grains.ok_or(Failure::Absent(None))?(Minion::of(Imports::of(&Value::Null)))?))
}
