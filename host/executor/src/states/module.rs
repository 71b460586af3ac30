//! `module.run`, in both of Salt's spellings.

use hostctl_value::{Map, Value};

use crate::arguments::arguments;
use crate::context::Context;
use crate::failure::Result;
use crate::functions::{self, Call, Called};
use crate::plan::{Plan, State};

arguments! {
    pub struct Run { name: String }
}

/// Each call, after the key of its result in the changes. Either each argument is a function with
/// its own arguments, or `name` is the function.
fn keyed_calls(name: &str, given: &Map) -> Vec<(String, Call)> {
    if given.is_empty() || given.keys().any(|key| !key.to_string().contains('.')) {
        let mut keywords: Map = given
            .iter()
            .map(|(key, value)| {
                (key.to_string().trim_start_matches("m_").to_owned(), value.clone())
            })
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

pub fn module_calls(name: &str, given: &Map) -> impl Iterator<Item = Call> {
    keyed_calls(name, given).into_iter().map(|(_, call)| call)
}

fn has_failed(Called { value, status }: &Called) -> bool {
    *status != 0 || matches!(value.get("result").unwrap_or(value), Value::Bool(false))
}

impl State for Run {
    fn takes(&self, _: &str) -> bool {
        true
    }

    fn validate(&self, context: &Context) -> Result {
        module_calls(&self.name, &context.extra)
            .try_for_each(|call| functions::require(context, &call.function))
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let calls = keyed_calls(&self.name, &context.extra);
        let names =
            calls.iter().map(|(_, call)| call.function.as_str()).collect::<Vec<_>>().join(", ");
        Plan::change(names, "called", Map::new(), |outcome| {
            for (key, call) in calls {
                let function = call.function.clone();
                match functions::run(context, call) {
                    Ok(called) => {
                        if has_failed(&called) {
                            outcome.spoil(format_args!("{function} reported a failure"));
                        }
                        outcome.changes.insert(key, called.value);
                    }
                    Err(failure) => outcome.spoil(failure),
                }
            }
            Ok(())
        })
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.check(context)
    }
}
