//! One render, and the state that all its instances share.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use hostctl_capabilities::Capabilities;
use hostctl_roots::{File, Kind, Root, View};
use hostctl_sdk::{Document, Source};
use hostctl_value::{Map, Value, cbor, json, map};

use crate::bindings::hostctl::plugin::types as wit;
use crate::bindings::pillar::PillarPluginPre;
use crate::bindings::pillar::exports::hostctl::plugin::external_pillar::Request;
use crate::budget::{Budget, exceeded};
use crate::instance::Guest;
use crate::pipeline::{Job, Product};
use crate::plugins::Plugin;
use crate::problem::{Failure, Location, Problem};
use crate::source_map::SourceMap;
use crate::{Functions, Minion, Read, ReadSet, Sandbox};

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

pub struct Outcome {
    pub output: Document,
    /// Where each top-level key of the output was written.
    pub landmarks: Vec<(String, Location)>,
    /// Groups of paths in the output that hold the very same list or map.
    pub aliases: Value,
    pub warnings: Vec<Problem>,
    pub reads: ReadSet,
}

pub struct PillarCall<'a> {
    pub capabilities: &'a Arc<Capabilities>,
    pub minion_id: &'a str,
    pub config: &'a Value,
    /// For `master_tops`.
    pub wants_tops: bool,
}

pub struct Render(Rc<Shared>);

impl Render {
    pub fn new<K: Kind>(
        sandbox: &Sandbox,
        root: &Root<K>,
        minion: Minion,
        functions: Box<dyn Functions>,
    ) -> Render {
        let (view, budget) = (root.view().clone(), Budget::new(sandbox.limits));
        let (reads, warnings) = Default::default();
        Render(Rc::new(Shared {
            sandbox: sandbox.clone(),
            view,
            minion,
            functions,
            budget,
            reads,
            warnings,
        }))
    }

    /// `pipeline` is used unless the file's `#!` line names another.
    pub fn file(
        self,
        file: &Location,
        pipeline: &str,
        context: &Map,
        extent: Extent,
    ) -> Result<Outcome, Problem> {
        let source = Source::File(&file.path);
        let product = Job {
            pipeline,
            environment: &file.environment,
            source,
            context,
            extent,
            nesting: 0,
            caller: None,
        }
        .run(&self.0);
        self.finish(product)
    }

    /// Renders a managed file's content that a state gave in place of a source.
    pub fn text(
        self,
        environment: &str,
        text: &str,
        pipeline: &str,
        context: &Map,
    ) -> Result<Outcome, Problem> {
        let (source, extent) = (Source::Text(text), Extent::ManagedFile);
        let product =
            Job { pipeline, environment, source, context, extent, nesting: 0, caller: None }
                .run(&self.0);
        self.finish(product)
    }

    /// Takes data through a pipeline such as `gpg`.
    pub fn data(self, pipeline: &str, data: Value) -> Result<Outcome, Problem> {
        let (source, context) = (Source::Text(""), &Map::new());
        let job = Job {
            pipeline,
            environment: "base",
            source,
            context,
            extent: Extent::Data,
            nesting: 0,
            caller: None,
        };
        let product = job.run_on(&self.0, data);
        self.finish(product)
    }

    pub fn external_pillar(self, call: PillarCall) -> Result<Outcome, Problem> {
        let name = call.capabilities.plugin();
        let plugin = self.0.plugin(hostctl_store::Kind::ExtPillar, name)?;
        let authority = plugin.authority(&self.0.sandbox, call.capabilities.clone(), None);
        let request = Request {
            minion_id: call.minion_id.into(),
            config: wit::Data::Cbor(cbor::encode(call.config)),
            settings: self.0.settings(map! { "tops" => call.wants_tops }),
        };
        let sources = SourceMap::new(self.0.view.environments().next().unwrap_or("base"), None, "");
        let rendered = Guest::new(&self.0, &sources, 0, authority).run(name, |store| {
            let instance = PillarPluginPre::new(plugin.linked)?.instantiate(&mut *store)?;
            instance.hostctl_plugin_external_pillar().call_compile(store, &request)
        });
        let product = rendered.and_then(|rendered| self.0.accept(rendered, &sources));
        self.finish(product)
    }

    fn finish(self, product: Result<Product, Failure>) -> Result<Outcome, Problem> {
        let Product { output, landmarks, aliases } = product.map_err(Failure::into_problem)?;
        Ok(Outcome {
            output,
            landmarks,
            aliases,
            warnings: self.0.warnings.take(),
            reads: self.0.reads.take(),
        })
    }
}

pub struct Shared {
    pub sandbox: Sandbox,
    pub view: View,
    pub minion: Minion,
    pub functions: Box<dyn Functions>,
    pub budget: Budget,
    pub reads: RefCell<ReadSet>,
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
        let is_new = self.reads.borrow_mut().reads.insert(read);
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
        let reads = &self.reads.borrow().reads;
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
