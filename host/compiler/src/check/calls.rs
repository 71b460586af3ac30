//! Checks each state's function and arguments as the executor would, and tells a slip from what only
//! Salt can run.

use std::collections::HashMap;
use std::sync::LazyLock;

use hostctl_executor::{
    Failure, Fault, FaultKind, Lowstate, Progress, Request, Settings, Tree, function_of,
};
use hostctl_value::{Map, Value};
use parking_lot::Mutex;

use super::Rule;
use crate::Report;
use crate::states::{Chunk, Graph, StateRenderer};

/// Names from Salt 3008 and, for what has moved to extensions, 3007; see tests/oracle/state_names.py.
static SALT: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    include_str!("salt-states.txt").lines().filter_map(|line| line.split_once(' ')).collect()
});

const SALT_RENDERERS: [&str; 14] = [
    "aws_kms",
    "cheetah",
    "dson",
    "genshi",
    "hjson",
    "json5",
    "mako",
    "msgpack",
    "nacl",
    "pass",
    "pydsl",
    "pyobjects",
    "stateconf",
    "yamlex",
];

/// Salt takes more kinds of value for these than hostctl does.
const WIDER_IN_SALT: [&str; 6] =
    ["archive_format", "encoding", "formatter", "serializer", "source", "template"];

pub fn salt_lists(heading: &str, word: &str) -> bool {
    SALT.get(heading).is_some_and(|words| words.split(' ').any(|known| known == word))
}

/// Whether a render failed only for want of a function or a renderer that Salt may have.
pub fn is_only_in_salt(report: &Report) -> bool {
    let named = |kind: &str| {
        let (before, _) = report.message().split_once("' is not supported")?;
        Some(before.rsplit_once(&format!("the {kind} '"))?.1)
    };
    let is_slip = report.help().is_some_and(|help| help.starts_with("did you mean"));
    let is_salts = |function: &str| {
        crate::functions::is_in_salt(function.split('.').next().unwrap_or(function))
    };
    named("renderer").is_some_and(|name| SALT_RENDERERS.contains(&name))
        || (named("function").is_some_and(is_salts) && !is_slip)
}

/// Stands in for a run, and keeps what the executor asks and says.
#[derive(Default)]
struct Bystander {
    functions: Mutex<Vec<(usize, String)>>,
    warnings: Mutex<Vec<Fault>>,
}

impl Tree for Bystander {
    fn stack_size(&self) -> usize {
        0
    }

    fn answer(&self, chunk: Option<usize>, request: Request) -> Result<Value, Failure> {
        let Request::HasFunction { name } = request else { return Ok(Value::Null) };
        self.functions.lock().extend(chunk.map(|chunk| (chunk, name)));
        Ok(true.into())
    }
}

impl Progress for Bystander {
    fn warn(&self, fault: Fault) {
        self.warnings.lock().push(fault);
    }

    fn starting(&self, _: usize, _: usize, _: &Map) {}

    fn is_interrupted(&self) -> bool {
        false
    }
}

pub fn check(renderer: &StateRenderer, graph: &Graph) {
    let lowstate = Lowstate {
        chunks: graph.chunks.iter().map(|chunk| chunk.data.clone()).collect(),
        steps: (0..graph.chunks.len()).map(|node| graph.step(node)).collect(),
        listeners: vec![],
    };
    let bystander = Bystander::default();
    let faults = hostctl_executor::inspect(&lowstate, &bystander, &Settings::default(), &bystander);
    let warnings = bystander.warnings.into_inner().into_iter();
    let judged = faults
        .into_iter()
        .map(|fault| (rule_of(renderer, &graph.chunks[fault.chunk], &fault), fault));
    for (rule, Fault { chunk, what, help, .. }) in
        judged.chain(warnings.map(|fault| (Rule::DOUBTFUL, fault)))
    {
        let (what, help) = match rule {
            Rule::UNSUPPORTED => (what, None),
            Rule::UNKNOWN_FUNCTION => (what.replace("is not supported", "does not exist"), help),
            _ => (what, help),
        };
        renderer.find(rule, graph.chunks[chunk].fault(what).with_help(help));
    }
    for (chunk, name) in bystander.functions.into_inner() {
        if !crate::session::has_function(renderer, &name).is_ok_and(|answer| answer.is_truthy()) {
            let what = format!("calls the function '{name}', which is not supported");
            renderer.find(Rule::UNSUPPORTED, graph.chunks[chunk].fault(what));
        }
    }
}

fn rule_of(renderer: &StateRenderer, chunk: &Chunk, fault: &Fault) -> Rule {
    let (module, function) = (chunk.field("state"), chunk.field("fun"));
    let (is_supported_elsewhere, rule) = match &fault.kind {
        FaultKind::Function => (salt_lists(&module, &function), Rule::UNKNOWN_FUNCTION),
        FaultKind::Argument { name } => (
            salt_lists(&function_of(&chunk.data), name) || salt_lists(&format!("{module}.*"), name),
            Rule::UNKNOWN_ARGUMENT,
        ),
        FaultKind::Value => (
            module == "salt"
                || fault.what.contains("not supported")
                || WIDER_IN_SALT.iter().any(|name| {
                    fault.what.contains(&format!("'{name}' must be"))
                        && chunk.data.get(name).is_some_and(|value| is_known_to_salt(name, value))
                }),
            Rule::WRONG_ARGUMENT,
        ),
        FaultKind::Other => (true, Rule::UNSUPPORTED),
    };
    if is_supported_elsewhere || tree_defines(renderer, chunk) { Rule::UNSUPPORTED } else { rule }
}

fn is_known_to_salt(argument: &str, value: &Value) -> bool {
    let text = value.to_string();
    match argument {
        "source" => ["ftp://", "s3://", "swift://"].iter().any(|scheme| text.contains(scheme)),
        "template" => SALT_RENDERERS.contains(&&*text) || text == "wempy",
        _ => true,
    }
}

/// Whether a file in `_states` has the state's function.
fn tree_defines(renderer: &StateRenderer, chunk: &Chunk) -> bool {
    let (view, module, function) = (renderer.view(), chunk.field("state"), chunk.field("fun"));
    let defines = |environment: &str, path: &String| {
        let Ok(Some(file)) = view.read(environment, path) else { return false };
        let source = String::from_utf8_lossy(&file.content);
        let is_quoted = |line: &str| line.split(['\'', '"']).nth(1) == Some(&module);
        let is_module = [format!("_states/{module}.py"), format!("_states/{module}/__init__.py")]
            .contains(path)
            || source.lines().any(|line| {
                (line.starts_with("__virtualname__") || line.trim().starts_with("return"))
                    && is_quoted(line)
            });
        let starts =
            [format!("def {function}("), format!("def {function}_("), format!("{function} =")];
        is_module && source.lines().any(|line| starts.iter().any(|start| line.starts_with(start)))
    };
    view.environments().any(|environment| {
        view.paths(environment, "_states/")
            .unwrap_or_default()
            .iter()
            .any(|path| defines(environment, path))
    })
}
