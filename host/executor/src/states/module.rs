//! `module.run`, in both of Salt's spellings.

use hostctl_value::{Map, Value};

use crate::arguments::arguments;
use crate::context::Context;
use crate::failure::Result;
use crate::functions::{self, Called};
use crate::plan::{Plan, State};

arguments! {
    pub struct Run { name: String }
}

struct Call {
    /// Where its result goes in the changes.
    key: String,
    function: String,
    positional: Vec<Value>,
    keywords: Map,
}

impl Run {
    /// Either each argument is a function with its own arguments, or `name` is the function.
    fn calls(&self, given: &Map) -> Vec<Call> {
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
            return vec![Call {
                key: "ret".into(),
                function: self.name.clone(),
                positional,
                keywords,
            }];
        }
        let call = |(key, arguments): (&Value, &Value)| {
            let (key, arguments) = (key.to_string(), arguments.one_or_many());
            Call {
                function: key.split(':').next().unwrap_or_default().into(),
                positional: arguments
                    .iter()
                    .filter(|item| item.as_map().is_none())
                    .cloned()
                    .collect(),
                keywords: arguments.iter().filter_map(Value::as_map).flat_map(Map::clone).collect(),
                key,
            }
        };
        given.iter().map(call).collect()
    }
}

fn has_failed(Called { value, status }: &Called) -> bool {
    *status != 0 || matches!(value.get("result").unwrap_or(value), Value::Bool(false))
}

impl State for Run {
    fn takes(&self, _: &str) -> bool {
        true
    }

    fn validate(&self, context: &Context) -> Result {
        self.calls(&context.extra)
            .iter()
            .try_for_each(|call| functions::require(context, &call.function))
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let calls = self.calls(&context.extra);
        let names = calls.iter().map(|call| call.function.as_str()).collect::<Vec<_>>().join(", ");
        Plan::change(names, "called", Map::new(), |outcome| {
            for Call { key, function, positional, keywords } in calls {
                match functions::run(context, &function, positional, keywords) {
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
