use std::rc::Rc;

use super::inheritance::own_blocks;
use super::{Frame, Vm};
use crate::builtin::{Args, Family};
use crate::error::{Result, fail};
use crate::object::{Dict, Obj, Reason, Undefined};
use crate::python::{arithmetic, sequence};
use crate::syntax::tree::{
    Application, Arguments, Comparison, Expression, ExpressionKind as E, Name,
};
use crate::{python, salt};

impl Vm {
    pub(super) fn evaluate(&self, expression: &Expression, frame: &Frame) -> Result<Obj> {
        self.value_of(&expression.kind, frame).map_err(|error| frame.locate(error, expression.line))
    }

    pub(super) fn holds(&self, condition: &Expression, frame: &Frame) -> Result<bool> {
        self.evaluate(condition, frame)?
            .truth()
            .map_err(|error| frame.locate(error, condition.line))
    }

    fn value_of(&self, expression: &E, frame: &Frame) -> Result<Obj> {
        let value = |expression| self.evaluate(expression, frame);
        let values = |expressions: &[Expression]| -> Result<Vec<Obj>> {
            expressions.iter().map(|expression| self.evaluate(expression, frame)).collect()
        };
        Ok(match expression {
            E::Constant(constant) => constant.clone(),
            E::Variable(name) => self.variable(name, frame),
            E::List(items) => values(items)?.into(),
            E::Tuple(items) => Obj::tuple(values(items)?),
            E::Dict(entries) => {
                let pairs = entries.iter().map(|(key, item)| Ok((value(key)?, value(item)?)));
                Dict::from_pairs(pairs.collect::<Result<Vec<_>>>()?)?.into()
            }
            E::Attribute(owner, name) => self.attribute(&value(owner)?, name)?,
            E::Item(owner, key) => self.item(&value(owner)?, &value(key)?)?,
            E::Slice(owner, bounds) => {
                let owner = value(owner)?;
                let [start, stop, step] =
                    bounds.each_ref().map(|bound| bound.as_ref().map_or(Ok(Obj::None), value));
                sequence::slice(&owner, [start?, stop?, step?])?
            }
            E::Call(callee, arguments) => self.call_expression(callee, arguments, frame)?,
            E::Apply(subject, application) => self.apply(application, value(subject)?, frame)?,
            E::Not(operand) => (!self.holds(operand, frame)?).into(),
            E::Sign { negative, operand } => arithmetic::signed(&value(operand)?, *negative)?,
            E::Arithmetic(operator, left, right) => {
                operator.apply(&value(left)?, &value(right)?)?
            }
            E::Concat(parts) => self.join(&"".into(), &values(parts)?)?,
            E::Compare(first, links) => {
                let mut left = value(first)?;
                for (comparison, right) in links {
                    let right = value(right)?;
                    if !self.compare(*comparison, &left, &right)? {
                        return Ok(false.into());
                    }
                    left = right;
                }
                true.into()
            }
            E::And(left, right) | E::Or(left, right) => {
                let left = value(left)?;
                if left.truth()? == matches!(expression, E::Or(..)) { left } else { value(right)? }
            }
            E::Choice { condition, then, .. } if self.holds(condition, frame)? => value(then)?,
            E::Choice { otherwise: Some(otherwise), .. } => value(otherwise)?,
            E::Choice { .. } => {
                let reason = Reason::Other("an inline 'if' was false and has no 'else'".into());
                Obj::Undefined(Rc::new(Undefined { reason, strict: false }))
            }
        })
    }

    fn variable(&self, name: &Name, frame: &Frame) -> Obj {
        frame.scope.get(name).unwrap_or_else(|| match &**name {
            "self" => own_blocks(frame),
            "show_full_context" => crate::globals::show_full_context(frame.scope.clone()),
            _ => Family::Global.find(name).map_or_else(
                || self.undefined(Reason::Variable(name.clone(), frame.scope.clone())),
                Obj::from,
            ),
        })
    }

    pub fn compare(&self, comparison: Comparison, left: &Obj, right: &Obj) -> Result<bool> {
        let ordered =
            |wanted: fn(std::cmp::Ordering) -> bool| Ok(left.compare(right)?.is_some_and(wanted));
        match comparison {
            Comparison::Equal => left.equals(right),
            Comparison::NotEqual => left.equals(right).map(|equal| !equal),
            Comparison::Less => ordered(|order| order.is_lt()),
            Comparison::LessOrEqual => ordered(|order| order.is_le()),
            Comparison::Greater => ordered(|order| order.is_gt()),
            Comparison::GreaterOrEqual => ordered(|order| order.is_ge()),
            Comparison::In if right.downcast::<salt::Functions>().is_some() => {
                salt::has_function(self, left.str()?)
            }
            Comparison::In => right.contains(left),
            Comparison::NotIn => self.compare(Comparison::In, left, right).map(|found| !found),
        }
    }

