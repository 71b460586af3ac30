//! One render: what it can be asked to do, and what it gives.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hostctl_capabilities::Capabilities;
use hostctl_lowstate::Call;
use hostctl_roots::{Kind, Root};
use hostctl_sdk::{Document, Source};
use hostctl_value::{Map, Value, cbor, map};

use crate::bindings::hostctl::plugin::types as wit;
use crate::bindings::pillar::PillarPluginPre;
use crate::bindings::pillar::exports::hostctl::plugin::external_pillar::Request;
use crate::budget::Budget;
use crate::dispatch::Caller;
use crate::instance::Guest;
use crate::kept::Instances;
use crate::memo::{self, Memos};
use crate::pipeline::{Job, Product};
use crate::plugins::Authority;
use crate::problem::{Failure, Location, Problem, ProblemKind};
use crate::shared::Shared;
use crate::source_map::SourceMap;
use crate::{Callable, Functions, Minion, PYTHON, ReadSet, Sandbox, Supervisor, tree_modules};

/// How far a file is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Through the whole pipeline.
    Data,
    /// Up to the renderer that would parse it.
    Text,
    /// Through the given pipeline whatever its first line says, with its bytes as they are.
    ManagedFile,
}

/// The result of a render, with its warnings and all that it read.
#[derive(Clone)]
pub struct Outcome {
    pub output: Document,
    /// Where each top-level key of the output was written.
    pub landmarks: Arc<HashMap<String, Location, RandomState>>,
    /// Groups of paths in the output that hold the very same list or map.
    pub aliases: Arc<Value>,
    pub warnings: Vec<Problem>,
    pub reads: ReadSet,
    /// Whether this is a result that an earlier render has left for reuse.
    pub is_kept: bool,
}

/// One call of an external pillar or a `master_tops` source.
pub struct PillarCall<'a> {
    /// The source's index among the config's sources.
    pub index: usize,
    pub capabilities: &'a Arc<Capabilities>,
    pub minion_id: &'a str,
    pub config: &'a Value,
    /// Whether the source is asked for `master_tops`, and not for pillar.
    pub wants_tops: bool,
    /// For a source that the Python plugin runs: the `code` that may define it, and its own `opts`.
    pub python: Option<&'a Map>,
}

/// One call of a plugin's state function.
pub struct StateCall {
    /// The state's function, and the arguments that are its own.
    pub call: Call,
    pub chunk: Map,
    pub is_preview: bool,
    /// The chunks that have changed, if the state is to react to them.
    pub changed: Option<Vec<Map>>,
}

/// What a render does beyond giving its result.
#[derive(Clone, Copy, Default)]
pub struct RenderOptions<'a> {
    /// Where results are kept, with a digest of the config. The minion's settings must be that
    /// config's, but for its id.
    pub reuse: Option<(&'a Memos, &'a str)>,
    /// Where parsed templates and imports are kept. They depend on no minion and no config.
    pub parsed: Option<&'a Memos>,
    /// Keep the result at once, and not only when it has been made a second time.
    pub expects_repeat: bool,
    /// Give landmarks for the nested keys of YAML too.
    pub outlines: bool,
    pub given_secrets: crate::Secrets,
    pub supervisor: Option<&'a Arc<dyn Supervisor>>,
    /// The environments whose Python is loaded, beside `base` and the render's own.
    pub synced: &'a [String],
    /// The instances of a run of states. A render that is given them has the whole target.
    pub run: Option<&'a Rc<Instances>>,
}

/// One use of the sandbox, with one root, one minion, one budget and one read set.
pub struct Render<'a> {
    shared: Rc<Shared>,
    config_digest: &'a str,
    _instances: Rc<Instances>,
}

