//! Routes a call of an execution function from within a render: to the root's own `_modules`, to
//! the plugin that runs the table's guest functions, or to the host's native code.

use std::rc::Rc;
use std::sync::Arc;

use hostctl_capabilities::Capabilities;
use hostctl_lowstate::Call;
use hostctl_sdk::Source;
use hostctl_value::{Map, Value, cbor, map};

use crate::built_in::{GuestFunctions, runner_of};
use crate::memo::memory_of;
use crate::pipeline::Job;
use crate::plugins::Authority;
use crate::problem::{Failure, Location, Problem, ProblemKind};
use crate::render::Extent;
use crate::shared::Shared;
use crate::{Grains, Read};

/// The table of functions, and the host's native code for them.
pub trait Functions {
    /// Whether the table has this function, and places it in a guest.
    fn runs_in_guest(&self, name: &str) -> bool;

    /// Whether the table has a function or a module of this name. It fails where only Salt might.
    fn exists(&self, name: &str) -> Result<bool, Problem>;

    /// Runs a function natively. `foreign` has the grants of the third party's plugin that is
    /// behind the call, if one is.
    fn call(&self, call: Call, foreign: Option<&Capabilities>) -> Result<Answer, Problem>;

    /// Makes an earlier call again, unless that would have any effect.
    fn call_if_pure(&self, call: Call) -> Option<Value>;
}

/// What a native function gave.
#[derive(Default)]
pub struct Answer {
    pub value: Value,
    /// Whether the value came from the machine, the clock or chance, and so may differ next time.
    pub is_volatile: bool,
    pub warning: Option<String>,
    /// The minion's grains, if a function has changed them.
    pub grains: Option<Arc<Grains>>,
}

/// A function's value, and its positional arguments afterwards if it may have changed them.
pub type Returned = (Value, Option<Value>);

/// Whoever makes a call: a guest, or the host on behalf of a state or the operator.
pub struct Caller<'a> {
    pub render: &'a Rc<Shared>,
    pub environment: &'a str,
    /// The file that is being rendered, for warnings.
    pub file: Option<&'a Location>,
    /// How many renders enclose an instance that this caller starts.
    pub nesting: usize,
    pub authority: Option<&'a Authority>,
    /// False for a caller that has already looked in the root's `_modules` itself.
    pub searches_tree: bool,
}

impl Caller<'_> {
    /// Calls a function, wherever it runs. `context` has the caller's template variables.
    pub fn call(&self, call: Call, context: Map) -> Result<Returned, Failure> {
        let arguments =
            || map! { "arguments" => call.positional.clone(), "keywords" => call.keywords.clone() };
        if let Some(value) = self.ask_tree(&call.function, arguments, &context)? {
            return Ok((value, None));
        }
        if !self.render.functions.runs_in_guest(&call.function) {
            return Ok((self.call_natively(call)?, None));
        }
        let mut answer =
            self.ask_guest(GuestFunctions::OfTable, &call.function, arguments(), context)?;
        if let Some(message) = answer.text("unsupported") {
            let problem = Problem::new(message).with_help(answer.text("help").map(String::from));
            return Err(problem.of_kind(ProblemKind::Unsupported).into());
        }
        Ok((answer.remove("result").unwrap_or_default(), answer.remove("arguments")))
    }

    pub fn exists(&self, name: &str) -> Result<bool, Failure> {
        Ok(self.tree_defines(name)? || self.render.functions.exists(name)?)
    }

    pub fn tree_defines(&self, name: &str) -> Result<bool, Failure> {
        Ok(self.ask_tree(name, Map::new, &Map::new())?.is_some())
    }

    /// The files of `_modules` that may define a function, each as a list of its environment and
    /// path.
    pub fn files_of(&self, function: &str) -> Result<Option<Value>, Failure> {
        let modules = self.render.tree_modules(self.environment)?;
        let files = modules.get(function.split('.').next().unwrap_or(function));
        let listed = |(environment, path): &(Option<&str>, String)| {
            Value::List(vec![(*environment).into(), path.into()])
        };
        Ok(files.map(|files| files.iter().map(listed).collect()))
    }

    /// Calls a function of the root's `_modules`, or gives `None` if they lack it. If `arguments`
    /// gives an empty map, the function is only looked up.
    fn ask_tree(
        &self,
        name: &str,
        arguments: impl FnOnce() -> Map,
        context: &Map,
    ) -> Result<Option<Value>, Failure> {
        if !self.searches_tree || name.starts_with('|') {
            return Ok(None);
        }
        let Some(files) = self.files_of(name)? else { return Ok(None) };
        let mut call = arguments();
        call.insert("files", files);
        Ok(self.ask_guest(GuestFunctions::OfTree, name, call, context.clone())?.remove("result"))
    }

    /// Gives a call to a fresh instance of the plugin that runs such functions. An installed Python
    /// plugin may be of an earlier release, so the shape of this request is fixed.
    fn ask_guest(
        &self,
        functions: GuestFunctions,
        name: &str,
        mut call: Map,
        mut context: Map,
    ) -> Result<Map, Failure> {
        self.render.budget.check_nesting(self.nesting)?;
        // Each short instance ends before its own deadline comes round.
        self.render.budget.check_time()?;
        call.insert("name", name);
        context.insert("__call__", call);
        context.or_insert("saltenv", self.environment);
        let job = Job {
            pipeline: &format!("{} --call", runner_of(functions)),
            environment: self.environment,
            source: Source::Text(name),
            context: &cbor::encode_map(&context),
            extent: Extent::ManagedFile,
            nesting: self.nesting,
            caller: self.authority,
        };
        Ok(match job.run(self.render)?.output.into() {
            Value::Map(answer) => answer,
            _ => Map::new(),
        })
    }

    fn call_natively(&self, call: Call) -> Result<Value, Failure> {
        let render = self.render;
        let foreign = self.authority.filter(|authority| authority.is_foreign);
        let answer =
            render.functions.call(call.clone(), foreign.map(|authority| &*authority.capabilities));
        if answer.as_ref().is_ok_and(|answer| !answer.is_volatile) {
            let (arguments, keywords) = (call.positional.into(), call.keywords.into());
            let size = call.function.len() + memory_of(&arguments) + memory_of(&keywords);
            render.record(Read::Call { name: call.function, arguments, keywords }, size)?;
        } else {
            render.is_volatile.set(true);
        }
        let Answer { value, warning, grains, .. } = answer?;
        if let Some(grains) = grains {
            render.minion.borrow_mut().grains = grains;
        }
        if let Some(warning) = warning {
            render.warn(Problem::new(warning).at(self.file.cloned()))?;
        }
        Ok(value)
    }
}
