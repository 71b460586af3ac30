//! The host's side of the contract. Every call is counted, and every read recorded.

use hostctl_sdk::{Document, EntryKind, Source, Table};
use hostctl_value::{Map, Value, cbor};
use wasmtime::Result;

use crate::Read;
use crate::bindings::hostctl::plugin::{files, minion, services, types as wit};
use crate::functions::LEGACY_PIPELINE;
use crate::instance::Guest;
use crate::pipeline::{Job, to_guest};
use crate::problem::{Failure, Problem};
use crate::reads::size_of_path;
use crate::render::Extent;

impl Guest {
    /// Counts a host call. The guest is told of an ordinary failure; a fatal one ends it.
    pub fn serve<T>(
        &self,
        work: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<Result<T, Problem>> {
        match self.render.budget.count_host_call().and_then(|()| work()) {
            Ok(answer) => Ok(Ok(answer)),
            Err(Failure::Reported(problem)) => {
                self.render.remember_kind(&problem);
                Ok(Err(problem))
            }
            Err(fatal) => Err(fatal.into()),
        }
    }

    fn environment(&self, named: Option<String>) -> String {
        named.unwrap_or_else(|| self.sources.environment.clone())
    }

    pub fn map(&self, data: &wit::Data) -> Result<Map, Failure> {
        match self.render.value(data)? {
            Value::Map(map) => Ok(map),
            other => {
                Err(Problem::new(format!("the plugin passed {} where a map belongs", other.kind()))
                    .into())
            }
        }
    }
}

impl From<Problem> for wit::Diagnostic {
    fn from(Problem { message, help, trace, .. }: Problem) -> wit::Diagnostic {
        let trace = trace
            .into_iter()
            .map(|at| wit::Place::InFile(wit::FileLine { path: at.path, line: at.line }));
        wit::Diagnostic { message, help, trace: trace.collect() }
    }
}

impl From<EntryKind> for files::EntryKind {
    fn from(kind: EntryKind) -> files::EntryKind {
        match kind {
            EntryKind::File => files::EntryKind::File,
            EntryKind::Folder => files::EntryKind::Folder,
            EntryKind::LinkedFolder => files::EntryKind::LinkedFolder,
            EntryKind::Unreadable => files::EntryKind::Unreadable,
        }
    }
}

impl wit::Host for Guest {}

impl files::Host for Guest {
    fn read(
        &mut self,
        environment: Option<String>,
        path: String,
    ) -> Result<Result<Option<Vec<u8>>, String>> {
        let file = self.serve(|| self.render.read_file(&self.environment(environment), &path))?;
        Ok(file
            .map(|file| file.map(|file| file.content.clone()))
            .map_err(|problem| problem.message))
    }

    fn paths(
        &mut self,
        environment: Option<String>,
        prefix: String,
    ) -> Result<Result<Vec<String>, String>> {
        let is_file = |(path, kind)| (kind == files::EntryKind::File).then_some(path);
        let entries = self.entries(environment, prefix)?;
        Ok(entries.map(|entries| entries.into_iter().filter_map(is_file).collect()))
    }

    fn entries(
        &mut self,
        environment: Option<String>,
        prefix: String,
    ) -> Result<Result<Vec<(String, files::EntryKind)>, String>> {
        let entries = self.serve(|| {
            let entries = self.render.entries(&self.environment(environment), &prefix)?.into_iter();
            Ok(entries.map(|(path, kind)| (path, kind.into())).collect())
        })?;
        Ok(entries.map_err(|problem| problem.message))
    }
}

impl minion::Host for Guest {
    fn lookup(&mut self, table: minion::Table, mut path: Vec<String>) -> Result<Option<wit::Data>> {
        // `opts` holds the other two tables, as in Salt. They are the same data in either spelling.
        let (table, skipped) = match (table, path.first().map(String::as_str)) {
            (minion::Table::Opts, Some("grains")) => (Table::Grains, 1),
            (minion::Table::Opts, Some("pillar")) => (Table::Pillar, 1),
            (minion::Table::Opts, _) => (Table::Opts, 0),
            (minion::Table::Grains, _) => (Table::Grains, 0),
            (minion::Table::Pillar, _) => (Table::Pillar, 0),
        };
        path.drain(..skipped);
        self.render.budget.count_host_call()?;
        let found = self.render.minion.borrow().encode_at(table, &path);
        if table == Table::Opts && path.is_empty() {
            for table in [Table::Grains, Table::Pillar] {
                self.render.record(Read::Lookup { table, path: vec![] }, 0)?;
            }
        }
        let size = size_of_path(&path);
        self.render.record(Read::Lookup { table, path }, size)?;
        Ok(found.map(wit::Data::Cbor))
    }

