//! Checks each state's function and arguments as the executor would, and tells a slip from what
//! only Salt can run.

use hostctl_compiler::renderer::StateRenderer;
use hostctl_compiler::states::{Chunk, Graph};
use hostctl_lowstate::{
    Call, Failure, FailureKind, Fault, FaultKind, Handover, Lowstate, Progress, Request, Settings,
    Tree, function_of,
};
use hostctl_sandbox::{Callable, Described};
use hostctl_value::{Map, Value};
use parking_lot::Mutex;

use super::checker::Checker;
use super::rules::Rule;
use crate::salt_names;

/// Stands in for a run, and keeps what the executor asks and says.
#[derive(Default)]
pub struct DryRunTree {
    functions: Mutex<Vec<(usize, String)>>,
    warnings: Mutex<Vec<Fault>>,
}

impl Tree for DryRunTree {
    fn stack_size(&self) -> usize {
        0
    }

    fn answer(&self, chunk: Option<usize>, request: Request) -> Result<Value, Failure> {
        let Request::Defines { function: name } = request else { return Ok(Value::Null) };
        self.functions.lock().extend(chunk.map(|chunk| (chunk, name)));
        Ok(true.into())
    }
}

impl Progress for DryRunTree {
    fn warn(&self, fault: Fault) {
        self.warnings.lock().push(fault);
    }

    fn starting(&self, _: usize, _: usize, _: &Map) {}

    fn is_interrupted(&self) -> bool {
        false
    }
}

pub fn check(checker: &Checker, renderer: &StateRenderer, graph: &Graph) {
    let lowstate = Lowstate {
        chunks: graph.chunks.iter().map(|chunk| chunk.data.clone()).collect(),
        steps: (0..graph.chunks.len()).map(|node| graph.step(node)).collect(),
        listeners: vec![],
        handovers: graph
            .chunks
            .iter()
            .enumerate()
            .filter_map(|(index, chunk)| Some((index, handover(renderer, index, chunk)?)))
            .collect(),
    };
    let is_handed_over = |chunk| lowstate.handovers.contains_key(&chunk);
    let tree = DryRunTree::default();
    let faults = hostctl_executor::inspect(&lowstate, &tree, &Settings::default(), &tree);
    let warnings = tree.warnings.into_inner().into_iter();
    let is_left_to_salt = |fault: &Fault| {
        hostctl_executor::handover::is_for_salt(&lowstate.chunks, fault)
            && !is_handed_over(fault.chunk)
            && renderer.compile.site.sandbox().offers_salt().is_ok()
    };
    let judged = faults
        .into_iter()
        .map(|fault| (rule_of(renderer, &graph.chunks[fault.chunk], &fault), fault))
        .filter(|(rule, fault)| *rule != Rule::UNSUPPORTED || !is_left_to_salt(fault));
    for (rule, Fault { chunk, what, help, .. }) in
        judged.chain(warnings.map(|fault| (Rule::DOUBTFUL, fault)))
    {
        let (what, help) = match rule {
            Rule::UNSUPPORTED => (what, help.filter(|_| is_handed_over(chunk))),
            Rule::UNKNOWN_FUNCTION => (
                format!("calls {}, which does not exist", function_of(&graph.chunks[chunk].data)),
                help,
            ),
            _ => (what, help),
        };
        checker.find(renderer, rule, graph.chunks[chunk].fault(what).with_help(help));
    }
    check_packages(checker, renderer, graph);
    for (chunk, name) in tree.functions.into_inner() {
        let described =
            || renderer.describe(renderer.environment(), Callable::Function, &Call::of(&name));
        if hostctl_modules::table::function(&name).is_none()
            && !described().is_ok_and(|found| found.is_present())
        {
            let what = format!("calls the function '{name}', which is not supported");
            checker.find(renderer, Rule::UNSUPPORTED, graph.chunks[chunk].fault(what));
        }
    }
}

