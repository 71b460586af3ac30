//! The `environ` module: the variables that later programs of this run inherit.

use hostctl_lowstate::{Outcome, Result, Returned, fail};
use hostctl_value::{Map, Value, map};

use crate::arguments::{Arguments, arguments};
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::plan::Plan;
use crate::signature::Bound;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    functions: &[
        command("environ.get", "key, default=''", |context, arguments| {
            Ok(get(context, arguments.text("key")?, &arguments).into())
        }),
        command("environ.has_value", "key, value=None", |context, arguments| {
            let (found, wanted) =
                (context.processes().variable(arguments.text("key")?), &arguments["value"]);
            Ok(found
                .is_some_and(|found| wanted.is_null() || wanted.as_str() == Some(&found))
                .into())
        }),
        command("environ.item", "keys, default=''", |context, arguments| {
            let keys: Vec<String> = arguments.get("keys")?;
            Ok(Map::from_iter(keys.iter().map(|key| (key, get(context, key, &arguments)))).into())
        }),
        command("environ.items", "", |context, _| Ok(context.processes().variables().into())),
        command(
            "environ.setenv",
            "environ, false_unsets=False, clear_all=False, update_minion=False, permanent=False",
            |context, arguments| {
                set(context, arguments.get("environ")?, arguments).map(Returned::from)
            },
        ),
        command(
            "environ.setval",
            "key, val, false_unsets=False, permanent=False",
            |context, arguments| {
                let wanted = map! { arguments.text("key")? => arguments["val"].clone() };
                Ok(set(context, wanted, arguments)?.values().next().cloned().into())
            },
        ),
    ],
    states: &[state::<Setenv>("environ.setenv")],
    ..Module::EMPTY
};

fn get(context: &Context, key: &str, arguments: &Bound) -> Value {
    context.processes().variable(key).map_or_else(|| arguments["default"].clone(), Value::from)
}

fn set(context: &Context, wanted: Map, arguments: Bound) -> Result<Map> {
    let values = Options::read(&arguments.named)?.values(context, wanted)?;
    store(context, &values);
    Ok(values)
}

fn store(context: &Context, values: &Map) {
    for (name, value) in values {
        context.processes().set_variable(&name.to_string(), value.as_str());
    }
}

arguments! {
    /// The arguments that say what becomes of variables that are false, or not named.
    pub struct Options { false_unsets: bool, clear_all: bool }
    ignoring "permanent update_minion"
}

impl Options {
    /// The text that each variable is to have, or null for one that is to go.
    fn values(&self, context: &Context, wanted: Map) -> Result<Map> {
        let cleared = if self.false_unsets { Value::Null } else { "".into() };
        let others = if self.clear_all { context.processes().variables() } else { Map::new() };
        let mut values: Map = others.into_iter().map(|(name, _)| (name, cleared.clone())).collect();
        for (name, value) in wanted {
            if name.as_str().is_none_or(|name| name.is_empty() || name.contains(['=', '\0'])) {
                fail!("a variable's name must be text with no '='");
            }
            values.insert(
                name,
                match value {
                    Value::Bool(false) => cleared.clone(),
                    Value::Str(text) if !text.contains('\0') => text.into(),
                    _ => fail!("a variable's value must be text, or false"),
                },
            );
        }
        Ok(values)
    }
}

arguments! {
    /// The state `environ.setenv`.
    pub struct Setenv { name: String, value: Value } with { options: Options }
}

impl State for Setenv {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let wanted = self.value.as_map().cloned();
        let wanted = wanted.unwrap_or_else(|| map! { &self.name => self.value.clone() });
        let is_new = |(name, value): (&Value, &Value)| {
            let old = context.processes().variable(&name.to_string());
            // As in Salt, a variable that is missing counts as empty text.
            let is_empty_text = wanted.get_key(name).and_then(Value::as_str) == Some("");
            old.as_deref().or(is_empty_text.then_some("")) != value.as_str()
        };
        let values = self.options.values(context, wanted.clone())?;
        if !values.iter().any(is_new) {
            return Plan::unchanged("The variables are as wanted");
        }
        if context.is_preview {
            // Salt's preview of this state succeeds, since no file would change.
            let outcome = Outcome::new(true, "The variables would be set");
            return Ok(Outcome { changes: values, ..outcome }.into());
        }
        Plan::change("The environment", "changed", values.clone(), move |_| {
            store(context, &values);
            Ok(())
        })
    }
}
