use hostctl_value::ShapeError;

use crate::{Map, Value};

/// What passes from one stage of a pipeline to the next.
#[derive(Clone, Debug)]
pub enum Document {
    Text(String),
    Data(Value),
}

impl From<Document> for Value {
    fn from(document: Document) -> Value {
        match document {
            Document::Text(text) => Value::Str(text),
            Document::Data(value) => value,
        }
    }
}

/// Somewhere in the source. Lines count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    InputByte(usize),
    InputLine(u32),
    File { path: String, line: u32 },
}

/// An error or a warning. It must not quote data, which may be secret.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Diagnostic {
    pub message: String,
    pub help: Option<String>,
    /// Where it happened, then each import, include or call that led there.
    pub trace: Vec<Place>,
}

impl Diagnostic {
    /// Makes a diagnostic that has only a message.
    pub fn new(message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), ..Diagnostic::default() }
    }

    /// Adds a place to the trace.
    pub fn at(mut self, place: Place) -> Diagnostic {
        self.trace.push(place);
        self
    }

    /// Says what was being done, before the cause.
    pub fn during(self, doing: impl std::fmt::Display) -> Diagnostic {
        Diagnostic { message: format!("{doing}: {}", self.message), ..self }
    }

    /// Sets the advice that is printed after `help:`.
    pub fn with_help(self, help: impl Into<Option<String>>) -> Diagnostic {
        Diagnostic { help: help.into(), ..self }
    }
}

impl From<&str> for Diagnostic {
    fn from(message: &str) -> Diagnostic {
        Diagnostic::new(message)
    }
}

impl From<String> for Diagnostic {
    fn from(message: String) -> Diagnostic {
        Diagnostic::new(message)
    }
}

impl From<ShapeError> for Diagnostic {
    fn from(error: ShapeError) -> Diagnostic {
        Diagnostic::new(error.to_string())
    }
}

/// Says where the output text came from, starting at `offset` and up to the next origin.
#[derive(Clone, Debug)]
pub struct Origin {
    pub offset: usize,
    pub place: Place,
    /// Whether the text was copied from the source, so that its lines are the source's lines.
    pub verbatim: bool,
    /// The line of a tag that removed a line break just before this text.
    pub trimmed_by: Option<u32>,
}

/// What a renderer or an external pillar returns.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rendered {
    pub output: Document,
    pub warnings: Vec<Diagnostic>,
    pub origins: Vec<Origin>,
    /// Where each top-level key of the output data was written.
    pub landmarks: Vec<(String, Place)>,
    /// Groups of paths in the output data that hold the very same list or map.
    pub aliases: Vec<Vec<Vec<Value>>>,
}

impl Rendered {
    /// Makes a result that is text.
    pub fn text(text: String) -> Rendered {
        Rendered::new(Document::Text(text))
    }

    /// Makes a result that is data.
    pub fn data(data: impl Into<Value>) -> Rendered {
        Rendered::new(Document::Data(data.into()))
    }

    fn new(output: Document) -> Rendered {
        Rendered { output, warnings: vec![], origins: vec![], landmarks: vec![], aliases: vec![] }
    }
}

/// The deepest nesting and the most values that the host accepts. A plugin that checks them itself
/// can also name the line.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    pub depth: usize,
    pub values: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { depth: hostctl_value::DEFAULT_DEPTH, values: usize::MAX }
    }
}

/// What a renderer is given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RenderRequest {
    pub input: Document,
    /// What follows the renderer's name in the pipeline.
    pub arguments: String,
    /// Template variables: `sls`, `saltenv`, `tpldir` and the like.
    pub context: Map,
    pub limits: Limits,
}

impl RenderRequest {
    /// Makes a request with no arguments and no variables, as for a unit test.
    pub fn new(input: Document) -> RenderRequest {
        RenderRequest {
            input,
            arguments: String::new(),
            context: Map::new(),
            limits: Limits::default(),
        }
    }

    /// The input, for a renderer that cannot work on data.
    pub fn text(&self) -> Result<&str, Diagnostic> {
        match &self.input {
            Document::Text(text) | Document::Data(Value::Str(text)) => Ok(text),
            Document::Data(data) => Err(Diagnostic::new(format!(
                "this renderer reads text, but the stage before it gave {}",
                data.kind()
            ))),
        }
    }
}

/// What an external pillar is given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PillarRequest {
    pub minion_id: String,
    /// What follows the plugin's name in `ext_pillar`.
    pub config: Value,
    /// The plugin is listed in `master_tops`, and must give the minion's SLS names by environment.
    pub wants_tops: bool,
    pub limits: Limits,
}

impl PillarRequest {
    /// Makes a request with the default limits, as for a unit test.
    pub fn new(minion_id: String, config: Value) -> PillarRequest {
        PillarRequest { minion_id, config, wants_tops: false, limits: Limits::default() }
    }
}
