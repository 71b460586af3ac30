//! The states `module.run` and `module.wait`, in both of Salt's spellings.

use hostctl_lowstate::{Call, Result, Returned};
use hostctl_value::{Map, Value};

use crate::arguments::arguments;
use crate::ask::Ask;
use crate::context::Context;
use crate::dispatch;
use crate::module::Module;
use crate::plan::Plan;
use crate::state::{Reaction, State, Wait, state};

pub const MODULE: Module = Module {
    states: &[
        state::<Run>("module.run").asking(&[Ask::Calls(calls)]),
        state::<Wait<Run>>("module.wait").asking(&[Ask::Calls(calls)]),
    ],
    ..Module::EMPTY
};

arguments! {
    /// The state `module.run`.
    pub struct Run { name: String }
}

/// The name of a function's argument. Those that the state takes for itself are written with `m_`.
fn without_prefix(name: &str) -> &str {
    let is_taken = |bare: &&str| matches!(*bare, "name" | "names" | "fun" | "state" | "saltenv");
    name.strip_prefix("m_").filter(is_taken).unwrap_or(name)
}

/// The state's calls, each paired with the key of its result in the changes. Either each argument
/// is a function with its own arguments, or `name` is the function.
fn keyed_calls(name: &str, given: &Map) -> Vec<(String, Call)> {
    if given.is_empty() || given.keys().any(|key| !key.to_string().contains('.')) {
        let mut keywords: Map = given
            .iter()
            .map(|(key, value)| (without_prefix(&key.to_string()).to_owned(), value.clone()))
            .collect();
        let more = keywords.remove("kwargs").and_then(|more| more.as_map().cloned());
        keywords.extend(more.unwrap_or_default());
        let positional = keywords.remove("args").unwrap_or_default().one_or_many().into();
        return vec![("ret".into(), Call { function: name.into(), positional, keywords })];
    }
    let call = |(key, arguments): (&Value, &Value)| {
        let (key, arguments) = (key.to_string(), arguments.one_or_many());
        let call = Call {
            function: key.split(':').next().unwrap_or_default().into(),
            positional: arguments.iter().filter(|item| item.as_map().is_none()).cloned().collect(),
            keywords: arguments.iter().filter_map(Value::as_map).flat_map(Map::clone).collect(),
        };
        (key, call)
    };
    given.iter().map(call).collect()
}

fn calls(name: &str, given: &Map) -> Vec<Call> {
    keyed_calls(name, given).into_iter().map(|(_, call)| call).collect()
}

fn has_failed(Returned { value, status }: &Returned) -> bool {
    *status != 0 || matches!(value.get("result").unwrap_or(value), Value::Bool(false))
}

impl State for Run {
    fn takes(&self, _: &str) -> bool {
        true
    }

    fn validate(&self, context: &Context) -> Result {
        calls(&self.name, &context.extra)
            .iter()
            .try_for_each(|call| dispatch::require(context, &call.function))
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let calls = keyed_calls(&self.name, &context.extra);
        let names =
            calls.iter().map(|(_, call)| call.function.as_str()).collect::<Vec<_>>().join(", ");
        Plan::change(names, "called", Map::new(), |outcome| {
            for (key, call) in calls {
                let function = call.function.clone();
                match dispatch::call(context, call) {
                    Ok(called) => {
                        if has_failed(&called) {
                            outcome.mark_failed(format_args!("{function} reported a failure"));
                        }
                        outcome.changes.insert(key, called.value);
                    }
                    Err(failure) => outcome.mark_failed(failure),
                }
            }
            Ok(())
        })
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(Self::check);
}
