//! Looks a name up in the plugins that come before hostctl's own code: the root's Python, then an
//! installed module, then Salt's Python.

use hostctl_lowstate::{Call, Returned};
use hostctl_value::{Map, Value, cbor, map};

use crate::bindings::hostctl::plugin::types as wit;
use crate::bindings::module::exports::hostctl::plugin::module as api;
use crate::built_in::GuestFunctions;
use crate::dispatch::{Caller, Standing};
use crate::kept::Offered;
use crate::problem::{Failure, ProblemKind};
use crate::{Callable, PYTHON, tree_modules};

/// A place that may have a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Tree,
    Installed,
    Salt,
}

/// What the plugins say of a name.
#[derive(Clone, Debug)]
pub enum Described {
    Present {
        parameters: Vec<String>,
        reacts_to_watch: bool,
    },
    /// No plugin has it. If hostctl lacks it too, this may say why, and what to do.
    Absent(Option<String>),
}

impl Described {
    pub fn is_present(&self) -> bool {
        matches!(self, Described::Present { .. })
    }
}

impl From<Described> for Value {
    fn from(described: Described) -> Value {
        match described {
            Described::Present { parameters, reacts_to_watch } => {
                Value::List(vec![parameters.into(), reacts_to_watch.into()])
            }
            Described::Absent(advice) => advice.into(),
        }
    }
}

impl From<Value> for Described {
    fn from(value: Value) -> Described {
        match value.parse() {
            Ok((parameters, reacts_to_watch)) => Described::Present { parameters, reacts_to_watch },
            Err(_) => Described::Absent(value.as_str().map(String::from)),
        }
    }
}

pub fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}

impl Provider {
    /// The plugin to ask for a name, and the settings that tell it where to look.
    fn address(self, name: &str) -> (&str, Map) {
        match self {
            Provider::Tree => (PYTHON, map! { "origin" => "tree" }),
            Provider::Installed => (module_of(name), Map::new()),
            Provider::Salt => (PYTHON, map! { "origin" => "salt" }),
        }
    }
}

fn request(kind: Callable, call: &Call, settings: wit::Data) -> api::Request {
    api::Request {
        kind,
        name: call.function.clone(),
        arguments: wit::Data::Cbor(cbor::encode(&call.positional.clone().into())),
        keywords: wit::Data::Cbor(cbor::encode_map(&call.keywords)),
        settings,
    }
}

