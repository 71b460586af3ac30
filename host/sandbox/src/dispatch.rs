//! Routes a call of an execution function from within a render: to a module, to the plugin that runs
//! the table's guest functions, or to the host's native code.

use std::rc::Rc;
use std::sync::Arc;

use hostctl_capabilities::Capabilities;
use hostctl_lowstate::Call;
use hostctl_lowstate::operation::{Operation, OperationError};
use hostctl_sdk::Source;
use hostctl_value::{Map, Value, cbor, map};

use crate::built_in::{GuestFunctions, runner_of};
use crate::memo::memory_of;
use crate::pipeline::Job;
use crate::plugins::Authority;
use crate::problem::{Failure, Location, Problem, ProblemKind};
use crate::render::Extent;
use crate::shared::Shared;
use crate::{Callable, Grains, Read, tree_modules};

/// Whether hostctl has a name, and whether Salt's Python is to be asked for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Native,
    /// hostctl's own may not suit this machine, so Salt's is taken if it is there.
    NativeWithoutSalt,
    /// The operator has chosen Salt's over hostctl's own.
    PrefersSalt,
    OnlyInSalt,
    /// hostctl lacks it, and Salt's would give a wrong answer here.
    Missing,
}

impl Standing {
    pub fn is_native(self) -> bool {
        matches!(self, Standing::Native | Standing::NativeWithoutSalt)
    }
}

/// What a module may ask of the run of states that has called it.
pub enum RunRequest {
    /// The result of a state function, or null if nothing can run it with these arguments.
    State { function: String, keywords: Map, is_preview: bool },
    /// The list of the run's chunks.
    Lowstate,
}

/// The table of functions, and the host's native code for them.
pub trait Functions {
    /// Whether the table has this function, and places it in a guest.
    fn runs_in_guest(&self, name: &str) -> bool;

    fn standing(&self, kind: Callable, name: &str) -> Standing;

    /// Whether a call of a native function has an argument that only Salt's version may have.
    fn is_for_salt(&self, call: &Call) -> bool;

    /// What is known about getting a name that hostctl lacks, beside the Python plugin itself.
    fn advice(&self, kind: Callable, name: &str) -> Option<String>;

    /// The call of a runner that this call stands for, if this render may make one.
    fn runner_call(&self, call: &Call) -> Option<Call>;

    /// Whether the table has a function or a module of this name. It fails where only Salt might.
    fn exists(&self, name: &str) -> Result<bool, Problem>;

    /// Runs a function natively. `foreign` has the grants of the third party's plugin that is
    /// behind the call, if one is.
    fn call(&self, call: Call, foreign: Option<&Capabilities>) -> Result<Answer, Problem>;

    /// Makes an earlier call again, unless that would have any effect.
    fn call_if_pure(&self, call: Call) -> Option<Value>;

    /// Does what a plugin asks of the machine, if it may. The inner error is the operation's own.
    fn perform(
        &self,
        operation: Operation,
        foreign: Option<&Capabilities>,
    ) -> Result<Result<Value, OperationError>, Problem>;

    /// Asks the run that this call is a part of.
    fn ask_run(&self, request: RunRequest) -> Result<Value, Problem>;
}

/// What a native function gave.
#[derive(Default)]
pub struct Answer {
    pub value: Value,
    /// Salt's `retcode`.
    pub status: i64,
    /// Whether the value came from the machine, the clock or chance, and so may differ next time.
    pub is_volatile: bool,
    pub warning: Option<String>,
    /// The texts in the value that must not be shown.
    pub secrets: Vec<String>,
    /// The minion's grains, if a function has changed them.
    pub grains: Option<Arc<Grains>>,
}

/// A function's result, and its positional arguments afterwards if it may have changed them.
pub type Returned = (hostctl_lowstate::Returned, Option<Value>);

