//! What is done once for a process: the engine, its clock, and the plugins' compiled code.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use hostctl_config::Limits;
use hostctl_engine::{GUEST_STACK, Layout};
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Engine, PoolingAllocationConfig};

use crate::Problem;
use crate::bindings::RendererPlugin;
use crate::instance::Guest;
use crate::memory::{MAX_INSTANCES, MAX_TABLE_ELEMENTS, MAX_TABLES};

/// How often a running guest's time is checked.
const TICK: Duration = Duration::from_millis(50);

/// Memory below this is cleared in place between instances, which is cheaper than faulting it in again.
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
    precompiled: &'static [u8],
    linked: OnceLock<Result<InstancePre<Guest>, String>>,
}

macro_rules! built_in {
    ($layout:expr, $($name:literal => $role:ident),*) => {
        [$({
            let precompiled: &[u8] = match $layout {
                Layout::Guarded => include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".guarded")),
                Layout::Checked => include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".checked")),
            };
            ($name.to_owned(), Arc::new(Plugin { role: Role::$role, precompiled, linked: OnceLock::new() }))
        }),*]
    };
}

/// Holds no tree's data, so any number of roots and threads can share one.
#[derive(Clone)]
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) limits: Limits,
    linker: Arc<Linker<Guest>>,
    plugins: Arc<BTreeMap<String, Arc<Plugin>>>,
}

impl Sandbox {
    /// `threads` is how many renders may run at once. Each needs a stack of [`Sandbox::stack_size`].
    pub fn new(limits: Limits, threads: usize) -> Result<Sandbox, SandboxError> {
        let failed = |cause: wasmtime::Error| SandboxError::Start(format!("{cause:#}"));
        let (engine, layout) = match pooled_engine(&limits, threads) {
            Ok(engine) => (engine, Layout::Guarded),
            // The pool's reservation is refused under `ulimit -v`.
            Err(_) => (
                Engine::new(&hostctl_engine::config(Layout::Checked)).map_err(failed)?,
                Layout::Checked,
            ),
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

        let plugins = built_in!(
            layout, "jinja" => Renderer, "json" => Renderer, "toml" => Renderer, "yaml" => Renderer, "stack" => ExternalPillar
        );
        Ok(Sandbox { engine, limits, linker: Arc::new(linker), plugins: Arc::new(plugins.into()) })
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
        let plugin = Plugin { role: Role::Renderer, precompiled: &[], linked: Ok(linked).into() };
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
        let linked = plugin
            .linked
            .get_or_init(|| self.load(plugin.precompiled).map_err(|cause| format!("{cause:#}")));
        linked
            .clone()
            .map_err(|cause| Problem::new(SandboxError::Plugin { name: name.into(), cause }))
    }

    #[expect(unsafe_code, reason = "wasmtime cannot check precompiled code")]
    fn load(&self, precompiled: &'static [u8]) -> wasmtime::Result<InstancePre<Guest>> {
        // SAFETY: the build script made these bytes with this wasmtime, and they are part of the program.
        let component = unsafe { Component::deserialize(&self.engine, precompiled) }?;
        self.linker.instantiate_pre(&component)
    }
}

fn pooled_engine(limits: &Limits, threads: usize) -> wasmtime::Result<Engine> {
    let slots = u32::try_from(threads * (limits.nesting + 1))?;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_memories(slots)
        .total_core_instances(slots * MAX_INSTANCES as u32);
    pool.total_tables(slots * MAX_TABLES as u32).table_elements(MAX_TABLE_ELEMENTS);
    pool.linear_memory_keep_resident(KEPT_RESIDENT).table_keep_resident(64 << 10);
    pool.pagemap_scan(wasmtime::Enabled::Auto);
    Engine::new(hostctl_engine::config(Layout::Guarded).allocation_strategy(pool))
}
