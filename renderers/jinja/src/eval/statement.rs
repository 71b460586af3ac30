use super::{Frame, Vm};
use crate::error::{Result, fail};
use crate::globals::Namespace;
use crate::object::Obj;
use crate::syntax::tree::{Application, Statement, StatementKind as S, Target};

/// How a run of statements ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Break,
    Continue,
}

impl Vm {
    pub(super) fn run(&self, body: &[Statement], frame: &Frame) -> Result<Flow> {
        for statement in body {
            let flow = self
                .statement(statement, frame)
                .map_err(|error| frame.locate(error, statement.line))?;
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&self, statement: &Statement, frame: &Frame) -> Result<Flow> {
        let line = statement.line;
        match &statement.kind {
            S::Text { text, trimmed_by } => {
                self.output.borrow_mut().copy(text, &frame.template, line, *trimmed_by)
            }
            S::Print(_) if self.output.borrow().muted => {}
            S::Print(expressions) => {
                for expression in expressions {
                    self.print(&self.evaluate(expression, frame)?, frame, line)?;
                }
            }
            S::If { branches, otherwise } => {
                for (condition, body) in branches {
                    if self.holds(condition, frame)? {
                        return self.run(body, frame);
                    }
                }
                return self.run(otherwise, frame);
            }
            S::For(definition) => {
                return self.run_loop(
                    definition,
                    &self.evaluate(&definition.source, frame)?,
                    frame,
                    0,
                );
            }
            S::Break => return Ok(Flow::Break),
            S::Continue => return Ok(Flow::Continue),
            S::Do(expression) => _ = self.evaluate(expression, frame)?,
            S::Set { target: target @ Target::Attribute { .. }, value } => {
                self.assign(target, self.evaluate_deferred(value, frame)?, frame)?
            }
            S::Set { target, value } => self.assign(target, self.evaluate(value, frame)?, frame)?,
            S::SetBlock { target, filters, body } => {
                return self
                    .filtered(body, filters, frame, |value| self.assign(target, value, frame));
            }
            S::Filter { filters, body } => {
                return self.filtered(body, filters, frame, |value| self.emit(&value, frame, line));
            }
            S::With { bindings, body } => {
                let inner = frame.child();
                for (target, value) in bindings {
                    self.assign(target, self.evaluate(value, frame)?, &inner)?;
                }
                return self.run(body, &inner);
            }
            S::Autoescape { enabled, body } => {
                let outer = self.autoescape.replace(self.holds(enabled, frame)?);
                return self.run(body, &frame.child()).inspect(|_| self.autoescape.set(outer));
            }
            S::Group(body) => return self.run(body, frame),
            S::Macro(definition) => {
                frame.define(&definition.name, self.macro_object(definition, frame))
            }
            S::CallBlock { callee, arguments, caller } => {
                let callee = self.evaluate(callee, frame)?;
                let mut args = self.arguments(None, arguments, frame)?;
                args.keywords.push(("caller".into(), self.macro_object(caller, frame)));
                self.emit(&self.call(&callee, args)?, frame, line)?;
            }
            S::Block(block) => self.run_block(block, frame)?,
            S::Extends(parent) => self.extend(&self.evaluate(parent, frame)?, frame)?,
            S::Include { template, ignore_missing, with_context } => {
                self.include(
                    &self.evaluate(template, frame)?,
                    *ignore_missing,
                    *with_context,
                    frame,
                    line,
                )?;
            }
            S::Import { template, with_context, binding } => {
                self.import(&self.evaluate(template, frame)?, *with_context, binding, frame)?;
            }
        }
        Ok(Flow::Next)
    }

    fn print(&self, value: &Obj, frame: &Frame, line: u32) -> Result<()> {
        let mut text = value.printed()?;
        if self.autoescape.get() {
            text = value.same_kind(text).escaped()?;
        }
        self.output.borrow_mut().print(&text, &frame.template, line);
        Ok(())
    }

    /// Writes what a block produced, which must already be a string.
    fn emit(&self, value: &Obj, frame: &Frame, line: u32) -> Result<()> {
        self.output.borrow_mut().print(value.str()?, &frame.template, line);
        Ok(())
    }

    fn filtered(
        &self,
        body: &[Statement],
        filters: &[Application],
        frame: &Frame,
        finish: impl FnOnce(Obj) -> Result<()>,
    ) -> Result<Flow> {
        let inner = frame.child();
        let (text, flow) = self.capture(|| self.run(body, &inner))?;
        if flow == Flow::Next {
            finish(
                filters.iter().try_fold(text, |value, filter| self.apply(filter, value, &inner))?,
            )?;
        }
        Ok(flow)
    }

    pub(super) fn assign(&self, target: &Target, value: Obj, frame: &Frame) -> Result<()> {
        match target {
            Target::Name(name) => frame.define(name, value),
            Target::Attribute { namespace, name } => {
                match frame.scope.get(namespace).as_ref().and_then(Obj::downcast) {
                    Some(Namespace(attributes)) => attributes.insert(name.clone().into(), value)?,
                    None => fail!(
                        "cannot set '{namespace}.{name}', because '{namespace}' is not a namespace()"
                    ),
                }
            }
            Target::Unpack(targets) => {
                let items = value.items()?;
                if items.len() != targets.len() {
                    fail!("cannot unpack {} values into {} names", items.len(), targets.len());
                }
                targets
                    .iter()
                    .zip(items)
                    .try_for_each(|(target, item)| self.assign(target, item, frame))?;
            }
        }
        Ok(())
    }
}
