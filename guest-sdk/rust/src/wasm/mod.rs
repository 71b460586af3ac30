//! Connects a plugin's function to the component's imports and exports.

pub mod bindings;
pub(crate) mod capabilities;
mod convert;
pub mod module;
pub(crate) mod system;

use bindings::hostctl::plugin::{files, functions, minion, services, types as wit};
use bindings::pillar::exports::hostctl::plugin::external_pillar;
use bindings::renderer::exports::hostctl::plugin::renderer;
use hostctl_value::cbor;

use crate::host::PROGRESS;
use crate::{
    Diagnostic, Document, EntryKind, Host, Limits, Map, Origin, PillarFn, PillarRequest, Place,
    RenderFn, RenderRequest, Source, Table, Value,
};

/// Unlike the standard library's older copy, this one starts with the heap that the linker set
/// aside.
#[cfg(feature = "allocator")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

type Outcome = Result<wit::Rendered, wit::Diagnostic>;

pub fn run_renderer(render: RenderFn, request: renderer::Request) -> Outcome {
    report_panics();
    let context =
        if let Value::Map(context) = request.context.into() { context } else { Map::new() };
    let settings = Value::from(request.settings);
    let request = RenderRequest {
        input: request.input.into(),
        arguments: request.arguments,
        context,
        limits: limits(&settings),
    };
    Ok(render(request, Imports::of(&settings))?.into())
}

pub fn run_pillar(compile: PillarFn, request: external_pillar::Request) -> Outcome {
    report_panics();
    let settings = Value::from(request.settings);
    let request = PillarRequest {
        minion_id: request.minion_id,
        config: request.config.into(),
        wants_tops: settings.get("tops").is_some_and(Value::is_truthy),
        limits: limits(&settings),
    };
    Ok(compile(request, Imports::of(&settings))?.into())
}

fn limits(settings: &Value) -> Limits {
    let setting = |name| usize::try_from(settings.get(name)?.as_int()?).ok();
    let defaults = Limits::default();
    Limits {
        depth: setting("depth").unwrap_or(defaults.depth),
        values: setting("values").unwrap_or(defaults.values),
    }
}

/// A panic's own message is left out, because it may quote the data that caused it.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let mut error = Diagnostic::new(match (panic.payload_as_str(), panic.location()) {
            (Some("capacity overflow"), _) => {
                "the render needs more memory than the sandbox has (limits.memory_mb)".into()
            }
            (_, Some(location)) => {
                format!("the plugin cannot process this input (it stopped in {location})")
            }
            (_, None) => "the plugin cannot process this input".into(),
        });
        error.trace.extend(PROGRESS.get().map(Place::InputByte));
        services::abort(&error.into());
    }));
}

fn owned(path: &[&str]) -> Vec<String> {
    path.iter().copied().map(String::from).collect()
}

struct Imports {
    sees_states: bool,
}

impl Imports {
    fn of(settings: &Value) -> &'static Imports {
        match settings.get("root").and_then(Value::as_str) {
            None | Some("state") => &Imports { sees_states: true },
            Some(_) => &Imports { sees_states: false },
        }
    }
}

impl Host for Imports {
    fn sees_states(&self) -> bool {
        self.sees_states
    }

    fn read_file(
        &self,
        environment: Option<&str>,
        path: &str,
    ) -> Result<Option<Vec<u8>>, Diagnostic> {
        files::read(environment, path).map_err(Diagnostic::new)
    }

    fn paths(&self, environment: Option<&str>, prefix: &str) -> Result<Vec<String>, Diagnostic> {
        files::paths(environment, prefix).map_err(Diagnostic::new)
    }

    fn entries(
        &self,
        environment: Option<&str>,
        prefix: &str,
    ) -> Result<Vec<(String, EntryKind)>, Diagnostic> {
        let kind = |kind| match kind {
            files::EntryKind::File => EntryKind::File,
            files::EntryKind::Folder => EntryKind::Folder,
            files::EntryKind::LinkedFolder => EntryKind::LinkedFolder,
            files::EntryKind::Unreadable => EntryKind::Unreadable,
        };
        let entries = files::entries(environment, prefix).map_err(Diagnostic::new)?;
        Ok(entries.into_iter().map(|(path, found)| (path, kind(found))).collect())
    }

    fn lookup(&self, table: Table, path: &[&str]) -> Option<Value> {
        let table = match table {
            Table::Grains => minion::Table::Grains,
            Table::Pillar => minion::Table::Pillar,
            Table::Opts => minion::Table::Opts,
        };
        minion::lookup(table, &owned(path)).map(Value::from)
    }

    fn pillar_outline(&self, path: &[&str]) -> Option<Value> {
        minion::pillar_outline(&owned(path)).map(Value::from)
    }

    fn parsed_yaml(&self, text: &str) -> Option<Value> {
        services::parsed_yaml(text).map(Value::from)
    }

    fn parsed_template(&self, source: Source<'_>, options: &Map) -> Option<Value> {
        services::parsed_template(&source.into(), &wit::Data::Cbor(cbor::encode_map(options)))
            .map(Value::from)
    }

    fn call(&self, name: &str, arguments: Vec<Value>, keywords: Map) -> Result<Value, Diagnostic> {
        let [arguments, keywords] =
            [arguments.into(), keywords.into()].map(|data| wit::Data::Cbor(cbor::encode(&data)));
        Ok(services::call(name, &arguments, &keywords)?.into())
    }

    fn has_function(&self, name: &str) -> Result<bool, Diagnostic> {
        Ok(functions::exists(name).map_err(|failure| failure.diagnostic)?)
    }

    fn tree_modules(&self) -> Result<Vec<String>, Diagnostic> {
        Ok(functions::tree_modules()?.into_iter().map(|module| module.name).collect())
    }

    fn tree_defines(&self, function: &str) -> Result<bool, Diagnostic> {
        Ok(functions::tree_defines(function)?)
    }

    fn render(
        &self,
        pipeline: &str,
        environment: Option<&str>,
        source: Source<'_>,
        context: &Map,
    ) -> Result<Document, Diagnostic> {
        Ok(services::render(
            pipeline,
            environment,
            &source.into(),
            &wit::Data::Cbor(cbor::encode_map(context)),
        )?
        .into())
    }

    fn origin_of(&self, input_byte: usize) -> Option<Origin> {
        services::origin_of(input_byte as u32).map(Origin::from)
    }
}
