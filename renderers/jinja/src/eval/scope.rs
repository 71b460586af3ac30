use std::cell::RefCell;
use std::rc::Rc;

use foldhash::fast::FixedState;
use indexmap::IndexMap;

use crate::object::Obj;
use crate::syntax::tree::Name;

/// The variables of one template, macro call or turn of a loop. An `if` has none of its own.
#[derive(Default)]
pub struct Scope {
    variables: RefCell<IndexMap<Name, Obj, FixedState>>,
    parent: Option<Rc<Scope>>,
}

impl Scope {
    pub fn child(self: &Rc<Scope>) -> Rc<Scope> {
        Rc::new(Scope { variables: RefCell::default(), parent: Some(self.clone()) })
    }

    pub fn set(&self, name: impl Into<Name>, value: Obj) {
        self.variables.borrow_mut().insert(name.into(), value);
    }

    pub fn own(&self, name: &str) -> Option<Obj> {
        self.variables.borrow().get(name).cloned()
    }

    pub fn own_names(&self) -> Vec<Name> {
        self.variables.borrow().keys().cloned().collect()
    }

    pub fn get(&self, name: &str) -> Option<Obj> {
        self.chain().find_map(|scope| scope.own(name))
    }

    pub fn names(&self) -> Vec<Name> {
        self.chain().flat_map(Scope::own_names).collect()
    }

    /// The variables as they are now. Later assignments do not reach the copy.
    pub fn snapshot(self: &Rc<Scope>) -> Rc<Scope> {
        match &self.parent {
            Some(parent) => Rc::new(Scope {
                variables: self.variables.clone(),
                parent: Some(parent.snapshot()),
            }),
            // The outermost scope holds Salt's variables, and no template assigns to it.
            None => self.clone(),
        }
    }

    fn chain(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }
}
