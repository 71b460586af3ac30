//! The states `module.run` and `module.wait`, in both of Salt's spellings.

use hostctl_lowstate::{Call, Result};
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
        state::<Run>("module.run").concurrent().asking(&[Ask::Calls(calls)]),
        state::<Wait<Run>>("module.wait").concurrent().asking(&[Ask::Calls(calls)]),
    ],
    ..Module::EMPTY
};

/// The key of the result in the changes, where `name` is the function.
const OLD_KEY: &str = "ret";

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
        return vec![(OLD_KEY.into(), Call { function: name.into(), positional, keywords })];
    }
    let call = |(key, arguments): (&Value, &Value)| {
        let key = key.to_string();
        let call =
            Call::with_listed(key.split(':').next().unwrap_or_default(), arguments.one_or_many());
        (key, call)
    };
    given.iter().map(call).collect()
}

fn calls(name: &str, given: &Map) -> Vec<Call> {
    keyed_calls(name, given).into_iter().map(|(_, call)| call).collect()
}

/// Whether a function's value reports a failure: `false`, or a map that at any depth has a false
/// `result` or a `retcode` other than 0. A command's own status does not count.
fn has_failed(value: &Value) -> bool {
    let reports_failure = |(key, inner): (&Value, &Value)| match key.as_str() {
        Some("result") if matches!(inner, Value::Bool(false)) => true,
        Some("retcode") if *inner != Value::Int(0) => true,
        _ => inner.as_map().is_some() && has_failed(inner),
    };
    matches!(value, Value::Bool(false))
        || value.as_map().is_some_and(|map| map.iter().any(reports_failure))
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
                let value = dispatch::call(context, call)?.value;
                let is_failure = has_failed(&value);
                if is_failure {
                    outcome.mark_failed(format_args!("{function} reported a failure: {value}"));
                }
                // Only the old spelling lists a failed call as a change, which sets off
                // `onchanges`.
                if !is_failure || key == OLD_KEY {
                    outcome.changes.insert(key, value);
                }
            }
            Ok(())
        })
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(Self::check);
}
