//! Finds a plugin by name, built in or installed, and says what it may do.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use hostctl_capabilities::Capabilities;
use hostctl_config::Grants;
use hostctl_engine::Layout;
use hostctl_store::{Installed, Kind, PluginDirectory, PluginSource, StoreError};
use parking_lot::Mutex;
use wasmtime::component::{Component, InstancePre};

use crate::bindings::RendererPluginPre;
use crate::bindings::module::ModulePluginPre;
use crate::bindings::pillar::PillarPluginPre;
use crate::built_in::{self, BUILT_IN, PYTHON};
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
    /// The plugin as a module, if it is one. The Python plugin is a renderer and a module.
    pub module: Option<ModulePluginPre<Guest>>,
}

/// An installed plugin's pin, and the place that has it.
type Found = (Arc<dyn PluginSource>, Installed);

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
    /// Whether another third party's plugin has asked for the work, so that there are no grants.
    pub is_borrowed: bool,
}

/// Two instances of one render are equals if they work for the same plugin, with or without its grants.
impl PartialEq for Authority {
    fn eq(&self, other: &Authority) -> bool {
        let identity = |own: &Authority| {
            (own.is_foreign, own.is_borrowed, own.capabilities.plugin().to_owned())
        };
        identity(self) == identity(other)
    }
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
            None => Authority { capabilities: own, is_foreign: !self.is_ours, is_borrowed: false },
            Some(caller) if self.is_ours || caller.capabilities.plugin() == own.plugin() => {
                caller.clone()
            }
            Some(_) => Authority {
                capabilities: sandbox.ungranted(own.plugin()),
                is_foreign: true,
                is_borrowed: true,
            },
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
        self.installed_as(name, kind, sha256, || Ok(wasm)).map(drop)
    }

    fn installed_as<Wasm: AsRef<[u8]>>(
        &self,
        name: &str,
        kind: Kind,
        sha256: Option<&str>,
        wasm: impl FnOnce() -> std::io::Result<Wasm>,
    ) -> Result<Plugin, SandboxError> {
        let is_ours = built_in::find(kind, name).is_some();
        let link = || self.link(name, kind, is_ours, self.component(sha256, wasm));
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
                Kind::Module => drop(ModulePluginPre::new(linked.clone())?),
            }
            Ok(linked)
        });
        let linked = linked.map_err(|cause| SandboxError::Plugin {
            name: name.into(),
            cause: format!("{cause:#}"),
        })?;
        Ok(Plugin { module: ModulePluginPre::new(linked.clone()).ok(), linked, is_ours })
    }

    /// Whether a plugin of this name can be used. The error says why not.
    pub fn offers(&self, kind: Kind, name: &str) -> Result<(), Problem> {
        self.load(kind, name).map(drop)
    }

    /// Where plugins are looked for, in order: the site's directory, a minion's server, and a package.
    fn sources(&self) -> impl Iterator<Item = Arc<dyn PluginSource>> {
        let shared = |directory: PluginDirectory| Arc::new(directory) as Arc<dyn PluginSource>;
        let package = std::iter::once_with(move || PluginDirectory::of_package().map(shared));
        self.installed
            .clone()
            .map(shared)
            .into_iter()
            .chain(self.server.clone())
            .chain(package.flatten())
    }

    fn find(&self, kind: Kind, name: &str) -> Result<Option<Found>, Problem> {
        for source in self.sources() {
            if let Some(pin) =
                source.find(name).map_err(Problem::new)?.filter(|pin| pin.kind == kind)
            {
                return Ok(Some((source, pin)));
            }
        }
        Ok(None)
    }

    /// The names of the installed plugins of one kind. A damaged pin may be of any kind.
    fn names(&self, kind: Kind) -> Result<Vec<String>, Problem> {
        let mut names = Vec::new();
        for source in self.sources() {
            let is_wanted = |name: &String| {
                source.find(name).map_or(true, |pin| pin.is_some_and(|pin| pin.kind == kind))
            };
            names.extend(source.names().map_err(Problem::new)?.into_iter().filter(is_wanted));
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// The names of the installed modules.
    pub fn modules(&self) -> Result<&[String], Problem> {
        self.modules.get_or_init(|| self.names(Kind::Module)).as_deref().map_err(Clone::clone)
    }

    /// Whether there is a plugin of this name, though it may not load.
    pub fn has(&self, kind: Kind, name: &str) -> bool {
        Sandbox::is_embedded(kind, name)
            || self.loaded(kind, name).is_some()
            || !matches!(self.find(kind, name), Ok(None))
    }

    pub fn is_embedded(kind: Kind, name: &str) -> bool {
        built_in::find(kind, name).is_some_and(|found| found.code.is_some())
    }

    /// The digest of an installed plugin.
    pub fn digest_of(&self, kind: Kind, name: &str) -> Option<String> {
        Some(self.find(kind, name).ok()??.1.sha256)
    }

    /// How to get a Python plugin that has Salt in it.
    pub fn python_advice(&self) -> String {
        let own = self.installed.as_ref().filter(|own| **own != PluginDirectory::of_user());
        let flag = own.map(|own| format!(" --plugin-dir {}", own.0.display())).unwrap_or_default();
        format!("build it once, with `hostctl plugin build --python{flag}`")
    }

    /// Whether the Python plugin is there, with Salt in it. The error says why not.
    pub fn offers_salt(&self) -> Result<(), Problem> {
        let load = || self.load(Kind::Renderer, PYTHON);
        if self.loaded(Kind::Renderer, PYTHON).map_or_else(load, Ok)?.module.is_none() {
            return Err(Problem::new(
                "this needs the Python plugin, and an earlier hostctl built yours",
            )
            .of_kind(ProblemKind::PluginNotBuilt)
            .with_help(self.python_advice()));
        }
        Ok(())
    }

    pub(crate) fn loaded(&self, kind: Kind, name: &str) -> Option<Plugin> {
        self.built_in.get(kind, name).or_else(|| self.loaded.get(kind, name))
    }

    pub(crate) fn load(&self, kind: Kind, name: &str) -> Result<Plugin, Problem> {
        if let Some(code) = built_in::find(kind, name).and_then(|found| found.code.as_ref()) {
            let link = || self.link(name, kind, true, self.embedded(code));
            self.built_in.slot(kind, name).get_or_init(link).clone().map_err(Problem::new)
        } else if let Some((source, pin)) = self.find(kind, name)? {
            let read = || source.read(name, &pin);
            let checked =
                (!source.is_intact(name, &pin)).then(read).transpose().map_err(|error| {
                    let help =
                        "if the change is yours, run `hostctl plugin install` on the new file";
                    Problem::new(&error)
                        .with_help(matches!(error, StoreError::Changed(_)).then(|| help.into()))
                })?;
            let wasm = || checked.map_or_else(read, Ok).map_err(std::io::Error::other);
            self.installed_as(name, kind, Some(&pin.sha256), wasm).map_err(Problem::new)
        } else {
            Err(self.unknown(kind, name))
        }
    }

    fn embedded(&self, code: &Embedded) -> wasmtime::Result<Component> {
        let precompiled =
            (self.layout == Layout::Guarded).then(|| code.load_precompiled(&self.engine));
        precompiled.flatten().unwrap_or_else(|| self.component(Some(code.sha256), || code.wasm()))
    }

    pub(crate) fn unknown(&self, kind: Kind, name: &str) -> Problem {
        if built_in::find(kind, name).is_some() {
            return Problem::new("this needs the Python plugin, which is not built yet")
                .of_kind(ProblemKind::PluginNotBuilt)
                .with_help(self.python_advice());
        }
        let mut known = self.names(kind).unwrap_or_default();
        known.extend(Sandbox::built_in().filter(|each| each.1 == kind).map(|each| each.0.into()));
        let help = hostctl_data::suggestion(name, &known).unwrap_or_else(|| {
            let more =
                "`hostctl plugin install` adds others, and `hostctl plugin build --python` Salt's";
            format!("there are: {}; {more}", known.join(", "))
        });
        let noun =
            if kind == Kind::ExtPillar { "external pillar".into() } else { kind.to_string() };
        Problem::new(format!("the {noun} '{name}' is not supported"))
            .of_kind(ProblemKind::UnknownPlugin(kind, name.into()))
            .with_help(help)
    }

    pub(crate) fn capabilities_of(&self, renderer: &str) -> Arc<Capabilities> {
        self.granted.get(renderer).cloned().unwrap_or_else(|| self.ungranted(renderer))
    }

    pub(crate) fn ungranted(&self, plugin: &str) -> Arc<Capabilities> {
        Capabilities::new(plugin, Grants::default(), &self.limits, Arc::default()).into()
    }
}