/// Whoever makes a call: a guest, or the host on behalf of a state or the operator.
pub struct Caller<'a> {
    pub render: &'a Rc<Shared>,
    pub environment: &'a str,
    /// The file that is being rendered, for warnings.
    pub file: Option<&'a Location>,
    /// How many renders enclose an instance that this caller starts.
    pub nesting: usize,
    pub authority: Option<&'a Authority>,
    /// False for the Python plugin, which looks in the root's code and in Salt's by itself.
    pub searches_tree: bool,
}

impl Caller<'_> {
    /// Calls a function, wherever it runs. `context` has the caller's template variables.
    pub fn call(&self, call: Call, context: Map) -> Result<Returned, Failure> {
        let mut advice =
            match self.ask_providers(Callable::Function, &call.function, &call, &Map::new())? {
                Ok(returned) => return Ok((returned, None)),
                Err(advice) => advice,
            };
        let functions = &self.render.functions;
        if let Some(runner) = functions.runner_call(&call) {
            match self.ask_providers(Callable::Runner, &runner.function, &runner, &Map::new())? {
                Ok(returned) => return Ok((returned, None)),
                Err(own) => advice = own,
            }
        }
        if self.searches_tree
            && functions.standing(Callable::Function, &call.function) == Standing::PrefersSalt
        {
            let message = format!("prefer_salt names '{}', which Salt lacks here", call.function);
            return Err(Problem::new(message)
                .of_kind(ProblemKind::Unsupported)
                .with_help(advice)
                .into());
        }
        if !functions.runs_in_guest(&call.function) {
            let advised = |mut failure: Failure| {
                failure.problem_mut().advise(advice);
                failure
            };
            return Ok((self.call_natively(call).map_err(advised)?, None));
        }
        let arguments = map! { "arguments" => call.positional, "keywords" => call.keywords };
        let mut answer =
            self.ask_guest(GuestFunctions::OfTable, &call.function, arguments, context)?;
        if let Some(message) = answer.text("unsupported") {
            let problem = Problem::new(message).with_help(answer.text("help").map(String::from));
            return Err(problem.of_kind(ProblemKind::Unsupported).into());
        }
        Ok((answer.remove("result").unwrap_or_default().into(), answer.remove("arguments")))
    }

    pub fn exists(&self, name: &str) -> Result<bool, Failure> {
        let standing = self.render.functions.standing(Callable::Function, name);
        let has_asked_salt = || {
            Ok::<_, Failure>(
                standing == Standing::OnlyInSalt && self.searches_tree && self.render.has_salt()?,
            )
        };
        Ok(self.plugin_defines(name)?
            || (!has_asked_salt()? && self.render.functions.exists(name)?))
    }

    /// Whether a plugin has this function, and so is called in place of any of hostctl's own.
    pub fn plugin_defines(&self, name: &str) -> Result<bool, Failure> {
        Ok(self.describe(Callable::Function, &Call::of(name), false)?.is_present())
    }

    /// The files of `_modules` that may define a function, each as a list of its environment and
    /// path.
    pub fn files_of(&self, function: &str) -> Result<Option<Value>, Failure> {
        let modules = self
            .render
            .tree_modules(tree_modules::folder_of(Callable::Function), self.environment)?;
        let files = modules.get(function.split('.').next().unwrap_or(function));
        let listed = |(environment, path): &tree_modules::ModuleFile| {
            Value::List(vec![environment.clone().into(), path.into()])
        };
        Ok(files.map(|files| files.iter().map(listed).collect()))
    }

    /// Gives a call to a fresh instance of the plugin that runs such functions. An installed Python
    /// plugin may be of an earlier release, so the shape of this request is fixed.
    pub(crate) fn ask_guest(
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

    fn call_natively(&self, call: Call) -> Result<hostctl_lowstate::Returned, Failure> {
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
        let Answer { value, status, warning, grains, secrets, .. } = answer?;
        render.secrets.borrow_mut().extend(secrets);
        if let Some(grains) = grains {
            render.minion.borrow_mut().grains = grains;
        }
        if let Some(warning) = warning {
            render.warn(Problem::new(warning).at(self.file.cloned()))?;
        }
        Ok(hostctl_lowstate::Returned { value, status })
    }
}
