//! The table of functions, as a render sees it: who may call what, and where it then runs.

mod fixtures;
mod grants;

use std::fmt;
use std::sync::Arc;

use hostctl_capabilities::Capabilities;
use hostctl_config::{Config, Grant};
use hostctl_lowstate::operation::{Operation, OperationError};
use hostctl_lowstate::{
    Call, CommandLimits, Failure, FailureKind, Returned, Settings, fail, failure,
};
use hostctl_modules::{
    Body, Class, Function, MineQuery, MineRequest, PathKind, catalog, dispatch, operations, table,
};
use hostctl_roots::{Presence, View};
use hostctl_sandbox::{
    Answer, Callable, Functions, Minion, Problem, ProblemKind, RunRequest, Standing,
};
use hostctl_value::{Map, Value};

pub use self::grants::grant_for;
use crate::Machine;
use crate::daemon::{self, Daemon, Hook};
use crate::grain_changes::GrainChanges;
use crate::render_tree::RenderTree;
use crate::stores::Stores;

/// Answers what a module asks of the run that called it.
pub type RunHook = Box<dyn Fn(RunRequest) -> Result<Value, Failure> + Send>;

/// The mine, as a render reaches it.
pub trait MineAccess: Send {
    /// Answers `mine.get` for a minion, or with no `asker` for the master.
    fn get(&self, query: &MineQuery, asker: Option<&Minion>) -> Result<Answer, Problem>;

    /// Forgets the answers so far.
    fn update(&self);

    /// Has a minion publish this entry of `mine_functions`. Null withdraws it, and no `name` all.
    fn set(&self, minion: &Minion, name: Option<String>, definition: Value);
}

/// The functions of one render.
pub struct HostFunctions {
    pub config: Arc<Config>,
    pub view: View,
    pub minion: Minion,
    pub grain_changes: GrainChanges,
    /// Whether the render's root may hold secrets, as every root but the state root may.
    pub is_secret: bool,
    /// Whether probes need no grant.
    pub may_probe: bool,
    pub machine: Machine,
    pub runners: Option<Hook>,
    pub jobs: Option<Hook>,
    pub daemon: Option<Arc<dyn Daemon>>,
    pub mine: Box<dyn MineAccess>,
    pub stores: Stores,
    /// A native state function that this call takes from Salt.
    pub salts_state: Option<String>,
    /// The run that this call is for. It then has the whole target, and needs no grant.
    pub run: Option<RunHook>,
}

/// Names a function for a message: "the function 'a.b'", or "the filter 'c'".
fn described(name: &str) -> impl fmt::Display {
    fmt::from_fn(move |out| match name.strip_prefix('|') {
        Some(name) => write!(out, "the filter '{name}'"),
        None => write!(out, "the function '{name}'"),
    })
}

fn failed(name: &str, cause: Failure) -> Problem {
    let kind = if cause.kind == FailureKind::Unsupported {
        ProblemKind::Unsupported
    } else {
        ProblemKind::Other
    };
    Problem::new(format!("{} failed: {cause}", described(name))).of_kind(kind)
}

impl Functions for HostFunctions {
    fn runs_in_guest(&self, name: &str) -> bool {
        table::function(name).is_some_and(|function| matches!(function.body, Body::Guest))
    }

