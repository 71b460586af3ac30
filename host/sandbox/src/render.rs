//! One render, and the state that all its instances share.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hostctl_capabilities::Capabilities;
use hostctl_roots::{File, Kind, Root, View};
use hostctl_sdk::{Document, Source};
use hostctl_value::{Map, Value, cbor, json, map};

use indexmap::IndexSet;

use crate::bindings::hostctl::plugin::types as wit;
use crate::bindings::pillar::PillarPluginPre;
use crate::bindings::pillar::exports::hostctl::plugin::external_pillar::Request;
use crate::budget::{Budget, exceeded};
use crate::instance::Guest;
use crate::memo::{self, Memo, Memos};
use crate::pipeline::{Job, Product};
use crate::plugins::Plugin;
use crate::problem::{Failure, Location, Problem};
use crate::source_map::SourceMap;
use crate::{Functions, Minion, Read, ReadSet, Sandbox, Supervisor};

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

#[derive(Clone)]
pub struct Outcome {
    pub output: Document,
    /// Where each top-level key of the output was written.
    pub landmarks: Arc<HashMap<String, Location, RandomState>>,
    /// Groups of paths in the output that hold the very same list or map.
    pub aliases: Arc<Value>,
    pub warnings: Vec<Problem>,
    pub reads: ReadSet,
}

pub struct PillarCall<'a> {
    /// Which of the config's sources it is.
    pub index: usize,
    pub capabilities: &'a Arc<Capabilities>,
    pub minion_id: &'a str,
    pub config: &'a Value,
    /// For `master_tops`.
    pub wants_tops: bool,
}

/// What a render does beyond giving its result.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// Where results are kept, with a digest of the config. The minion's settings must be that
    /// config's, but for its id.
    pub reuse: Option<(&'a Memos, &'a str)>,
    /// Keep the result at once, and not only when it has been made a second time.
    pub expects_repeat: bool,
    /// Give landmarks for the nested keys of YAML too.
    pub outlines: bool,
    pub supervisor: Option<&'a Arc<dyn Supervisor>>,
}

pub struct Render<'a> {
    shared: Rc<Shared>,
    config_digest: &'a str,
}

impl<'a> Render<'a> {
    pub fn new<K: Kind>(
        sandbox: &Sandbox,
        root: &Root<K>,
        minion: Minion,
        functions: Box<dyn Functions>,
        Extras { reuse, expects_repeat, outlines, supervisor }: Extras<'a>,
    ) -> Render<'a> {
        let (reads, secrets, is_volatile, warnings) = Default::default();
        let shared = Shared {
            sandbox: sandbox.clone(),
            view: root.view().clone(),
            minion,
            functions,
            budget: Budget::new(sandbox.limits, supervisor.cloned()),
            memo: reuse.map(|(memos, _)| memos.of::<K>()),
            expects_repeat,
            outlines,
            reads,
            secrets,
            is_volatile,
            warnings,
        };
        Render { shared: shared.into(), config_digest: reuse.map_or("", |(_, digest)| digest) }
    }

    /// `pipeline` is used unless the file's `#!` line names another.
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
        self.reusing(&[kind, text, named, stages, context, &[extent as u8]], |shared| {
            job.run(shared)
        })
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

    pub fn external_pillar(self, call: PillarCall) -> Result<Outcome, Problem> {
        let (name, config) = (call.capabilities.plugin(), cbor::encode(call.config));
        let directories: Vec<_> = self.shared.view.environments().collect();
        let (directories, index) = (directories.join("\0"), call.index.to_le_bytes());
        let request = [b"source", &index[..], directories.as_bytes(), call.minion_id.as_bytes()];
        self.reusing(&request, |shared| {
            let plugin = shared.plugin(hostctl_store::Kind::ExtPillar, name)?;
            let authority = plugin.authority(&shared.sandbox, call.capabilities.clone(), None);
            let request = Request {
                minion_id: call.minion_id.into(),
                config: wit::Data::Cbor(config),
                settings: shared.settings(map! { "tops" => call.wants_tops }),
            };
            let sources =
                SourceMap::new(shared.view.environments().next().unwrap_or("base"), None, "");
            let rendered = Guest::new(shared, &sources, 0, authority).run(name, |store| {
                let instance = PillarPluginPre::new(plugin.linked)?.instantiate(&mut *store)?;
                instance.hostctl_plugin_external_pillar().call_compile(store, &request)
            });
            shared.accept(rendered?, &sources)
        })
    }

    /// `request` is all that `work` depends on, besides the config and what it reads.
    fn reusing(
        self,
        request: &[&[u8]],
        work: impl FnOnce(&Rc<Shared>) -> Result<Product, Failure>,
    ) -> Result<Outcome, Problem> {
        let shared = &self.shared;
        let common = [self.config_digest.as_bytes(), &[u8::from(shared.outlines)]];
        let memo =
            shared.memo.as_ref().map(|memo| (memo, memo::digest(&[&common, request].concat())));
        if let Some(known) = memo.and_then(|(memo, key)| memo.find(key, shared)) {
            return Ok(known);
        }
        let Product { output, landmarks, aliases } = work(shared).map_err(Failure::into_problem)?;
        let reads = ReadSet {
            reads: shared.reads.take().into_iter().collect(),
            volatile: shared.is_volatile.get(),
            secrets: shared.secrets.take(),
        };
        let (landmarks, aliases) = (Arc::new(landmarks.into_iter().collect()), aliases.into());
        let outcome =
            Outcome { output, landmarks, aliases, warnings: shared.warnings.take(), reads };
        memo.and_then(|(memo, key)| memo.keep(key, &outcome, shared));
        Ok(outcome)
    }
}