/// Finds a minion whose package manager only Salt's code drives, while that code is missing.
fn check_packages(checker: &Checker, renderer: &StateRenderer, graph: &Graph) {
    let grain = |name| renderer.minion.grains.get(name);
    let (family, major) = (
        grain("os_family").and_then(Value::as_str),
        grain("osmajorrelease").and_then(Value::as_int),
    );
    if let Some(family) =
        family.filter(|family| !hostctl_system::packages::is_native(family, major))
        && let Some(chunk) = graph.chunks.iter().find(|chunk| chunk.field("state") == "pkg")
        && let Err(problem) = renderer.compile.site.sandbox().offers_salt()
    {
        let what =
            format!("needs the package manager of this release of {family}, which is not built in");
        checker.find(renderer, Rule::UNSUPPORTED, chunk.fault(what).with_help(problem.help));
    }
}

/// What a run would make of a chunk that is not for a native state function.
fn handover(renderer: &StateRenderer, index: usize, chunk: &Chunk) -> Option<Handover> {
    use hostctl_executor::handover::{refused, unknown_function};
    let (function, environment) = (function_of(&chunk.data), chunk.field("__env__"));
    let is_native = hostctl_modules::table::state(&function).is_some();
    if is_native && renderer.has_provider(&environment, Callable::State, &function) == Ok(false) {
        return None;
    }
    let call =
        Call { keywords: hostctl_executor::own_arguments(&chunk.data, &[]), ..Call::of(&function) };
    Some(match renderer.describe(&environment, Callable::State, &call) {
        Ok(Described::Present { parameters, reacts_to_watch }) => {
            Handover::Plugin { parameters, reacts_to_watch }
        }
        Ok(Described::Absent(_)) if is_native => return None,
        Ok(Described::Absent(advice)) => {
            // For a slip, the nearest name is all the help there is.
            let is_in_salt = salt_names::state_has(&chunk.field("state"), &chunk.field("fun"));
            let mut fault = unknown_function(index, &chunk.data, None);
            fault.help = if is_in_salt { advice } else { fault.help };
            Handover::Refused(fault)
        }
        // Without the plugin, the text of the tree still tells a slip from one of its states.
        Err(problem)
            if problem.kind == hostctl_sandbox::ProblemKind::PluginNotBuilt
                && !tree_defines(renderer, chunk) =>
        {
            return None;
        }
        Err(problem) => {
            let kind = if problem.kind.is_refusal() {
                FailureKind::Unsupported
            } else {
                FailureKind::Other
            };
            refused(index, &chunk.data, &problem.message, problem.help, kind)
        }
    })
}

fn rule_of(renderer: &StateRenderer, chunk: &Chunk, fault: &Fault) -> Rule {
    let (module, function) = (chunk.field("state"), chunk.field("fun"));
    let (is_supported_elsewhere, rule) = match &fault.kind {
        FaultKind::UnknownFunction => {
            (salt_names::state_has(&module, &function), Rule::UNKNOWN_FUNCTION)
        }
        FaultKind::UnknownArgument(name) => {
            (salt_names::state_takes(&function_of(&chunk.data), name), Rule::UNKNOWN_ARGUMENT)
        }
        FaultKind::WrongArguments(cause) => (
            // An orchestration's steps are checked as plain states, which they refuse to be.
            module == "salt"
                || match cause {
                    FailureKind::Unsupported => true,
                    FailureKind::WrongValue(name) => {
                        chunk.data.get(name).is_some_and(|value| is_known_to_salt(name, value))
                    }
                    _ => false,
                },
            Rule::WRONG_ARGUMENT,
        ),
        FaultKind::Other => (true, Rule::UNSUPPORTED),
    };
    let is_judged_by_plugin = matches!(fault.kind, FaultKind::WrongArguments(_))
        && renderer.compile.site.sandbox().offers_salt().is_ok();
    if is_supported_elsewhere || (!is_judged_by_plugin && tree_defines(renderer, chunk)) {
        Rule::UNSUPPORTED
    } else {
        rule
    }
}

/// Whether Salt may take a value that hostctl refuses.
pub fn is_known_to_salt(argument: &str, value: &Value) -> bool {
    let text = value.to_string();
    match argument {
        "source" => ["ftp://", "s3://", "swift://"].iter().any(|scheme| text.contains(scheme)),
        "template" => salt_names::RENDERERS.contains(&&*text) || text == "wempy",
        _ => hostctl_executor::handover::WIDER_IN_SALT.contains(&argument),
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
