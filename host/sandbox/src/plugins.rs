//! Finds a plugin by name, built in or installed, and says what it may do.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use hostctl_capabilities::Capabilities;
use hostctl_config::Grants;
use hostctl_engine::Layout;
use hostctl_store::{Kind, StoreError};
use parking_lot::Mutex;
use wasmtime::component::{Component, InstancePre};

use crate::bindings::RendererPluginPre;
use crate::bindings::pillar::PillarPluginPre;
use crate::built_in::{self, BUILT_IN};
use crate::embedded::Embedded;
use crate::instance::Guest;
use crate::problem::ProblemKind;
use crate::{Problem, Sandbox, SandboxError, wasi};

/// A plugin that is compiled and linked, ready to be instantiated.
#[derive(Clone)]
pub struct Plugin {
    pub linked: InstancePre<Guest>,
    /// Whether the plugin is part of hostctl.
    is_ours: bool,
}

/// Plugins by name and kind. Each is linked once, or fails once, however many renders wait for it.
#[derive(Default)]
pub struct Loaded(Mutex<HashMap<(String, Kind), Slot>>);

type Slot = Arc<OnceLock<Result<Plugin, SandboxError>>>;

impl Loaded {
    fn get(&self, kind: Kind, name: &str) -> Option<Plugin> {
        let all = self.0.lock();
        all.get(&(name.into(), kind))?.get()?.clone().ok()
    }

    fn slot(&self, kind: Kind, name: &str) -> Slot {
        let mut all = self.0.lock();
        all.entry((name.into(), kind)).or_default().clone()
    }
}

/// What one instance may do.
#[derive(Clone)]
pub struct Authority {
    pub capabilities: Arc<Capabilities>,
    /// Whether the instance is a third party's plugin, or works for one. If so, it does not get
    /// what templates were allowed.
    pub is_foreign: bool,
}

impl Plugin {
    /// What an instance of this plugin may do for `caller`. A plugin cannot gain anything by asking
    /// another to do the work.
    pub fn authority(
        &self,
        sandbox: &Sandbox,
        own: Arc<Capabilities>,
        caller: Option<&Authority>,
    ) -> Authority {
        match caller.filter(|caller| caller.is_foreign) {
            None => Authority { capabilities: own, is_foreign: !self.is_ours },
            Some(caller) if self.is_ours || caller.capabilities.plugin() == own.plugin() => {
                caller.clone()
            }
            Some(_) => {
                Authority { capabilities: sandbox.ungranted(own.plugin()), is_foreign: true }
            }
        }
    }
}

impl Sandbox {
    /// The names of the plugins that are embedded in the program.
    pub fn built_in() -> impl Iterator<Item = (&'static str, Kind)> {
        BUILT_IN
            .iter()
            .filter(|each| each.code.is_some())
            .flat_map(|each| each.names.iter().map(|name| (*name, each.kind)))
    }

    /// Compiles a component, checks it against the contract, and offers it under `name`. Given
    /// its digest, the compiled code is cached.
    pub fn add(
        &self,
        name: &str,
        kind: Kind,
        wasm: &[u8],
        sha256: Option<&str>,
    ) -> Result<(), SandboxError> {
        self.installed_as(name, kind, wasm, sha256).map(drop)
    }

    fn installed_as(
        &self,
        name: &str,
        kind: Kind,
        wasm: &[u8],
        sha256: Option<&str>,
    ) -> Result<Plugin, SandboxError> {
        let is_ours = built_in::find(kind, name).is_some();
        let link = || self.link(name, kind, is_ours, self.component(sha256, || Ok(wasm)));
        self.loaded.slot(kind, name).get_or_init(link).clone()
    }

