//! A template's run from top to bottom, with `extends`, blocks and `super()`.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Frame, Scope, Vm};
use crate::error::{Result, fail};
use crate::object::{Custom, Obj};
use crate::syntax::tree::{Block, Name, Template};

/// What a template shares with those that it extends.
pub struct Context {
    pub top: Rc<Scope>,
    /// The template, then each one that it extends.
    lineage: RefCell<Vec<Rc<Template>>>,
    /// Top-level names that an import set. They cannot be imported in turn.
    pub imported: RefCell<Vec<Name>>,
}

impl Context {
    /// The versions of a block, from the one that counts to the first parent's.
    fn versions(&self, name: &str) -> Vec<(Rc<Block>, Rc<Template>)> {
        let version = |template: &Rc<Template>| {
            template
                .blocks
                .iter()
                .find(|block| *block.name == *name)
                .map(|block| (block.clone(), template.clone()))
        };
        self.lineage.borrow().iter().filter_map(version).collect()
    }
}

impl Frame {
    pub(super) fn is_top_level(&self) -> bool {
        Rc::ptr_eq(&self.scope, &self.context.top)
    }

    pub(super) fn define(&self, name: &Name, value: Obj) {
        if self.is_top_level() {
            self.context.imported.borrow_mut().retain(|imported| imported != name);
        }
        self.scope.set(name.clone(), value);
    }
}

impl Vm {
    pub(super) fn run_template(
        &self,
        template: Rc<Template>,
        visible: &Rc<Scope>,
    ) -> Result<Rc<Context>> {
        let lineage = RefCell::new(vec![template]);
        let context =
            Rc::new(Context { top: visible.child(), lineage, imported: RefCell::default() });
        let (muted, autoescape) = (self.output.borrow().muted, self.autoescape.replace(false));
        for generation in 0.. {
            let Some(template) = context.lineage.borrow().get(generation).cloned() else { break };
            self.output.borrow_mut().muted = false;
            self.run(
                &template.body,
                &Frame {
                    scope: context.top.clone(),
                    context: context.clone(),
                    template: template.clone(),
                },
            )?;
        }
        self.output.borrow_mut().muted = muted;
        self.autoescape.set(autoescape);
        Ok(context)
    }

    pub(super) fn extend(&self, name: &Obj, frame: &Frame) -> Result<()> {
        if !frame.is_top_level() || self.output.borrow().muted {
            fail!("'extends' can be used once, and only at the top level");
        }
        if frame.context.lineage.borrow().len() >= self.limits.depth {
            fail!(
                "templates extend each other more than {} deep (limits.depth)",
                self.limits.depth
            );
        }
        let parent = self.template(name)?;
        frame.context.lineage.borrow_mut().push(parent);
        self.output.borrow_mut().muted = true;
        Ok(())
    }

    pub(super) fn run_block(&self, block: &Block, frame: &Frame) -> Result<()> {
        if self.output.borrow().muted {
            return Ok(());
        }
        if block.required && frame.context.versions(&block.name).len() < 2 {
            fail!("the block '{}' is required, and no template defines it", block.name);
        }
        let scope = if block.scoped { &frame.scope } else { &frame.context.top };
        Version {
            name: block.name.clone(),
            index: 0,
            context: frame.context.clone(),
            visible: scope.clone(),
        }
        .run(self)
    }
}

/// One version of a block. Calling it, as `super()` does, gives its text.
#[derive(Clone)]
struct Version {
    name: Name,
    index: usize,
    context: Rc<Context>,
    visible: Rc<Scope>,
}

impl Version {
    fn run(&self, vm: &Vm) -> Result<()> {
        let (block, template) = self.context.versions(&self.name).swap_remove(self.index);
        let frame = Frame { scope: self.visible.child(), context: self.context.clone(), template };
        frame.scope.set("super", self.parent(vm));
        vm.descend(|| vm.run(&block.body, &frame).map(drop))
    }

    fn parent(&self, vm: &Vm) -> Obj {
        if self.index + 1 < self.context.versions(&self.name).len() {
            Obj::custom(Version { index: self.index + 1, ..self.clone() })
        } else {
            vm.undefined_because(format!("there is no parent block called '{}'", self.name))
        }
    }
}

impl Custom for Version {
    fn type_name(&self) -> &'static str {
        "block"
    }

    fn attribute(self: Rc<Self>, vm: &Vm, name: &str) -> Result<Option<Obj>> {
        Ok((name == "super").then(|| self.parent(vm)))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, vm: &Vm, args: crate::builtin::Args) -> Result<Obj> {
        args.bind([])?;
        Ok(vm.capture(|| self.run(vm))?.0)
    }
}

/// The variable `self`.
pub(super) fn own_blocks(frame: &Frame) -> Obj {
    Obj::custom(Blocks(frame.context.clone()))
}

struct Blocks(Rc<Context>);

impl Custom for Blocks {
    fn type_name(&self) -> &'static str {
        "template"
    }

    fn attribute(self: Rc<Self>, _vm: &Vm, name: &str) -> Result<Option<Obj>> {
        let first = Version {
            name: name.into(),
            index: 0,
            context: self.0.clone(),
            visible: self.0.top.clone(),
        };
        Ok((!self.0.versions(name).is_empty()).then(|| Obj::custom(first)))
    }
}
