//! A state function looks at the machine and says what must change. A preview shows that plan, and
//! a run carries out the same one.

use std::fmt::Display;

use hostctl_lowstate::{Outcome, Result};
use hostctl_value::{Map, Value};

/// The work of a plan. It starts from the predicted outcome, and may correct it.
/// An error means that nothing changed.
type Make<'a> = Box<dyn FnOnce(&mut Outcome) -> Result + 'a>;

/// What a state would change, and the work that changes it.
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
    /// A plan with nothing to do.
    pub fn unchanged(comment: impl Display) -> Result<Plan<'a>> {
        Ok(Outcome::new(true, comment).into())
    }

    /// The preview of a state whose download has failed. Salt's preview fetches nothing, and an
    /// earlier state may yet set up the network.
    pub fn unfetched(cause: impl Display) -> Result<Plan<'a>> {
        let comment = format!("Its source would be fetched, which fails at present: {cause}");
        Ok(Outcome { comment, ..Outcome::default() }.into())
    }

    /// A plan of one change. The comment is "`subject` would be `done`", and afterwards "`subject`
    /// was `done`".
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

    /// Joins several plans into one, with each part's changes under its key. A part that fails
    /// stops no other.
    pub fn all(subject: impl Display, parts: Vec<(String, Result<Plan<'a>>)>) -> Result<Plan<'a>> {
        let parts = parts.into_iter().map(|(key, part)| (key, Plan::or_failed(part)));
        let parts: Vec<_> =
            parts.filter(|(_, part)| !part.is_unchanged() || part.preview.has_failed()).collect();
        if parts.is_empty() {
            return Plan::unchanged(format_args!("{subject} is up to date"));
        }
        let previews: Vec<_> =
            parts.iter().map(|(key, part)| (key.clone(), part.preview.clone())).collect();
        let mut plan = Plan::change(subject, "updated", Map::new(), |outcome| {
            outcome.changes = Map::new();
            parts.into_iter().for_each(|(key, part)| absorb(outcome, key, part.apply()));
            Ok(())
        })?;
        previews.into_iter().for_each(|(key, part)| absorb(&mut plan.preview, key, part));
        Ok(plan)
    }

    /// Turns an error into a plan whose outcome is that failure.
    pub fn or_failed(plan: Result<Plan<'a>>) -> Plan<'a> {
        plan.unwrap_or_else(|failure| Outcome::new(false, failure).into())
    }

    pub fn is_unchanged(&self) -> bool {
        self.work.is_none()
    }

    /// Adds a check that must pass before anything is changed.
    pub fn provided(self, check: impl FnOnce() -> Result + 'a) -> Plan<'a> {
        let work = self.work.map(|(comment, make)| {
            (
                comment,
                Box::new(|outcome: &mut Outcome| check().and_then(|()| make(outcome))) as Make,
            )
        });
        Plan { work, ..self }
    }

    /// Adds a step that follows the change, if there is one and it succeeds.
    pub fn then(self, next: impl FnOnce(&mut Outcome) -> Result + 'a) -> Plan<'a> {
        let work = self.work.map(|(comment, make)| {
            let both = |outcome: &mut Outcome| {
                make(outcome)?;
                if !outcome.has_failed() {
                    next(outcome).unwrap_or_else(|failure| outcome.mark_failed(failure));
                }
                Ok(())
            };
            (comment, Box::new(both) as Make)
        });
        Plan { work, ..self }
    }

    /// Like [`also_report`], once the change has succeeded.
    pub fn also_reporting(self, keys: impl FnOnce(&Map) -> Map + 'a) -> Plan<'a> {
        self.then(|outcome| {
            also_report(outcome, keys(&outcome.changes));
            Ok(())
        })
    }

    /// A plan that keeps only its preview, and is made anew when it is applied. Many of these can
    /// wait without holding their files' contents.
    pub fn remade(make: impl Fn() -> Result<Plan<'a>> + 'a) -> Result<Plan<'a>> {
        let Plan { preview, work } = make()?;
        let again = move |outcome: &mut Outcome| make().map(|plan| *outcome = plan.apply());
        Ok(Plan { preview, work: work.map(|(comment, _)| (comment, Box::new(again) as Make)) })
    }

    /// Makes the change, if there is one.
    pub fn apply(self) -> Outcome {
        let Some((comment, make)) = self.work else { return self.preview };
        let mut outcome = Outcome { result: Some(true), comment, ..self.preview };
        match make(&mut outcome) {
            Ok(()) => outcome,
            Err(failure) => Outcome::new(false, failure),
        }
    }
}

/// Adds to the changes of a real run the keys that Salt has there, since programs read them.
pub fn also_report(outcome: &mut Outcome, keys: Map) {
    for (key, value) in keys {
        outcome.changes.or_insert(key, value);
    }
}

fn absorb(whole: &mut Outcome, key: String, part: Outcome) {
    if part.has_failed() {
        let earlier = if whole.has_failed() { whole.comment.clone() + "\n" } else { String::new() };
        whole.mark_failed(earlier + &part.comment);
    }
    if !part.changes.is_empty() {
        whole.changes.insert(key, part.changes);
    }
}

/// An entry of `changes` in the usual shape.
pub fn old_and_new(old: impl Into<Value>, new: impl Into<Value>) -> Map {
    hostctl_value::map! { "old" => old.into(), "new" => new.into() }
}