    fn standing(&self, kind: Callable, name: &str) -> Standing {
        let module = table::module_of(name);
        let is_native = match kind {
            Callable::Function if module == name => {
                table::function_names().any(|known| table::module_of(known) == name)
            }
            Callable::Function => table::function(name).is_some() || self.has_fixture(name),
            Callable::State => table::state(name).is_some(),
            Callable::Runner if table::runners().any(|runner| runner.name == name) => {
                return Standing::Native;
            }
            // Salt's runners stand on its master.
            Callable::Runner => return Standing::Missing,
            Callable::Renderer | Callable::ExternalPillar => {
                let is_embedded =
                    hostctl_sandbox::Sandbox::is_embedded(hostctl_store::Kind::Renderer, name);
                return match (is_embedded, self.config.prefers_salt(name)) {
                    (_, true) => Standing::PrefersSalt,
                    (true, _) => Standing::Native,
                    _ => Standing::OnlyInSalt,
                };
            }
        };
        let has_other_packages = || {
            let family = self.minion.grains.get("os_family").and_then(Value::as_str);
            let major = self.minion.grains.get("osmajorrelease").and_then(Value::as_int);
            family.is_some_and(|family| !hostctl_system::packages::is_native(family, major))
        };
        let is_left_to_salt = kind == Callable::State && self.salts_state.as_deref() == Some(name);
        match (is_native, catalog::may_come_from_salt(name)) {
            (true, true) if is_left_to_salt || self.config.prefers_salt(name) => {
                Standing::PrefersSalt
            }
            (true, _)
                if ["pkg", "pkgrepo"].contains(&module)
                    && !self.has_fixture(name)
                    && has_other_packages() =>
            {
                Standing::NativeWithoutSalt
            }
            (true, _) => Standing::Native,
            (false, true) => Standing::OnlyInSalt,
            (false, false) => Standing::Missing,
        }
    }

    fn is_for_salt(&self, call: &Call) -> bool {
        dispatch::is_for_salt(call)
    }

    fn advice(&self, kind: Callable, name: &str) -> Option<String> {
        matches!(kind, Callable::Function | Callable::State).then(|| catalog::how_to_get(name))?
    }

    fn runner_call(&self, call: &Call) -> Option<Call> {
        self.runners.as_ref().filter(|_| !self.is_secret)?;
        let function = table::function(&call.function)?;
        let Body::Runner(build) = function.body else { return None };
        function.call(call.clone(), build).ok()
    }

    fn perform(
        &self,
        operation: Operation,
        foreign: Option<&Capabilities>,
    ) -> Result<Result<Value, OperationError>, Problem> {
        let (subject, grant) = (
            operation.subject(),
            if operation.is_probe() { Grant::Probes } else { Grant::Commands },
        );
        let what = format_args!("the use of {subject}");
        if matches!(self.machine, Machine::Absent) {
            let help = "give the function's answers under `fixtures` in the config".to_owned();
            let problem = Problem::new(format!("{what} needs a machine, and there is none here"));
            return Err(problem.of_kind(ProblemKind::NoMachine(subject.into())).with_help(help));
        }
        match foreign {
            Some(plugin) => self.check_plugin(plugin, subject, format!("use {subject}"), grant)?,
            None => self.check_grant(subject, what, grant)?,
        }
        if let Machine::Elsewhere(target) = &self.machine {
            return target.perform(operation, self.limits()).map_err(Problem::new);
        }
        let mut opts = Map::clone(&self.minion.opts);
        if matches!(operation, Operation::Fetch(_)) {
            opts.extend(self.config.proxy_settings());
        }
        Ok(operations::perform(
            operation,
            &Settings { opts, command_limits: self.limits(), ..Settings::default() },
        ))
    }

    fn ask_run(&self, request: RunRequest) -> Result<Value, Problem> {
        let refusal = || {
            Problem::new("only a state can call a state function, or see the lowstate")
                .of_kind(ProblemKind::Unsupported)
        };
        self.run.as_ref().ok_or_else(refusal)?(request).map_err(Problem::new)
    }

    /// Fails for a name that Salt might have, since saying no would quietly change the result.
    fn exists(&self, name: &str) -> Result<bool, Problem> {
        let is_ours =
            table::function_names().any(|known| known == name || table::module_of(known) == name);
        if !is_ours && catalog::is_in_salt(table::module_of(name)) {
            let message = format!(
                "the template asks whether '{name}' exists; it may in Salt, but it is not supported"
            );
            return Err(Problem::new(message).of_kind(ProblemKind::UnknownFunction(name.into())));
        }
        Ok(is_ours)
    }