pub struct Shared {
    pub sandbox: Sandbox,
    pub view: View,
    pub minion: Minion,
    pub functions: Box<dyn Functions>,
    pub budget: Budget,
    pub memo: Option<Arc<Memo>>,
    pub expects_repeat: bool,
    pub outlines: bool,
    reads: RefCell<IndexSet<Arc<Read>>>,
    pub secrets: RefCell<Vec<String>>,
    pub is_volatile: Cell<bool>,
    warnings: RefCell<Vec<Problem>>,
}

impl Shared {
    pub fn plugin(&self, kind: hostctl_store::Kind, name: &str) -> Result<Plugin, Problem> {
        let load = || self.budget.off_the_clock(|| self.sandbox.load(kind, name));
        self.sandbox.loaded(kind, name).map_or_else(load, Ok)
    }

    pub fn settings(&self, mut settings: Map) -> wit::Data {
        let limits = &self.sandbox.limits;
        settings.extend([("depth", limits.depth), ("values", limits.values)]);
        wit::Data::Cbor(cbor::encode_map(&settings))
    }

    /// `size` is roughly what the host keeps because of this read.
    pub fn record(&self, read: Read, size: usize) -> Result<(), Failure> {
        let is_new = self.reads.borrow_mut().insert(read.into());
        self.budget.memory.take(if is_new { size + size_of::<Read>() } else { 0 })
    }

    pub fn warn(&self, warning: Problem) -> Result<(), Failure> {
        self.budget.memory.take(warning.message.len() + size_of::<Problem>())?;
        self.warnings.borrow_mut().push(warning);
        Ok(())
    }

    pub fn read_file(&self, environment: &str, path: &str) -> Result<Option<Arc<File>>, Failure> {
        let file = self.view.read(environment, path);
        let content = file.iter().flatten().map(|file| file.content.len()).sum::<usize>();
        self.record(
            Read::File { environment: environment.into(), path: path.into() },
            environment.len() + path.len() + content,
        )?;
        Ok(file.map_err(Problem::new)?)
    }

    /// Takes in what a guest returned.
    pub fn accept(&self, rendered: wit::Rendered, sources: &SourceMap) -> Result<Product, Failure> {
        for warning in rendered.warnings {
            self.warn(self.problem(warning, sources))?;
        }
        let landmarks = rendered
            .landmarks
            .into_iter()
            .filter_map(|mark| Some((mark.key, self.locate(&mark.place, sources)?)));
        let aliases = rendered.aliases.map_or(Ok(Value::Null), |aliases| self.value(&aliases))?;
        Ok(Product {
            aliases,
            landmarks: landmarks.collect(),
            output: self.document(rendered.output)?,
        })
    }

    pub fn document(&self, document: wit::Document) -> Result<Document, Failure> {
        match document {
            wit::Document::Text(text) => {
                self.budget.check_output(text.len()).map(|()| Document::Text(text))
            }
            wit::Document::Structured(data) => self.value(&data).map(Document::Data),
        }
    }

    pub fn value(&self, data: &wit::Data) -> Result<Value, Failure> {
        let limits = &self.sandbox.limits;
        self.budget.check_output(size(data))?;
        match data {
            wit::Data::Json(text) => json::parse(text, limits.depth).map_err(|error| {
                Problem::new(format!("the plugin gave invalid JSON: {}", error.problem)).into()
            }),
            wit::Data::Cbor(bytes) => {
                cbor::decode(bytes, limits.depth, limits.values).map_err(|error| match error {
                    cbor::DecodeError::TooDeep(_) => {
                        exceeded(format!("{} levels of depth in data", limits.depth), "depth")
                    }
                    cbor::DecodeError::TooMany(_) => {
                        exceeded(format!("{} values", limits.values), "values")
                    }
                    other => Problem::new(format!("the plugin gave invalid data: {other}")).into(),
                })
            }
        }
    }

    pub fn problem(&self, diagnostic: wit::Diagnostic, sources: &SourceMap) -> Problem {
        let trace = diagnostic.trace.iter().filter_map(|place| self.locate(place, sources));
        Problem { trace: trace.collect(), message: diagnostic.message, help: diagnostic.help }
    }

    /// A guest's places have no environment. It is the guest's own, unless the file was read only
    /// from another.
    fn locate(&self, place: &wit::Place, sources: &SourceMap) -> Option<Location> {
        let wit::FileLine { path, line } = sources.resolve(place)?;
        let reads = self.reads.borrow();
        let was_read = |environment: &&str| {
            reads.contains(&Read::File { environment: (*environment).into(), path: path.clone() })
        };
        let environment = [sources.environment.as_str()]
            .into_iter()
            .chain(self.view.environments())
            .find(was_read);
        Some(Location {
            environment: environment.unwrap_or(&sources.environment).into(),
            path,
            line,
        })
    }
}

pub fn size(data: &wit::Data) -> usize {
    match data {
        wit::Data::Json(text) => text.len(),
        wit::Data::Cbor(bytes) => bytes.len(),
    }
}
