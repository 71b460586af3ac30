//! One instance of a plugin: its limits, its life, and what its end means.

use std::collections::HashSet;
use std::rc::Rc;

use hostctl_lowstate::operation::Handle;

use wasmtime::{Store, Trap, UpdateDeadline};

use crate::bindings::RendererPluginPre;
use crate::bindings::exports::hostctl::plugin::renderer::Request;
use crate::bindings::hostctl::plugin::types as wit;
use crate::memory::Limiter;
use crate::plugins::{Authority, Plugin};
use crate::problem::{Failure, Problem};
use crate::shared::Shared;
use crate::source_map::SourceMap;

/// The host's state for one instance of a plugin.
pub struct Guest {
    pub render: Rc<Shared>,
    pub sources: Rc<SourceMap>,
    /// How many renders enclose this instance.
    pub nesting: usize,
    pub authority: Authority,
    /// Whether the plugin runs the root's `_modules` itself, and asks the host only for other
    /// functions.
    pub loads_tree_modules: bool,
    /// Whether the instance only parses a text for other renders. Its result is lost if it makes
    /// any call that is counted.
    pub is_parser: bool,
    /// What the instance has open on the machine. It may use no other handle.
    pub handles: HashSet<Handle>,
    limiter: Limiter,
}

impl Guest {
    pub fn new(
        render: &Rc<Shared>,
        sources: &Rc<SourceMap>,
        nesting: usize,
        authority: Authority,
    ) -> Guest {
        Guest {
            render: render.clone(),
            sources: sources.clone(),
            nesting,
            authority,
            loads_tree_modules: false,
            is_parser: false,
            handles: HashSet::new(),
            limiter: Limiter::new(&render.budget.memory),
        }
    }

    /// Runs the instance within the render's limits. `call` instantiates the plugin in the store
    /// and calls its export.
    pub fn run(
        self,
        plugin: &str,
        call: impl FnOnce(&mut Store<Guest>) -> wasmtime::Result<Result<wit::Rendered, wit::Diagnostic>>,
    ) -> Result<wit::Rendered, Failure> {
        let mut store = self.into_store();
        let rendered = enter(&mut store, plugin, call)?;
        let Guest { render, sources, .. } = store.data();
        rendered.map_err(|diagnostic| render.problem(diagnostic, sources).into())
    }

    /// Runs the instance as one of a renderer.
    pub fn run_renderer(
        self,
        name: &str,
        plugin: Plugin,
        request: &Request,
    ) -> Result<wit::Rendered, Failure> {
        self.run(name, |store| {
            let instance = RendererPluginPre::new(plugin.linked)?.instantiate(&mut *store)?;
            instance.hostctl_plugin_renderer().call_render(store, request)
        })
    }

    pub fn into_store(self) -> Store<Guest> {
        let render = self.render.clone();
        let mut store = Store::new(&render.sandbox.engine, self);
        store.limiter(|guest| &mut guest.limiter);
        store.set_hostcall_fuel(render.sandbox.limits.memory);
        store.epoch_deadline_callback(|store| {
            Ok(store.data().render.budget.check_time().map(|()| UpdateDeadline::Continue(1))?)
        });
        store
    }
}

/// Makes a call into an instance, within its render's limits. After an error it cannot be used again.
pub fn enter<T>(
    store: &mut Store<Guest>,
    plugin: &str,
    call: impl FnOnce(&mut Store<Guest>) -> wasmtime::Result<T>,
) -> Result<T, Failure> {
    store.data().render.budget.start_clock();
    store.set_epoch_deadline(1);
    call(store)
        .map_err(|error| error.downcast().unwrap_or_else(|trap| explain_trap(plugin, &trap).into()))
}

fn explain_trap(plugin: &str, error: &wasmtime::Error) -> Problem {
    Problem::new(match error.downcast_ref() {
        Some(Trap::StackOverflow) => {
            format!("the {plugin} plugin ran out of stack: the input recurses or nests too deeply")
        }
        // The stack that a guest keeps in its own memory ends this way.
        Some(Trap::MemoryOutOfBounds) => {
            format!("the {plugin} plugin crashed, most likely because the input nests too deeply")
        }
        _ => format!("the {plugin} plugin crashed: {}", error.root_cause()),
    })
}