    fn call(&self, call: Call, foreign: Option<&Capabilities>) -> Result<Answer, Problem> {
        let function = match table::function(&call.function) {
            Some(function) => function,
            None if self.has_fixture(&call.function) => return self.fixture(&call),
            None => return Err(self.unknown(&call.function)),
        };
        let (name, grant) = (function.name, grant_for(function.class));
        if let Some(answer) = self.answer_from_root(function, &call)? {
            return Ok(Answer { value: answer.into(), ..Answer::default() });
        }
        if let Body::Secret(build) = function.body {
            if self.has_fixture(name) {
                return self.fixture(&call);
            }
            let request = function.call(call, build).map_err(|cause| failed(name, cause))?;
            return self.stores.answer(name, request, &self.minion, foreign);
        }
        // A tree's author may call runners in an orchestration. A third party needs a grant for
        // that.
        let grant_for_plugin = grant.or(match function.body {
            Body::Runner(_) => Some(Grant::Commands),
            Body::Mine(_) => Some(Grant::Probes),
            _ => None,
        });
        if let Some((plugin, grant)) = foreign.zip(grant_for_plugin) {
            self.check_plugin(plugin, name, format!("call '{name}'"), grant)?;
        }
        match grant {
            Some(_) if matches!(self.machine, Machine::Absent) => return self.fixture(&call),
            Some(grant) if foreign.is_none() => self.check_grant(name, described(name), grant)?,
            _ => {}
        }
        match function.body {
            _ if daemon::takes(self.daemon.as_deref(), function) => {
                // The others of the mine call functions, or change what the other minions see.
                if grant.is_none() && name != "mine.get" {
                    match foreign {
                        Some(plugin) => self.check_plugin(
                            plugin,
                            name,
                            format!("call '{name}'"),
                            Grant::Commands,
                        )?,
                        None => self.check_grant(name, described(name), Grant::Commands)?,
                    }
                }
                return self.ask_daemon(function, call);
            }
            Body::Mine(_) => return self.ask_mine(call, Some(&self.minion)),
            Body::Runner(build) => {
                let runner =
                    function.call(call.clone(), build).map_err(|cause| failed(name, cause))?;
                match &*runner.function {
                    // Pillar has this one too, since it stands for no work on the master.
                    "mine.get" => return self.ask_mine(runner, None),
                    "salt.cmd" => {
                        self.check_grant(name, "the runner 'salt.cmd'", Grant::Commands)?
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        self.run(function, call).map_err(|cause| failed(name, cause))
    }

    fn call_if_pure(&self, call: Call) -> Option<Value> {
        let function = table::function(&call.function)?;
        let is_of_machine = function.class != Class::Pure
            && !matches!(self.machine, Machine::Absent)
            && self.answer_from_root(function, &call).ok()?.is_none();
        let answer = (!is_of_machine).then(|| self.call(call, None))?;
        answer.ok().filter(|answer| !answer.is_volatile).map(|answer| answer.value)
    }
}

impl HostFunctions {
    pub(crate) fn ask_daemon(&self, function: &Function, call: Call) -> Result<Answer, Problem> {
        daemon::call(self.daemon.as_deref(), self.jobs.as_ref(), &self.minion, function, call)
            .map_err(|cause| failed(function.name, cause))
    }

    /// Calls a function of the mine for a minion, or with no `asker` for the master.
    fn ask_mine(&self, call: Call, asker: Option<&Minion>) -> Result<Answer, Problem> {
        let Some(function @ Function { body: Body::Mine(build), .. }) =
            table::function(&call.function)
        else {
            return Err(self.unknown(&call.function));
        };
        if self.has_fixture(function.name)
            && let Ok(answer) = self.fixture(&call)
        {
            return Ok(answer);
        }
        match function.call(call, build).map_err(|cause| failed(function.name, cause))? {
            MineRequest::Get(query) => self.mine.get(&query, asker),
            MineRequest::Set { name, definition } => {
                self.mine.set(&self.minion, name, definition);
                let warning = format!(
                    "with no master, what {} does lasts only until this command ends; mine_functions last",
                    function.name
                );
                Ok(Answer {
                    value: true.into(),
                    is_volatile: true,
                    warning: Some(warning),
                    ..Answer::default()
                })
            }
            MineRequest::Update { .. } => {
                self.mine.update();
                Ok(Answer { value: true.into(), is_volatile: true, ..Answer::default() })
            }
        }
    }

    fn run(&self, function: &Function, call: Call) -> Result<Answer, Failure> {
        let minion = self.grain_changes.applied_to(&self.minion);
        let returned = match function.body {
            Body::Controller(run) => {
                let hostctl_modules::Answer { value, is_volatile, warning } =
                    function.call(call, |bound| run(&minion, bound))?;
                return Ok(Answer { value, is_volatile, warning, ..Answer::default() });
            }
            Body::Target(_) => {
                let HostFunctions { config, grain_changes, .. } = self;
                let is_here = matches!(self.machine, Machine::Here);
                let view = Some(&self.view).filter(|_| !self.is_secret);
                let tree =
                    RenderTree { config, is_here, view, minion: &self.minion, grain_changes };
                let limits = self.limits();
                match &self.machine {
                    Machine::Elsewhere(target) if function.class != Class::Pure => {
                        target.call(call, &tree, limits)
                    }
                    _ => {
                        let (opts, test) = (Clone::clone(&*minion.opts), minion.opts.flag("test"));
                        dispatch::call_here(
                            &tree,
                            &Settings { opts, test, command_limits: limits, ..Settings::default() },
                            call,
                        )
                    }
                }
            }
            Body::Conductor(_) => self
                .jobs
                .as_ref()
                .ok_or_else(|| failure!("only the states of one machine have it"))?(
                call
            ),
            Body::Runner(build) => {
                let runners = self.runners.as_ref().filter(|_| !self.is_secret);
                let runners =
                    runners.ok_or_else(|| failure!("only an orchestration's states have it"))?;
                runners(function.call(call, build)?)
            }
            Body::Guest | Body::Daemon(_) | Body::Mine(_) | Body::Secret(_) => {
                fail!("it does not run here")
            }
        }?;
        let is_pure = function.class == Class::Pure && matches!(function.body, Body::Target(_));
        let grains = self.grain_changes.over(&self.minion.grains);
        let Returned { value, status } = returned;
        Ok(Answer { value, status, is_volatile: !is_pure, grains, ..Answer::default() })
    }

    /// The bounds on each program. A run has none.
    fn limits(&self) -> Option<CommandLimits> {
        let limits = &self.config.limits;
        self.run
            .is_none()
            .then_some(CommandLimits { time: limits.command_time, size: limits.output })
    }

    /// Answers whether a path of the render's own root exists, which needs no grant. Gives `None`
    /// for any other call.
    fn answer_from_root(&self, function: &Function, call: &Call) -> Result<Option<bool>, Problem> {
        let wanted = match function.tests_path.filter(|_| self.run.is_none()) {
            Some(PathKind::File) => Presence::File,
            Some(PathKind::Directory) => Presence::Directory,
            None => return Ok(None),
        };
        let Ok(arguments) = function.call(call.clone(), Ok) else { return Ok(None) };
        let presence = arguments["path"].as_str().map(|path| self.view.presence(path));
        Ok(presence.transpose().map_err(Problem::new)?.flatten().map(|presence| presence == wanted))
    }

    fn unknown(&self, name: &str) -> Problem {
        let help = hostctl_data::suggestion(name, table::function_names()).or_else(|| {
            let note = "a file outside the state root sees only the _modules of its own root";
            (self.is_secret && !catalog::is_in_salt(table::module_of(name))).then(|| note.into())
        });
        let problem = Problem::new(format!("the function '{name}' is not supported"));
        problem.of_kind(ProblemKind::UnknownFunction(name.into())).with_help(help)
    }
}
