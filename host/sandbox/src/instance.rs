//! One fresh instance of a plugin: its limits, its life, and what its end means.

use std::rc::Rc;

use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline};

use crate::bindings::hostctl::plugin::types as wit;
use crate::problem::{Failure, Problem};
use crate::render::Shared;
use crate::source_map::SourceMap;

/// A component from Rust needs three instances and two tables.
pub const MAX_INSTANCES: usize = 32;
pub const MAX_TABLES: usize = 4;
pub const MAX_TABLE_ELEMENTS: usize = 20_000;

pub struct Guest {
    pub render: Rc<Shared>,
    pub sources: Rc<SourceMap>,
    /// How many renders this one is inside.
    pub nesting: usize,
    memory: usize,
}

impl Guest {
    pub fn new(render: &Rc<Shared>, sources: &Rc<SourceMap>, nesting: usize) -> Guest {
        Guest { render: render.clone(), sources: sources.clone(), nesting, memory: 0 }
    }

    /// `call` instantiates the plugin in the store and calls its export.
    pub fn run(
        self,
        plugin: &str,
        call: impl FnOnce(&mut Store<Guest>) -> wasmtime::Result<Result<wit::Rendered, wit::Diagnostic>>,
    ) -> Result<wit::Rendered, Failure> {
        let render = self.render.clone();
        let mut store = Store::new(&render.sandbox.engine, self);
        store.limiter(|guest| guest);
        store.set_hostcall_fuel(render.sandbox.limits.memory);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| Ok(store.data().render.budget.check_time().map(|()| UpdateDeadline::Continue(1))?));
        match call(&mut store) {
            Ok(Ok(rendered)) => Ok(rendered),
            Ok(Err(diagnostic)) => Err(render.problem(diagnostic, &store.data().sources).into()),
            Err(error) => Err(error.downcast().unwrap_or_else(|trap| explain_trap(plugin, &trap).into())),
        }
    }
}

fn explain_trap(plugin: &str, error: &wasmtime::Error) -> Problem {
    Problem::new(match error.downcast_ref() {
        Some(Trap::StackOverflow) => format!("the {plugin} plugin ran out of stack: the input recurses or nests too deeply"),
        _ => format!("the {plugin} plugin crashed: {}", error.root_cause()),
    })
}

impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.render.budget.take_memory(desired - current)?;
        self.memory += desired - current;
        Ok(true)
    }

    fn memory_grow_failed(&mut self, _error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(Failure::Fatal(Problem::new("the render needs more memory than it can be given")).into())
    }

    fn table_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        1
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        self.render.budget.return_memory(self.memory);
    }
}
