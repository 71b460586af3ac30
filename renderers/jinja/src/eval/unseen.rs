//! The message of `log.debug` and `log.info`, which nobody sees. Formulas dump their whole map into
//! it as YAML, many times over. All but that dump is evaluated, so errors and side effects stay.

use super::{Frame, Vm};
use crate::error::Result;
use crate::filters::serialize;
use crate::object::Obj;
use crate::salt::Member;
use crate::syntax::tree::{Arguments, Expression, ExpressionKind as E};

pub fn message<'a>(callee: &Obj, arguments: &'a Arguments) -> Option<&'a Expression> {
    let is_quiet = matches!(callee.downcast::<Member>()?.0.as_str(), "log.debug" | "log.info");
    match arguments {
        Arguments { positional, keywords, star: None, double_star: None }
            if is_quiet && keywords.is_empty() && positional.len() == 1 =>
        {
            positional.first()
        }
        _ => None,
    }
}

impl Vm {
    pub(super) fn evaluate_unseen(&self, expression: &Expression, frame: &Frame) -> Result<Obj> {
        match &*expression.kind {
            E::Concat(parts) => {
                let parts = parts.iter().map(|part| self.evaluate_unseen(part, frame));
                self.join(&"".into(), &parts.collect::<Result<Vec<_>>>()?)
            }
            E::Apply(subject, filter) if filter.function.is("indent") => {
                self.apply(filter, self.evaluate_unseen(subject, frame)?, frame)
            }
            E::Apply(subject, filter) if filter.function.is("yaml") => {
                let subject = self.evaluate(subject, frame)?;
                let [value, _] = self
                    .arguments(Some(subject), &filter.arguments, frame)?
                    .bind(["value", "flow_style?"])?;
                serialize::once_defined(&value, || Ok("".into()))
            }
            _ => self.evaluate(expression, frame),
        }
    }
}