    fn link(
        &self,
        name: &str,
        kind: Kind,
        is_ours: bool,
        component: wasmtime::Result<Component>,
    ) -> Result<Plugin, SandboxError> {
        let linked = component.and_then(|component| {
            let mut linker = self.linker()?;
            wasi::link(&mut linker, &component)?;
            let linked = linker.instantiate_pre(&component)?;
            match kind {
                Kind::Renderer => drop(RendererPluginPre::new(linked.clone())?),
                Kind::ExtPillar => drop(PillarPluginPre::new(linked.clone())?),
            }
            Ok(linked)
        });
        let linked = linked.map_err(|cause| SandboxError::Plugin {
            name: name.into(),
            cause: format!("{cause:#}"),
        })?;
        Ok(Plugin { linked, is_ours })
    }

    /// Whether a plugin of this name can be used. The error says why not.
    pub fn offers(&self, kind: Kind, name: &str) -> Result<(), Problem> {
        self.load(kind, name).map(drop)
    }

    pub(crate) fn loaded(&self, kind: Kind, name: &str) -> Option<Plugin> {
        self.built_in.get(kind, name).or_else(|| self.loaded.get(kind, name))
    }

    pub(crate) fn load(&self, kind: Kind, name: &str) -> Result<Plugin, Problem> {
        if let Some(code) = built_in::find(kind, name).and_then(|found| found.code.as_ref()) {
            let link = || self.link(name, kind, true, self.embedded(code));
            self.built_in.slot(kind, name).get_or_init(link).clone().map_err(Problem::new)
        } else if let Some(directory) = &self.installed
            && let Some(pin) =
                directory.find(name).map_err(Problem::new)?.filter(|pin| pin.kind == kind)
        {
            let wasm = directory.read(name, &pin).map_err(|error| {
                let help = "if the change is yours, run `hostctl plugin install` on the new file";
                Problem::new(&error)
                    .with_help(matches!(error, StoreError::Changed(_)).then(|| help.into()))
            })?;
            self.installed_as(name, kind, &wasm, Some(&pin.sha256)).map_err(Problem::new)
        } else {
            Err(self.unknown(kind, name))
        }
    }

    fn embedded(&self, code: &Embedded) -> wasmtime::Result<Component> {
        let precompiled =
            (self.layout == Layout::Guarded).then(|| code.load_precompiled(&self.engine));
        precompiled.flatten().unwrap_or_else(|| self.component(Some(code.sha256), || code.wasm()))
    }

    fn unknown(&self, kind: Kind, name: &str) -> Problem {
        let directory = self.installed.as_ref();
        if built_in::find(kind, name).is_some() {
            let own = directory
                .filter(|directory| **directory != hostctl_store::PluginDirectory::of_user());
            let flag =
                own.map(|own| format!(" --plugin-dir {}", own.0.display())).unwrap_or_default();
            return Problem::new("this needs the Python plugin, which is not built yet")
                .of_kind(ProblemKind::PluginNotBuilt)
                .with_help(format!("build it once, with `hostctl plugin build --python{flag}`"));
        }
        let mut known = directory.and_then(|directory| directory.names().ok()).unwrap_or_default();
        known.retain(|name| {
            directory.is_some_and(|at| {
                at.find(name).is_ok_and(|pin| pin.is_some_and(|pin| pin.kind == kind))
            })
        });
        known.extend(Sandbox::built_in().filter(|each| each.1 == kind).map(|each| each.0.into()));
        let help = hostctl_data::suggestion(name, &known).unwrap_or_else(|| {
            format!("there are: {}; `hostctl plugin install` adds others", known.join(", "))
        });
        let noun = if kind == Kind::Renderer { "renderer" } else { "external pillar" };
        Problem::new(format!("the {noun} '{name}' is not supported"))
            .of_kind(ProblemKind::UnknownPlugin(kind, name.into()))
            .with_help(help)
    }

    pub(crate) fn capabilities_of(&self, renderer: &str) -> Arc<Capabilities> {
        self.granted.get(renderer).cloned().unwrap_or_else(|| self.ungranted(renderer))
    }

    fn ungranted(&self, plugin: &str) -> Arc<Capabilities> {
        Capabilities::new(plugin, Grants::default(), &self.limits, Arc::default()).into()
    }
}
