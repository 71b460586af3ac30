//! `for`, and the `loop` variable.
//!
//! Items are drawn one at a time, because a loop's condition may test what its body has changed.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::statement::Flow;
use super::{Frame, Vm};
use crate::builtin::Args;
use crate::error::{Result, error, fail};
use crate::object::{Cursor, Custom, Obj};
use crate::syntax::tree::For;

struct Loop {
    definition: Rc<For>,
    outer: Frame,
    depth: usize,
    source: RefCell<Cursor>,
    /// Items drawn early, to answer `loop.last` or `loop.length`.
    ahead: RefCell<VecDeque<Obj>>,
    /// How many turns have begun.
    turns: Cell<usize>,
    previous_and_current: RefCell<[Option<Obj>; 2]>,
    last_changed: RefCell<Option<Obj>>,
}

impl Vm {
    pub(super) fn run_loop(
        &self,
        definition: &Rc<For>,
        source: &Obj,
        frame: &Frame,
        depth: usize,
    ) -> Result<Flow> {
        let state = Rc::new(Loop {
            definition: definition.clone(),
            outer: frame.clone(),
            depth,
            source: RefCell::new(source.cursor()?),
            ahead: RefCell::default(),
            turns: Cell::new(0),
            previous_and_current: RefCell::default(),
            last_changed: RefCell::default(),
        });
        // Jinja counts a turn against `else` only if it reaches the end of the body.
        let mut completed = false;
        while let Some(item) = state.begin_turn(self)? {
            let inner = frame.child();
            self.assign(&definition.target, item, &inner)?;
            if definition.uses_loop {
                inner.scope.set("loop", Obj::Custom(state.clone()));
            }
            match self.run(&definition.body, &inner)? {
                Flow::Break => break,
                flow => completed |= flow == Flow::Next,
            }
        }
        if completed { Ok(Flow::Next) } else { self.run(&definition.otherwise, &frame.child()) }
    }
}

impl Loop {
    fn begin_turn(&self, vm: &Vm) -> Result<Option<Obj>> {
        self.draw_ahead(vm, 1)?;
        let Some(item) = self.ahead.borrow_mut().pop_front() else { return Ok(None) };
        self.turns.set(self.turns.get() + 1);
        self.previous_and_current.replace_with(|[_, current]| [current.take(), Some(item.clone())]);
        Ok(Some(item))
    }

    /// Draws until `wanted` items wait or none is left, and gives how many wait.
    fn draw_ahead(&self, vm: &Vm, wanted: usize) -> Result<usize> {
        while self.ahead.borrow().len() < wanted {
            let Some(item) = self.source.borrow_mut().advance()? else { break };
            if let Some(condition) = &self.definition.condition {
                let frame = self.outer.child();
                vm.assign(&self.definition.target, item.clone(), &frame)?;
                if !vm.holds(condition, &frame)? {
                    continue;
                }
            }
            self.ahead.borrow_mut().push_back(item);
        }
        Ok(self.ahead.borrow().len())
    }

    fn cycle(&self, args: Args) -> Result<Obj> {
        let choices = args.rest()?;
        let index = (self.turns.get() - 1).checked_rem(choices.len());
        index
            .map(|index| choices[index].clone())
            .ok_or_else(|| error!("loop.cycle() needs at least one item"))
    }

    fn changed(&self, args: Args) -> Result<Obj> {
        let now = Obj::tuple(args.rest()?);
        let before = self.last_changed.replace(Some(now.clone()));
        Ok((!before.map_or(Ok(false), |before| before.equals(&now))?).into())
    }
}

impl Custom for Loop {
    fn type_name(&self) -> &'static str {
        "loop"
    }

    fn attribute(self: Rc<Self>, vm: &Vm, name: &str) -> Result<Option<Obj>> {
        let turns = self.turns.get();
        let or_undefined = |item: Option<Obj>| {
            item.unwrap_or_else(|| vm.undefined_because(format!("the loop has no {name}")))
        };
        Ok(Some(match name {
            "index" => turns.into(),
            "index0" => (turns - 1).into(),
            "first" => (turns == 1).into(),
            "last" => (self.draw_ahead(vm, 1)? == 0).into(),
            "length" => (turns + self.draw_ahead(vm, usize::MAX)?).into(),
            "revindex" => (self.draw_ahead(vm, usize::MAX)? + 1).into(),
            "revindex0" => self.draw_ahead(vm, usize::MAX)?.into(),
            "depth" => (self.depth + 1).into(),
            "depth0" => self.depth.into(),
            "previtem" => or_undefined(self.previous_and_current.borrow()[0].clone()),
            "nextitem" => {
                or_undefined(self.draw_ahead(vm, 1).map(|_| self.ahead.borrow().front().cloned())?)
            }
            "cycle" => Obj::function(move |_, args| self.cycle(args)),
            "changed" => Obj::function(move |_, args| self.changed(args)),
            _ => return Ok(None),
        }))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, vm: &Vm, args: Args) -> Result<Obj> {
        if !self.definition.recursive {
            fail!("loop() can be called only in a loop that is marked 'recursive'");
        }
        let [source] = Args { callee: "loop", ..args }.bind(["iterable"])?;
        vm.descend(|| {
            Ok(vm
                .capture(|| vm.run_loop(&self.definition, &source, &self.outer, self.depth + 1))?
                .0)
        })
    }
}
