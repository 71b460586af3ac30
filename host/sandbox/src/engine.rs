//! What is done once for a process: the engine and its clock.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use hostctl_capabilities::Capabilities;
use hostctl_config::Limits;
use hostctl_engine::{GUEST_STACK, Layout};
use hostctl_store::{PluginDirectory, PluginSource};
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Config, Engine, PoolingAllocationConfig};

use crate::bindings::RendererPlugin;
use crate::compiled::Compiler;
use crate::embedded::CodeInPlace;
use crate::instance::Guest;
use crate::memory::{MAX_INSTANCES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use crate::plugins::Loaded;
use crate::problem::Problem;

/// How often a running guest's time is checked.
const TICK: Duration = Duration::from_millis(20);

/// Up to this much of what an instance wrote is cleared in place, which is cheaper than faulting it
/// in again. That needs Linux 6.7, which can say which pages those are.
const KEPT_RESIDENT: usize = 8 << 20;

/// How many instances of modules one thread may keep, beside those of its nested renders.
const KEPT_MODULES: usize = 8;

/// Why the sandbox cannot start, or cannot load or compile a plugin.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    #[error("cannot start the sandbox: {0}")]
    Start(String),
    #[error("'{name}' is not a plugin that hostctl can load: {cause}")]
    Plugin { name: String, cause: String },
    #[error("{0}")]
    Compile(String),
}

/// The WebAssembly engine, with its plugins and their grants. It holds no tree's data, so any
/// number of roots and threads can share one.
#[derive(Clone)]
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) limits: Limits,
    pub(crate) layout: Layout,
    pub(crate) compiler: Option<Arc<Compiler>>,
    pub(crate) built_in: Arc<Loaded>,
    /// The installed plugins that this site has loaded, which no other site shares.
    pub(crate) loaded: Arc<Loaded>,
    pub(crate) installed: Option<PluginDirectory>,
    /// A minion's server, whose plugins come after those that are installed.
    pub(crate) server: Option<Arc<dyn PluginSource>>,
    /// The names of the site's modules, which are listed once.
    pub(crate) modules: Arc<OnceLock<Result<Vec<String>, Problem>>>,
    /// What each renderer may do. An external pillar's capabilities come with its entry.
    pub(crate) granted: Arc<HashMap<String, Arc<Capabilities>>>,
}

impl Sandbox {
    /// Starts the engine. `threads` is how many renders may run at once, each with a stack of
    /// [`Sandbox::stack_size`].
    pub fn new(limits: Limits, threads: usize) -> Result<Sandbox, SandboxError> {
        let failed = |cause: wasmtime::Error| SandboxError::Start(format!("{cause:#}"));
        let (engine, layout) = match pooled_engine(&limits, threads) {
            Ok(engine) => (engine, Layout::Guarded),
            // The pool's reservation is refused under `ulimit -v`.
            Err(_) => (Engine::new(&config(Layout::Checked)).map_err(failed)?, Layout::Checked),
        };
        let weak = engine.weak();
        let clock = thread::Builder::new().stack_size(64 << 10).spawn(move || {
            while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                thread::sleep(TICK);
            }
        });
        clock.map_err(|cause| SandboxError::Start(cause.to_string()))?;

        let (compiler, built_in, loaded, installed, granted) = Default::default();
        let (server, modules) = Default::default();
        Ok(Sandbox {
            engine,
            limits,
            layout,
            compiler,
            built_in,
            loaded,
            installed,
            server,
            modules,
            granted,
        })
    }

    /// Has plugins compiled by `compiler`, outside this process.
    pub fn with_compiler(self, compiler: Compiler) -> Sandbox {
        Sandbox { compiler: Some(compiler.into()), ..self }
    }

    /// A sandbox for one site, which shares only the engine and the built-in code. `limits` must
    /// not need a larger stack, nor allow deeper nesting, than this one's.
    pub fn for_site(&self, limits: Limits, installed: PluginDirectory) -> Sandbox {
        let (loaded, modules, granted) = Default::default();
        Sandbox { limits, loaded, installed: Some(installed), modules, granted, ..self.clone() }
    }

    /// Also offers the plugins of a minion's server.
    pub fn with_server(self, server: Option<Arc<dyn PluginSource>>) -> Sandbox {
        Sandbox { server, ..self }
    }

    /// A copy in which the renderers have these capabilities, and no others.
    pub fn with_grants(&self, granted: impl IntoIterator<Item = Capabilities>) -> Sandbox {
        let granted = granted.into_iter().map(|each| (each.plugin().into(), each.into()));
        Sandbox { granted: Arc::new(granted.collect()), ..self.clone() }
    }

    /// The stack size of a thread that renders. Guests run on their caller's stack, and nested
    /// renders add up.
    pub fn stack_size(limits: &Limits) -> usize {
        (limits.nesting + 3) * (GUEST_STACK + (1 << 20)) + limits.include_depth * (8 << 10)
    }

    pub(crate) fn linker(&self) -> wasmtime::Result<Linker<Guest>> {
        let mut linker = Linker::new(&self.engine);
        RendererPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
        Ok(linker)
    }
}

fn config(layout: Layout) -> Config {
    let mut config = hostctl_engine::config(layout);
    config.with_custom_code_memory(Some(Arc::new(CodeInPlace)));
    config
}

fn pooled_engine(limits: &Limits, threads: usize) -> wasmtime::Result<Engine> {
    let slots = u32::try_from(threads * (limits.nesting + 1 + KEPT_MODULES))?;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_memories(slots)
        .total_core_instances(slots * MAX_INSTANCES as u32);
    pool.total_tables(slots * MAX_TABLES as u32)
        .max_tables_per_module(MAX_TABLES as u32)
        .table_elements(MAX_TABLE_ELEMENTS);
    let kept = if PoolingAllocationConfig::is_pagemap_scan_available() { KEPT_RESIDENT } else { 0 };
    pool.linear_memory_keep_resident(kept).table_keep_resident(64 << 10);
    pool.pagemap_scan(wasmtime::Enabled::Auto);
    Engine::new(config(Layout::Guarded).allocation_strategy(pool))
}
