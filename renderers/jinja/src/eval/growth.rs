//! `{% set ns.text = ns.text ~ more %}`, which in a loop would copy all that it has so far each time.

use super::{Frame, Vm};
use crate::error::Result;
use crate::globals::Namespace;
use crate::object::Obj;
use crate::python::arithmetic::Operator;
use crate::syntax::tree::{Expression, ExpressionKind as E};

impl Vm {
    /// As [`Vm::evaluate`], but the value may be deferred, and so must go straight into a namespace.
    pub(super) fn evaluate_deferred(&self, expression: &Expression, frame: &Frame) -> Result<Obj> {
        self.grown(expression, frame).map_err(|error| frame.locate(error, expression.line))
    }

    fn grown(&self, expression: &Expression, frame: &Frame) -> Result<Obj> {
        match &*expression.kind {
            E::Attribute(owner, name) if !name.starts_with('_') => {
                let owner = self.evaluate(owner, frame)?;
                let stored = owner.downcast().and_then(|Namespace(all)| all.stored_text(name));
                stored.map_or_else(|| self.attribute(&owner, name), Ok)
            }
            E::Concat(parts) if !self.autoescape.get() => {
                let first = self.evaluate_deferred(&parts[0], frame)?;
                let rest = parts[1..].iter().map(|part| self.evaluate(part, frame));
                let rest = rest.collect::<Result<Vec<_>>>()?;
                let more = rest.iter().map(Obj::text).collect::<Result<Vec<_>>>();
                match more.ok().and_then(|more| first.with_text(&more.concat())) {
                    Some(joined) => Ok(joined),
                    None => self.join(&"".into(), &[vec![first.resolved()], rest].concat()),
                }
            }
            E::Arithmetic(Operator::Add, left, right) => {
                let (left, right) =
                    (self.evaluate_deferred(left, frame)?, self.evaluate(right, frame)?);
                let sum = match &right {
                    Obj::Str(more) => left.with_text(more),
                    Obj::List(more) => left.with_items(&more.borrow()),
                    _ => None,
                };
                sum.map_or_else(|| Operator::Add.apply(&left.resolved(), &right), Ok)
            }
            _ => self.evaluate(expression, frame),
        }
    }
}