impl<'a> Render<'a> {
    pub fn new<K: Kind>(
        sandbox: &Sandbox,
        root: &Root<K>,
        minion: Minion,
        functions: Box<dyn Functions>,
        options: RenderOptions<'a>,
    ) -> Render<'a> {
        let RenderOptions {
            reuse,
            parsed,
            expects_repeat,
            outlines,
            given_secrets,
            supervisor,
            synced,
            run,
        } = options;
        let instances = run.cloned().unwrap_or_default();
        let (reads, secrets, is_volatile, warnings, kinds, tree_modules) = Default::default();
        let shared = Shared {
            sandbox: sandbox.clone(),
            view: root.view().clone(),
            root: K::NAME,
            synced: synced.into(),
            is_run: run.is_some(),
            instances: Rc::downgrade(&instances),
            minion: minion.into(),
            functions,
            budget: Budget::new(sandbox.limits, supervisor.cloned()),
            memo: reuse.map(|(memos, _)| memos.of::<K>()),
            parsed: parsed.map(Memos::of::<K>),
            expects_repeat,
            outlines,
            given_secrets,
            reads,
            secrets,
            is_volatile,
            warnings,
            kinds,
            tree_modules,
        };
        let config_digest = reuse.map_or("", |(_, digest)| digest);
        Render { shared: shared.into(), config_digest, _instances: instances }
    }

    /// Renders a file with `pipeline`, unless the file's `#!` line names another.
    pub fn file(
        self,
        file: &Location,
        pipeline: &str,
        context: &Map,
        extent: Extent,
    ) -> Result<Outcome, Problem> {
        self.job(&file.environment, Source::File(&file.path), pipeline, context, extent)
    }

    /// Renders a managed file's content that a state gave in place of a source.
    pub fn text(
        self,
        environment: &str,
        text: &str,
        pipeline: &str,
        context: &Map,
    ) -> Result<Outcome, Problem> {
        self.job(environment, Source::Text(text), pipeline, context, Extent::ManagedFile)
    }

    /// Renders the text of an SLS that is not in the tree.
    pub fn sls_text(
        self,
        environment: &str,
        text: &str,
        pipeline: &str,
    ) -> Result<Outcome, Problem> {
        self.job(environment, Source::Text(text), pipeline, &Map::new(), Extent::Data)
    }

    fn job(
        self,
        environment: &str,
        source: Source,
        pipeline: &str,
        context: &Map,
        extent: Extent,
    ) -> Result<Outcome, Problem> {
        let context = &cbor::encode_map(context);
        let (kind, text) = match source {
            Source::File(path) => ("file", path),
            Source::Text(text) => ("text", text),
        };
        let [kind, text, named, stages] = [kind, text, environment, pipeline].map(str::as_bytes);
        let job = Job { pipeline, environment, source, context, extent, nesting: 0, caller: None };
        let folder = tree_modules::folder_of(Callable::Renderer);
        let has_renderers = tree_modules::is_in_use(&self.shared.view, folder, environment);
        self.reusing(
            &[kind, text, named, stages, context, &[extent as u8, has_renderers.into()]],
            |shared| job.run(shared),
        )
    }

    /// Takes data through a pipeline such as `gpg`.
    pub fn data(self, pipeline: &str, data: Value) -> Result<Outcome, Problem> {
        let (source, context, data) =
            (Source::Text(""), &cbor::encode_map(&Map::new()), cbor::encode(&data));
        let job = Job {
            pipeline,
            environment: "base",
            source,
            context,
            extent: Extent::Data,
            nesting: 0,
            caller: None,
        };
        self.reusing(&[b"data", pipeline.as_bytes(), &data], |shared| {
            job.run_on(shared, data.clone())
        })
    }

    /// Calls an execution function for a state or for the operator, and gives it as
    /// [`Returned::into_answer`](hostctl_lowstate::Returned::into_answer) does.
    pub fn call(self, environment: &str, call: Call) -> Result<Outcome, Problem> {
        self.with_caller(environment, |caller| Ok(caller.call(call, Map::new())?.0.into_answer()))
    }

    /// Gives whether a template could call a function of this name.
    pub fn has_function(self, environment: &str, name: &str) -> Result<Outcome, Problem> {
        self.with_caller(environment, |caller| Ok(caller.exists(name)?.into()))
    }

    /// Gives whether a plugin may have this name. None is started.
    pub fn has_provider(
        self,
        environment: &str,
        kind: Callable,
        name: &str,
    ) -> Result<Outcome, Problem> {
        self.with_caller(environment, |caller| {
            Ok((!caller.providers(kind, name)?.is_empty()).into())
        })
    }

    /// Gives what the plugins say of a call that is yet to be made, as a [`Described`](crate::Described).
    pub fn describe(
        self,
        environment: &str,
        kind: Callable,
        call: &Call,
    ) -> Result<Outcome, Problem> {
        let (keywords, synced) = (cbor::encode_map(&call.keywords), self.shared.synced.join("\0"));
        let request = [
            b"describe",
            &[kind as u8][..],
            environment.as_bytes(),
            synced.as_bytes(),
            call.function.as_bytes(),
            &keywords,
        ];
        self.reusing(&request, |shared| {
            Ok(Document::Data(caller_of(shared, environment).describe(kind, call, true)?.into())
                .into())
        })
    }

    /// Gives the result of a plugin's state function.
    pub fn state(self, environment: &str, state: StateCall) -> Result<Outcome, Problem> {
        let StateCall { mut call, chunk, is_preview, changed } = state;
        let (name, mut settings) =
            (call.function.clone(), map! { "test" => is_preview, "low" => chunk });
        if let Some(changed) = changed {
            let (module, function) = name.split_once('.').unwrap_or_default();
            call.keywords.insert("sfun", function);
            call.function = format!("{module}.mod_watch");
            settings.insert("changed", changed);
        }
        self.through_plugin(environment, Callable::State, &name, &call, &settings)
    }

    /// Gives the value of a runner from the root's `_runners`.
    pub fn runner(self, environment: &str, call: &Call) -> Result<Outcome, Problem> {
        self.through_plugin(environment, Callable::Runner, &call.function, call, &Map::new())
    }

    fn through_plugin(
        self,
        environment: &str,
        kind: Callable,
        name: &str,
        call: &Call,
        settings: &Map,
    ) -> Result<Outcome, Problem> {
        self.with_caller(environment, |caller| {
            match caller.ask_providers(kind, name, call, settings)? {
                Ok(returned) => Ok(returned.value),
                Err(advice) => Err(Problem::new(format!("{} is not available", call.function))
                    .with_help(advice)
                    .into()),
            }
        })
    }

    /// Gives the grains of the installed modules and of the root's `_grains`.
    pub fn custom_grains(self, environment: &str) -> Result<Outcome, Problem> {
        self.with_caller(environment, |caller| Ok(caller.custom_grains()?.into()))
    }

    fn with_caller(
        self,
        environment: &str,
        work: impl FnOnce(Caller) -> Result<Value, Failure>,
    ) -> Result<Outcome, Problem> {
        let value = work(caller_of(&self.shared, environment)).map_err(Failure::into_problem)?;
        Ok(self.outcome(Document::Data(value).into()))
    }

    /// Runs an external pillar's plugin.
    pub fn external_pillar(self, call: PillarCall) -> Result<Outcome, Problem> {
        let (name, config) = (call.capabilities.plugin(), cbor::encode(call.config));
        let directories: Vec<_> = self.shared.view.environments().collect();
        let (directories, index) = (directories.join("\0"), call.index.to_le_bytes());
        let code = call.python.map(cbor::encode_map).unwrap_or_default();
        let request =
            [b"source", &index[..], directories.as_bytes(), call.minion_id.as_bytes(), &code];
        self.reusing(&request, |shared| {
            let (plugin, settings) = match call.python {
                None => (
                    shared.plugin(hostctl_store::Kind::ExtPillar, name)?,
                    shared.module_settings("base", map! { "tops" => call.wants_tops, "directories" => Value::from_iter(shared.view.environments()) }),
                ),
                Some(more) => {
                    shared.offers_salt()?;
                    let mut more = more.clone();
                    more.extend(map! { "name" => name, "directories" => Value::from_iter(shared.view.environments()) });
                    (shared.plugin(hostctl_store::Kind::Renderer, PYTHON)?, shared.module_settings("base", more))
                }
            };
            let authority = plugin.authority(&shared.sandbox, call.capabilities.clone(), None);
            // What the site or Salt wrote has the grants of the source, as any third party's plugin does.
            let authority = Authority { is_foreign: authority.is_foreign || call.python.is_some(), ..authority };
            let request = Request { minion_id: call.minion_id.into(), config: wit::Data::Cbor(config), settings };
            let sources =
                SourceMap::new(shared.view.environments().next().unwrap_or("base"), None, "");
            let mut guest = Guest::new(shared, &sources, 0, authority);
guest.loads_tree_modules = call.python.is_some();
let rendered = guest.run(name, |store| {
                let instance = PillarPluginPre::new(plugin.linked)?.instantiate(&mut *store)?;
                instance.hostctl_plugin_external_pillar().call_compile(store, &request)
            });
            shared.accept(rendered?, &sources, ProblemKind::Other)
        })
    }

    /// Gives a kept result, or else does `work` and offers its result for reuse. `request` is all
    /// that `work` depends on, besides the config and what it reads.
    fn reusing(
        self,
        request: &[&[u8]],
        work: impl FnOnce(&Rc<Shared>) -> Result<Product, Failure>,
    ) -> Result<Outcome, Problem> {
        let shared = &self.shared;
        let common =
            [self.config_digest.as_bytes(), &[shared.outlines.into(), shared.given_secrets as u8]];
        let memo =
            shared.memo.as_ref().map(|memo| (memo, memo::digest(&[&common, request].concat())));
        if let Some(known) = memo.and_then(|(memo, key)| memo.find(key, shared)) {
            return Ok(known);
        }
        let outcome = self.outcome(work(shared).map_err(Failure::into_problem)?);
        memo.and_then(|(memo, key)| memo.keep(key, &outcome, shared));
        Ok(outcome)
    }

    fn outcome(&self, Product { output, landmarks, aliases }: Product) -> Outcome {
        let shared = &self.shared;
        let reads = ReadSet {
            reads: shared.reads.take().into_iter().collect(),
            volatile: shared.is_volatile.get(),
            secrets: shared.secrets.take(),
        };
        let (landmarks, aliases) = (Arc::new(landmarks.into_iter().collect()), aliases.into());
        Outcome {
            output,
            landmarks,
            aliases,
            warnings: shared.warnings.take(),
            reads,
            is_kept: false,
        }
    }
}

/// The host itself, as a caller.
fn caller_of<'a>(render: &'a Rc<Shared>, environment: &'a str) -> Caller<'a> {
    Caller { render, environment, file: None, nesting: 0, authority: None, searches_tree: true }
}