    /// Joins values as text. Under autoescape, one piece of markup makes the whole markup.
    pub fn join(&self, separator: &Obj, parts: &[Obj]) -> Result<Obj> {
        let markup = self.autoescape.get()
            && parts.iter().chain([separator]).any(|part| matches!(part, Obj::Markup(_)));
        let text = if markup { Obj::escaped } else { Obj::text };
        let joined =
            parts.iter().map(text).collect::<Result<Vec<_>>>()?.join(&text(separator)?).into();
        Ok(if markup { Obj::Markup(joined) } else { Obj::Str(joined) })
    }

    /// What Python's `getattr` finds: a method or a field, but not a dict's key.
    pub fn python_attribute(&self, owner: &Obj, name: &str) -> Result<Option<Obj>> {
        match owner {
            Obj::Undefined(undefined) => Err(undefined.error()),
            Obj::Custom(object) => object.clone().attribute(self, name),
            _ => Ok(python::attribute(owner, name)),
        }
    }

    /// `owner.name`: an attribute, or else an item.
    pub fn attribute(&self, owner: &Obj, name: &Name) -> Result<Obj> {
        let found = match (self.python_attribute(owner, name)?, owner) {
            (None, Obj::Dict(dict)) => dict.get_text(name),
            (found, _) => found,
        };
        Ok(found.unwrap_or_else(|| {
            self.undefined(Reason::Member { owner: owner.clone(), name: name.clone().into() })
        }))
    }

    /// `owner[key]`: an item, or else an attribute.
    pub fn item(&self, owner: &Obj, key: &Obj) -> Result<Obj> {
        let found = match owner {
            Obj::Undefined(undefined) => return Err(undefined.error()),
            Obj::Dict(dict) if key.is_undefined() => dict.get(key)?,
            Obj::Dict(dict) => dict.get(key).unwrap_or(None),
            _ => key.int().ok().and_then(|index| sequence::index(owner, index)),
        };
        let found = match (found, key.as_str()) {
            (None, Some(name)) => self.python_attribute(owner, name)?,
            (found, _) => found,
        };
        Ok(found.unwrap_or_else(|| match key {
            // The error that helps is the one about the key.
            Obj::Undefined(_) => key.clone(),
            _ => self.undefined(Reason::Member { owner: owner.clone(), name: key.clone() }),
        }))
    }

    fn call_expression(
        &self,
        callee: &Expression,
        arguments: &Arguments,
        frame: &Frame,
    ) -> Result<Obj> {
        let callee = match &*callee.kind {
            E::Attribute(owner, name) => {
                let owner = self.evaluate(owner, frame)?;
                if let Some(method) = python::method(&owner, name) {
                    return method.call(self, self.arguments(Some(owner), arguments, frame)?);
                }
                self.attribute(&owner, name)?
            }
            _ => self.evaluate(callee, frame)?,
        };
        if let Some(message) = super::unseen::message(&callee, arguments) {
            return self.evaluate_unseen(message, frame).map(|_| true.into());
        }
        self.call(&callee, self.arguments(None, arguments, frame)?)
    }

    pub fn call(&self, callee: &Obj, args: Args) -> Result<Obj> {
        match callee {
            Obj::Custom(object) => object.call(self, args),
            _ => Err(callee.mismatch("something that can be called")),
        }
    }

    pub(super) fn apply(
        &self,
        application: &Application,
        subject: Obj,
        frame: &Frame,
    ) -> Result<Obj> {
        let builtin = application.function.builtin()?;
        builtin.call(self, self.arguments(Some(subject), &application.arguments, frame)?)
    }

    pub(super) fn arguments(
        &self,
        subject: Option<Obj>,
        arguments: &Arguments,
        frame: &Frame,
    ) -> Result<Args> {
        let mut args = Args::of(Vec::with_capacity(arguments.positional.len() + 1));
        args.positional.extend(subject);
        for argument in &arguments.positional {
            args.positional.push(self.evaluate(argument, frame)?);
        }
        if let Some(list) = &arguments.star {
            args.positional.extend(self.evaluate(list, frame)?.items()?);
        }
        for (name, argument) in &arguments.keywords {
            args.keywords.push((name.clone(), self.evaluate(argument, frame)?));
        }
        if let Some(map) = &arguments.double_star {
            for (key, value) in self.evaluate(map, frame)?.dict()?.pairs() {
                let name = key.str()?;
                if arguments.keywords.iter().any(|(earlier, _)| **earlier == *name) {
                    fail!("the argument '{name}' is given twice");
                }
                args.keywords.push((name.into(), value));
            }
        }
        Ok(args)
    }
}
