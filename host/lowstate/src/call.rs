//! A call of an execution function, and its result.

use hostctl_value::{Map, Value};
use minicbor::{Decode, Encode};

/// A function's name and its arguments, which are not yet bound to parameters.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Call {
    #[n(0)]
    pub function: String,
    #[n(1)]
    pub positional: Vec<Value>,
    #[n(2)]
    pub keywords: Map,
}

impl Call {
    /// A call with no arguments.
    pub fn of(function: &str) -> Call {
        Call { function: function.into(), positional: vec![], keywords: Map::new() }
    }

    /// A call whose arguments are written as one list, in which the maps hold the keywords.
    pub fn with_listed(function: &str, arguments: &[Value]) -> Call {
        Call {
            function: function.into(),
            positional: arguments.iter().filter(|item| item.as_map().is_none()).cloned().collect(),
            keywords: arguments.iter().filter_map(Value::as_map).flat_map(Map::clone).collect(),
        }
    }
}

/// What an execution function gave.
#[derive(Debug, Encode, Decode)]
pub struct Returned {
    #[n(0)]
    pub value: Value,
    /// Salt's `retcode`: the command's exit status for `cmd.*`, and otherwise 0.
    #[n(1)]
    pub status: i64,
}

impl Returned {
    /// The answer to a [`Request::Call`](crate::Request::Call).
    pub fn into_answer(self) -> Value {
        Value::List(vec![self.value, self.status.into()])
    }

    /// The inverse of [`Returned::into_answer`].
    pub fn from_answer(answer: Value) -> Returned {
        let Value::List(mut parts) = answer else { return Value::Null.into() };
        let status = parts.pop().and_then(|status| status.as_int()).unwrap_or_default();
        Returned { value: parts.pop().unwrap_or_default(), status }
    }
}

impl<T: Into<Value>> From<T> for Returned {
    fn from(value: T) -> Returned {
        Returned { value: value.into(), status: 0 }
    }
}

/// The value with each map in the order of its keys, as Salt prints data.
pub fn sorted(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(sorted).collect(),
        Value::Map(map) => {
            let mut pairs: Vec<_> =
                map.iter().map(|(key, value)| (key.clone(), sorted(value))).collect();
            pairs.sort_by_cached_key(|(key, _)| key.to_string());
            Map::from_iter(pairs).into()
        }
        scalar => scalar.clone(),
    }
}