    fn pillar_outline(&mut self, path: Vec<String>) -> Result<Option<wit::Data>> {
        self.render.budget.count_host_call()?;
        let (found, size) =
            (self.render.minion.borrow().encode_outline(&path), size_of_path(&path));
        self.render.record(Read::Outline { path }, size)?;
        Ok(found.map(wit::Data::Cbor))
    }

    fn settings(&mut self) -> Result<wit::Data> {
        self.render.budget.count_host_call()?;
        let opts = self.render.minion.borrow().opts.clone();
        // The other settings are the same for all the minions of a config.
        for key in ["id", "minion_id"] {
            self.render.record(Read::Lookup { table: Table::Opts, path: vec![key.into()] }, 0)?;
        }
        Ok(wit::Data::Cbor(cbor::encode_map(&opts)))
    }
}

impl services::Host for Guest {
    fn call(
        &mut self,
        name: String,
        arguments: wit::Data,
        keywords: wit::Data,
    ) -> Result<Result<wit::Data, wit::Diagnostic>> {
        let returned =
            self.serve(|| self.call_function(name, &arguments, &keywords, Map::new()))?;
        Ok(returned
            .map(|(returned, _)| wit::Data::Cbor(cbor::encode(&returned.value)))
            .map_err(Into::into))
    }

    fn render(
        &mut self,
        pipeline: String,
        environment: Option<String>,
        source: services::Source,
        context: wit::Data,
    ) -> Result<Result<wit::Document, wit::Diagnostic>> {
        let product = self.serve(|| {
            if pipeline == LEGACY_PIPELINE {
                return Ok(Document::Data(self.answer_legacy_call(self.map(&context)?)?).into());
            }
            let nesting = self.nesting + 1;
            self.render.budget.check_nesting(nesting)?;
            // Each short instance ends before its own deadline comes round.
            self.render.budget.check_time()?;
            let source = match &source {
                services::Source::Text(text) => Source::Text(text),
                services::Source::File(path) => Source::File(path),
            };
            let (environment, context) =
                (&self.environment(environment), &cbor::encode_map(&self.map(&context)?));
            Job {
                pipeline: &pipeline,
                environment,
                source,
                context,
                extent: Extent::Data,
                nesting,
                caller: Some(&self.authority),
            }
            .run(&self.render)
        })?;
        Ok(product.map(|product| to_guest(product.output)).map_err(Into::into))
    }

    fn parsed_yaml(&mut self, text: String) -> Result<Option<wit::Data>> {
        self.render.budget.count_host_call()?;
        Ok(crate::parsed::yaml(self, &text))
    }

    fn parsed_template(
        &mut self,
        source: services::Source,
        options: wit::Data,
    ) -> Result<Option<wit::Data>> {
        // The guest hears of a file that cannot be read when it goes on to read it.
        Ok(self.serve(|| crate::parsed::template(self, &source, &options))?.ok().flatten())
    }

    fn origin_of(&mut self, input_byte: u32) -> Result<Option<wit::Origin>> {
        if self.is_parser {
            return Ok(None);
        }
        self.render.budget.count_host_call()?;
        Ok(self.sources.origin_of(input_byte))
    }

    fn abort(&mut self, error: wit::Diagnostic) -> Result<()> {
        Err(Failure::Reported(self.render.problem(error, &self.sources)).into())
    }
}