impl Caller<'_> {
    /// The places that may have a name, in order. No plugin is started to find them.
    pub(crate) fn providers(&self, kind: Callable, name: &str) -> Result<Vec<Provider>, Failure> {
        let (render, module) = (self.render, module_of(name));
        let mut providers = Vec::new();
        if name.starts_with('|') {
            return Ok(providers);
        }
        let folder = tree_modules::folder_of(kind);
        if self.searches_tree && render.tree_modules(folder, self.environment)?.contains_key(module)
        {
            providers.push(Provider::Tree);
        }
        // A module that stands in for one of ours can still call ours.
        let is_caller =
            self.authority.is_some_and(|own| own.is_foreign && own.capabilities.plugin() == module);
        if matches!(kind, Callable::Function | Callable::State)
            && !is_caller
            && render.sandbox.modules()?.iter().any(|installed| installed == module)
        {
            providers.push(Provider::Installed);
        }
        let asks_salt = self.searches_tree
            && match render.functions.standing(kind, name) {
                Standing::PrefersSalt => true,
                Standing::NativeWithoutSalt | Standing::OnlyInSalt => render.has_salt()?,
                Standing::Native => kind == Callable::State && self.changes_functions_of(name)?,
                Standing::Missing => false,
            };
        providers.extend(asks_salt.then_some(Provider::Salt));
        Ok(providers)
    }

    /// Whether the root's `_modules` may replace the functions that Salt's version of a state calls.
    /// The native state would not call them. A Python plugin of contract 1.1.0 lacks Salt's.
    fn changes_functions_of(&self, state: &str) -> Result<bool, Failure> {
        let (render, module) = (self.render, module_of(state));
        let own =
            render.tree_modules(tree_modules::folder_of(Callable::Function), self.environment)?;
        Ok(own.contains_key(if module == "pkgrepo" { "pkg" } else { module })
            && render.functions.advice(Callable::State, state).is_none()
            && (render.has_salt()? || !render.sandbox.has(hostctl_store::Kind::Renderer, PYTHON)))
    }

    /// Whether this provider is a Python plugin of contract 1.1.0, which has only the root's execution
    /// functions. It fails if the Python plugin cannot serve at all.
    fn is_legacy(&self, provider: Provider, kind: Callable) -> Result<bool, Failure> {
        if provider == Provider::Installed {
            return Ok(false);
        }
        let plugin = self.render.plugin(hostctl_store::Kind::Renderer, PYTHON)?;
        if plugin.module.is_none() && (provider, kind) != (Provider::Tree, Callable::Function) {
            self.render.offers_salt()?;
        }
        Ok(plugin.module.is_none())
    }

    /// Calls a function through such a plugin. With no `arguments` it is only looked up.
    fn ask_legacy(&self, name: &str, mut arguments: Map) -> Result<Option<Value>, Failure> {
        arguments.insert("files", self.files_of(name)?);
        Ok(self.ask_guest(GuestFunctions::OfTree, name, arguments, Map::new())?.remove("result"))
    }

    /// Asks each provider about a function, until one has it. `is_early` says that what the function
    /// needs of the machine may yet be installed.
    pub(crate) fn describe(
        &self,
        kind: Callable,
        call: &Call,
        is_early: bool,
    ) -> Result<Described, Failure> {
        let (name, mut reasons) = (&*call.function, Vec::new());
        let standing = self.render.functions.standing(kind, name);
        for provider in self.providers(kind, name)? {
            if self.is_legacy(provider, kind)? {
                match self.ask_legacy(name, Map::new())? {
                    Some(_) => {
                        return Ok(Described::Present {
                            parameters: vec![],
                            reacts_to_watch: false,
                        });
                    }
                    None => continue,
                }
            }
            let (plugin, mut settings) = provider.address(name);
            // A module that declines here must leave its name to hostctl's own.
            settings.insert(
                "is_early",
                is_early && (provider == Provider::Salt || !standing.is_native()),
            );
            let ask = |module: &api::Guest, store: &mut _, settings| {
                module.call_describe(store, &request(kind, call, settings))
            };
            match self.enter_module(plugin, settings, ask)? {
                Ok(api::Description { parameters, reacts_to_watch }) => {
                    return Ok(Described::Present { parameters, reacts_to_watch });
                }
                Err(reason) => reasons.extend(reason),
            }
        }
        Ok(Described::Absent(self.advice(kind, name, reasons)?))
    }

    /// Calls the first provider that has `name`. `call` names the function itself, which for a state
    /// may be its module's `mod_watch`.
    pub(crate) fn ask_providers(
        &self,
        kind: Callable,
        name: &str,
        call: &Call,
        more: &Map,
    ) -> Result<Offered<Returned>, Failure> {
        let (mut reasons, mut providers) = (Vec::new(), self.providers(kind, name)?);
        let is_for_salt = kind == Callable::Function
            && self.searches_tree
            && self.render.functions.is_for_salt(call);
        if is_for_salt && !providers.contains(&Provider::Salt) && self.render.has_salt()? {
            providers.push(Provider::Salt);
        }
        for provider in providers {
            if self.is_legacy(provider, kind)? {
                let arguments = map! { "arguments" => call.positional.clone(), "keywords" => call.keywords.clone() };
                match self.ask_legacy(name, arguments)? {
                    Some(value) => return Ok(Ok(value.into())),
                    None => continue,
                }
            }
            let (plugin, mut settings) = provider.address(name);
            settings.extend(more.clone());
            let ask = |module: &api::Guest, store: &mut _, settings| {
                module.call_call(store, &request(kind, call, settings))
            };
            match self.enter_module(plugin, settings, ask)? {
                Ok(reply) => return self.accept(reply).map(Ok),
                Err(reason) => reasons.extend(reason),
            }
        }
        Ok(Err(self.advice(kind, name, reasons)?))
    }

    /// The grains of the installed modules, with those of the root's `_grains` over them.
    pub(crate) fn custom_grains(&self) -> Result<Map, Failure> {
        let render = self.render;
        let has_own = !render.tree_modules(tree_modules::GRAINS, self.environment)?.is_empty();
        if has_own {
            render.offers_salt()?;
        }
        let mut grains = Map::new();
        for plugin in
            render.sandbox.modules()?.iter().map(String::as_str).chain(has_own.then_some(PYTHON))
        {
            let ask =
                |module: &api::Guest, store: &mut _, settings| module.call_grains(store, &settings);
            if let Ok(reply) = self.enter_module(plugin, Map::new(), ask)? {
                grains.extend(self.accept(reply)?.value.as_map().cloned().unwrap_or_default());
            }
        }
        Ok(grains)
    }

    fn accept(
        &self,
        api::Reply { value, status, warnings }: api::Reply,
    ) -> Result<Returned, Failure> {
        for warning in warnings {
            let warning = self.render.problem(warning, &self.sources());
            self.render.warn(warning.of_kind(ProblemKind::Other).at(self.file.cloned()))?;
        }
        Ok(Returned { value: self.render.value(&value)?, status: status.into() })
    }

    /// Why nothing has a name, and how to get it. There is none for a name of hostctl's own.
    fn advice(
        &self,
        kind: Callable,
        name: &str,
        mut reasons: Vec<String>,
    ) -> Result<Option<String>, Failure> {
        let (render, standing) = (self.render, self.render.functions.standing(kind, name));
        if standing.is_native() || !reasons.is_empty() {
            return Ok(Some(reasons.join("; ")).filter(|reasons| !reasons.is_empty()));
        }
        reasons.extend(render.functions.advice(kind, name));
        if reasons.is_empty() && standing == Standing::OnlyInSalt && !render.has_salt()? {
            let advice = render.sandbox.python_advice();
            reasons.push(format!("if Salt has it, so does the Python plugin; {advice}"));
        }
        Ok(reasons.pop())
    }
}
