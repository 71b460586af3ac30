//! What all the instances of one render share: its root, its minion, and what it has read.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use hostctl_roots::{File, View};
use hostctl_sdk::{Document, EntryKind};
use hostctl_value::{Map, Value, cbor, json};
use indexmap::IndexSet;

use crate::bindings::hostctl::plugin::types as wit;
use crate::budget::{Budget, exceeded};
use crate::kept::Instances;
use crate::memo::Memo;
use crate::pipeline::Product;
use crate::plugins::Plugin;
use crate::problem::{Failure, Location, Problem, ProblemKind};
use crate::source_map::SourceMap;
use crate::tree_modules::{self, TreeModules};
use crate::{Functions, Minion, Read, Sandbox};

/// One render, as its guests see it.
pub struct Shared {
    pub sandbox: Sandbox,
    pub view: View,
    /// The kind of root, as [`hostctl_roots::Kind::NAME`] has it.
    pub root: &'static str,
    /// The environments whose Python is loaded, beside `base` and the render's own.
    pub synced: Vec<String>,
    /// Whether this is a call for a state or for the operator, which has the whole target.
    pub is_run: bool,
    /// The instances of modules. They hold this render, so their owner is the one that holds them.
    pub instances: Weak<Instances>,
    /// The minion, whose grains change if a function sets one.
    pub minion: RefCell<Minion>,
    pub functions: Box<dyn Functions>,
    pub budget: Budget,
    pub memo: Option<Arc<Memo>>,
    /// Where parsed templates and imports are kept.
    pub parsed: Option<Arc<Memo>>,
    pub expects_repeat: bool,
    pub outlines: bool,
    pub given_secrets: crate::Secrets,
    pub reads: RefCell<IndexSet<Arc<Read>, foldhash::fast::RandomState>>,
    pub secrets: RefCell<Vec<String>>,
    pub is_volatile: Cell<bool>,
    pub warnings: RefCell<Vec<Problem>>,
    /// The messages of the errors that guests were given, with their kinds.
    pub kinds: RefCell<Vec<(String, ProblemKind)>>,
    /// What is in a folder such as `_modules`, by that and the environment of the guest that asked.
    pub tree_modules: RefCell<HashMap<(&'static str, String), Rc<TreeModules>>>,
}

impl Shared {
    pub fn plugin(&self, kind: hostctl_store::Kind, name: &str) -> Result<Plugin, Problem> {
        let load = || self.budget.off_the_clock(|| self.sandbox.load(kind, name));
        self.sandbox.loaded(kind, name).map_or_else(load, Ok)
    }

    /// Encodes settings for a guest, adding the limits on its data.
    pub fn settings(&self, mut settings: Map) -> wit::Data {
        let limits = &self.sandbox.limits;
        settings.extend([("depth", limits.depth), ("values", limits.values)]);
        wit::Data::Cbor(cbor::encode_map(&settings))
    }

    /// Adds a read to the render's read set. `size` is roughly what the host keeps because of it.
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

    pub fn entries(
        &self,
        environment: &str,
        prefix: &str,
    ) -> Result<Vec<(String, EntryKind)>, Failure> {
        let entries = self.view.entries(environment, prefix);
        let paths = entries.iter().flatten().map(|(path, _)| path.len()).sum::<usize>();
        self.record(
            Read::Listing { environment: environment.into(), prefix: prefix.into() },
            environment.len() + prefix.len() + paths,
        )?;
        Ok(entries.map_err(Problem::new)?)
    }

    pub fn tree_modules(
        &self,
        folder: &'static str,
        environment: &str,
    ) -> Result<Rc<TreeModules>, Failure> {
        let key = (folder, environment.to_owned());
        if let Some(known) = self.tree_modules.borrow().get(&key) {
            return Ok(known.clone());
        }
        let found = Rc::new(tree_modules::find(self, folder, environment)?);
        self.tree_modules.borrow_mut().insert(key, found.clone());
        Ok(found)
    }

    /// The environments whose Python a guest in `own` sees. A later one's goes over an earlier one's.
    pub fn code_environments<'a>(&'a self, own: &'a str) -> Vec<&'a str> {
        let mut all = vec!["base"];
        for environment in self.synced.iter().map(String::as_str).chain([own]) {
            all.extend((!all.contains(&environment)).then_some(environment));
        }
        all
    }

    /// What a module or the Python plugin is told of this render, with `more`.
    pub fn module_settings(&self, environment: &str, mut more: Map) -> wit::Data {
        more.extend(hostctl_value::map! {
            "saltenv" => environment,
            "is_run" => self.is_run,
            "root" => self.root,
            "environments" => self.code_environments(environment),
        });
        self.settings(more)
    }

    /// Whether the Python plugin is there, with Salt in it. The error says why not.
    pub fn offers_salt(&self) -> Result<(), Problem> {
        self.budget.off_the_clock(|| self.sandbox.offers_salt())
    }

    /// As [`Shared::offers_salt`], but only a plugin that is there and does not load is an error.
    pub fn has_salt(&self) -> Result<bool, Problem> {
        match self.offers_salt() {
            Err(problem) if problem.kind == ProblemKind::PluginNotBuilt => Ok(false),
            other => other.map(|()| true),
        }
    }

    /// Keeps the kind of an error that a guest is given, to restore it if the guest fails with the
    /// same error. The contract's diagnostics have no kind.
    pub fn remember_kind(&self, problem: &Problem) {
        /// A guest that goes on after errors must not make the list grow without end.
        const MAX_KINDS: usize = 16;
        let mut kinds = self.kinds.borrow_mut();
        if problem.kind != ProblemKind::Other && kinds.len() < MAX_KINDS {
            kinds.push((problem.message.clone(), problem.kind.clone()));
        }
    }

    /// Takes in what a guest returned.
    pub fn accept(
        &self,
        rendered: wit::Rendered,
        sources: &SourceMap,
        warning_kind: ProblemKind,
    ) -> Result<Product, Failure> {
        for warning in rendered.warnings {
            self.warn(self.problem(warning, sources).of_kind(warning_kind.clone()))?;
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

    /// Decodes data from a guest, within the limits on size, depth and number of values.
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

    /// Turns a guest's diagnostic into a problem that is placed in the source.
    pub fn problem(&self, diagnostic: wit::Diagnostic, sources: &SourceMap) -> Problem {
        let trace = diagnostic.trace.iter().filter_map(|place| self.locate(place, sources));
        let kinds = self.kinds.borrow();
        let passed_on = kinds.iter().find(|(message, _)| diagnostic.message.contains(message));
        let kind = passed_on.map(|(_, kind)| kind.clone()).unwrap_or_default();
        Problem::new(diagnostic.message).of_kind(kind).with_help(diagnostic.help).at(trace)
    }

    /// Resolves a guest's place, which has no environment. That is taken to be the guest's own,
    /// unless the file was read only from another.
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
