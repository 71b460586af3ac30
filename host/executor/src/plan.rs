//! A state function looks at the machine and says what must change. A preview shows that plan, and
//! a run carries out the same one.

use std::fmt::Display;

use hostctl_value::{Map, Value};

use crate::context::Context;
use crate::failure::{Result, fail};

pub trait State: Sync {
    /// Refuses arguments that do not go together, before the run starts.
    fn validate(&self, _: &Context) -> Result {
        Ok(())
    }

    /// Whether it has a use for an argument beyond those of its struct.
    fn takes(&self, _argument: &str) -> bool {
        false
    }

    /// Changes nothing. What an earlier state may yet provide, such as a user, is an error only
    /// once the plan is carried out.
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>>;

    /// What to do when a state that it watches or listens to has changed.
    fn react<'a>(&'a self, _: &'a Context) -> Result<Plan<'a>> {
        fail!("this state function does not react to changes")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// Nothing for a change that is only previewed.
    pub result: Option<bool>,
    pub comment: String,
    pub changes: Map,
    pub warnings: Vec<String>,
}

impl Outcome {
    pub fn new(result: bool, comment: impl Display) -> Outcome {
        Outcome { result: Some(result), comment: comment.to_string(), ..Outcome::default() }
    }

    pub fn has_failed(&self) -> bool {
        self.result == Some(false)
    }

    /// Fails, but keeps the changes.
    pub fn spoil(&mut self, comment: impl Display) {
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
            warnings: vec![],
        }
    }
}

/// It starts from the predicted outcome, and may correct it. An error means that nothing changed.
type Make<'a> = Box<dyn FnOnce(&mut Outcome) -> Result + 'a>;

pub struct Plan<'a> {
    pub preview: Outcome,
    work: Option<(String, Make<'a>)>,
}

impl From<Outcome> for Plan<'_> {
    fn from(preview: Outcome) -> Self {
        Plan { preview, work: None }
    }
}

impl<'a> Plan<'a> {
    pub fn settled(comment: impl Display) -> Result<Plan<'a>> {
        Ok(Outcome::new(true, comment).into())
    }

    /// The comment is "`subject` would be `done`", and afterwards "`subject` was `done`".
    pub fn change(
        subject: impl Display,
        done: &str,
        changes: Map,
        make: impl FnOnce(&mut Outcome) -> Result + 'a,
    ) -> Result<Plan<'a>> {
        let comment = format!("{subject} would be {done}");
        Ok(Plan {
            preview: Outcome { comment, changes, ..Outcome::default() },
            work: Some((format!("{subject} was {done}"), Box::new(make))),
        })
    }

    /// One plan for several, whose changes go under their keys. One that fails stops no other.
    pub fn all(subject: impl Display, parts: Vec<(String, Result<Plan<'a>>)>) -> Result<Plan<'a>> {
        let parts = parts.into_iter().map(|(key, part)| (key, Plan::or_failed(part)));
        let parts: Vec<_> =
            parts.filter(|(_, part)| !part.is_settled() || part.preview.has_failed()).collect();
        if parts.is_empty() {
            return Plan::settled(format_args!("{subject} is up to date"));
        }
        let previews: Vec<_> =
            parts.iter().map(|(key, part)| (key.clone(), part.preview.clone())).collect();
        let mut plan = Plan::change(subject, "updated", Map::new(), |outcome| {
            outcome.changes = Map::new();
            parts.into_iter().for_each(|(key, part)| absorb(outcome, key, part.carry_out()));
            Ok(())
        })?;
        previews.into_iter().for_each(|(key, part)| absorb(&mut plan.preview, key, part));
        Ok(plan)
    }

    pub fn or_failed(plan: Result<Plan<'a>>) -> Plan<'a> {
        plan.unwrap_or_else(|failure| Outcome::new(false, failure).into())
    }

    pub fn is_settled(&self) -> bool {
        self.work.is_none()
    }

    /// Adds a step that follows the change, if there is one and it succeeds.
    pub fn then(self, next: impl FnOnce(&mut Outcome) -> Result + 'a) -> Plan<'a> {
        let work = self.work.map(|(comment, make)| {
            let both = |outcome: &mut Outcome| {
                make(outcome)?;
                if !outcome.has_failed() {
                    next(outcome).unwrap_or_else(|failure| outcome.spoil(failure));
                }
                Ok(())
            };
            (comment, Box::new(both) as Make)
        });
        Plan { work, ..self }
    }

    pub fn carry_out(self) -> Outcome {
        let Some((comment, make)) = self.work else { return self.preview };
        let mut outcome = Outcome { result: Some(true), comment, ..self.preview };
        match make(&mut outcome) {
            Ok(()) => outcome,
            Err(failure) => Outcome::new(false, failure),
        }
    }
}

fn absorb(whole: &mut Outcome, key: String, part: Outcome) {
    if part.has_failed() {
        let earlier = if whole.has_failed() { whole.comment.clone() + "\n" } else { String::new() };
        whole.spoil(earlier + &part.comment);
    }
    if !part.changes.is_empty() {
        whole.changes.insert(key, part.changes);
    }
}

pub fn old_and_new(old: impl Into<Value>, new: impl Into<Value>) -> Map {
    hostctl_value::map! { "old" => old.into(), "new" => new.into() }
}
