//! The result of one state.

use std::fmt::Display;

use hostctl_value::{Map, Value};

/// What a state function returns in Salt.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Whether the state succeeded, or `None` for a change that is only previewed.
    pub result: Option<bool>,
    pub comment: String,
    pub changes: Map,
    pub warnings: Vec<String>,
    /// Whether the change sets off no `watch`, `onchanges` or `prereq`. Salt calls this `skip_req`.
    pub is_cosmetic: bool,
}

impl Outcome {
    pub fn new(result: bool, comment: impl Display) -> Outcome {
        Outcome { result: Some(result), comment: comment.to_string(), ..Outcome::default() }
    }

    pub fn has_failed(&self) -> bool {
        self.result == Some(false)
    }

    /// Makes the result a failure, and keeps the changes.
    pub fn mark_failed(&mut self, comment: impl Display) {
        (self.result, self.comment) = (Some(false), comment.to_string());
    }
}

impl From<Outcome> for Value {
    fn from(Outcome { result, comment, changes, .. }: Outcome) -> Value {
        hostctl_value::map! { "result" => result, "comment" => comment, "changes" => changes }
            .into()
    }
}

impl From<Value> for Outcome {
    fn from(value: Value) -> Outcome {
        let field = |key| value.get(key).cloned().unwrap_or_default();
        Outcome {
            result: value.get("result").filter(|result| !result.is_null()).map(Value::is_truthy),
            comment: field("comment").to_string(),
            changes: field("changes").as_map().cloned().unwrap_or_default(),
            warnings: field("warnings").one_or_many().iter().map(Value::to_string).collect(),
            is_cosmetic: field("skip_req").is_truthy(),
        }
    }
}
