//! What is done once for a process: the engine, its clock, and the plugins' compiled code.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use hostctl_config::Limits;
use hostctl_engine::{GUEST_STACK, Layout};
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Config, Engine, PoolingAllocationConfig};

use crate::Problem;
use crate::bindings::RendererPlugin;
use crate::embedded::{BUILT_IN, BuiltIn, CodeInPlace};
use crate::instance::Guest;
use crate::memory::{MAX_INSTANCES, MAX_TABLE_ELEMENTS, MAX_TABLES};

/// How often a running guest's time is checked.
const TICK: Duration = Duration::from_millis(50);

/// Up to this much of what an instance wrote is cleared in place, which is cheaper than faulting it
/// in again. That needs Linux 6.7, which can say which pages those are.
const KEPT_RESIDENT: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    #[error("cannot start the sandbox: {0}")]
    Start(String),
    #[error("'{name}' is not a plugin that hostctl can load: {cause}")]
    Plugin { name: String, cause: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Renderer,
    ExternalPillar,
}

struct Plugin {
    role: Role,
    built_in: Option<&'static BuiltIn>,
    linked: OnceLock<Result<InstancePre<Guest>, String>>,
}

/// Holds no tree's data, so any number of roots and threads can share one.
#[derive(Clone)]
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) limits: Limits,
    layout: Layout,
    linker: Arc<Linker<Guest>>,
    plugins: Arc<BTreeMap<String, Arc<Plugin>>>,
}

impl Sandbox {
    /// `threads` is how many renders may run at once. Each needs a stack of
    /// [`Sandbox::stack_size`].
    pub fn new(limits: Limits, threads: usize) -> Result<Sandbox, SandboxError> {
        let failed = |cause: wasmtime::Error| SandboxError::Start(format!("{cause:#}"));
        let (engine, layout) = match pooled_engine(&limits, threads) {
            Ok(engine) => (engine, Layout::Guarded),
            // The pool's reservation is refused under `ulimit -v`.
            Err(_) => (Engine::new(&config(Layout::Checked)).map_err(failed)?, Layout::Checked),
        };
        let mut linker = Linker::new(&engine);
        RendererPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)
            .map_err(failed)?;

        let weak = engine.weak();
        let clock = thread::Builder::new().stack_size(64 << 10).spawn(move || {
            while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                thread::sleep(TICK);
            }
        });
        clock.map_err(|cause| SandboxError::Start(cause.to_string()))?;

        let plugins = BUILT_IN.iter().map(|each| {
            (
                each.name.into(),
                Arc::new(Plugin { role: each.role, built_in: Some(each), linked: OnceLock::new() }),
            )
        });
        Ok(Sandbox {
            engine,
            limits,
            linker: Arc::new(linker),
            layout,
            plugins: Arc::new(plugins.collect()),
        })
    }

    /// Guests run on their caller's stack, and nested renders add up.
    pub fn stack_size(limits: &Limits) -> usize {
        (limits.nesting + 3) * (GUEST_STACK + (1 << 20)) + limits.include_depth * (8 << 10)
    }

    /// Compiles a component and offers it as a renderer.
    pub fn add_renderer(&mut self, name: &str, component: &[u8]) -> Result<(), SandboxError> {
        let linked = Component::from_binary(&self.engine, component)
            .and_then(|component| self.linker.instantiate_pre(&component));
        let linked = linked.map_err(|cause| SandboxError::Plugin {
            name: name.into(),
            cause: format!("{cause:#}"),
        })?;
        let plugin = Plugin { role: Role::Renderer, built_in: None, linked: Ok(linked).into() };
        Arc::make_mut(&mut self.plugins).insert(name.into(), Arc::new(plugin));
        Ok(())
    }

    pub(crate) fn plugin(&self, role: Role, name: &str) -> Result<InstancePre<Guest>, Problem> {
        let Some(plugin) = self.plugins.get(name).filter(|plugin| plugin.role == role) else {
            let known = self.plugins.iter().filter(|(_, plugin)| plugin.role == role);
            let known: Vec<&str> = known.map(|(name, _)| name.as_str()).collect();
            let kind = if role == Role::Renderer { "renderer" } else { "external pillar" };
            let help = hostctl_data::suggestion(name, &known)
                .unwrap_or_else(|| format!("there are: {}", known.join(", ")));
            return Err(
                Problem::new(format!("the {kind} '{name}' is not supported")).with_help(help)
            );
        };
        let linked = plugin.linked.get_or_init(|| {
            let built_in = plugin.built_in.expect("other plugins are linked when they are added");
            let component = built_in.load(&self.engine, self.layout);
            component
                .and_then(|component| self.linker.instantiate_pre(&component))
                .map_err(|cause| format!("{cause:#}"))
        });
        linked
            .clone()
            .map_err(|cause| Problem::new(SandboxError::Plugin { name: name.into(), cause }))
    }
}

fn config(layout: Layout) -> Config {
    let mut config = hostctl_engine::config(layout);
    config.with_custom_code_memory(Some(Arc::new(CodeInPlace)));
    config
}

fn pooled_engine(limits: &Limits, threads: usize) -> wasmtime::Result<Engine> {
    let slots = u32::try_from(threads * (limits.nesting + 1))?;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_memories(slots)
        .total_core_instances(slots * MAX_INSTANCES as u32);
    pool.total_tables(slots * MAX_TABLES as u32).table_elements(MAX_TABLE_ELEMENTS);
    let kept = if PoolingAllocationConfig::is_pagemap_scan_available() { KEPT_RESIDENT } else { 0 };
    pool.linear_memory_keep_resident(kept).table_keep_resident(64 << 10);
    pool.pagemap_scan(wasmtime::Enabled::Auto);
    Engine::new(config(Layout::Guarded).allocation_strategy(pool))
}
