//! An execution function's entry in the table.

use hostctl_lowstate::{Call, Failure, FailureKind, JobRequest, Result, Returned, RunnerJob};
use hostctl_minion::Minion;
use hostctl_value::Value;

use crate::ask::Ask;
use crate::context::Context;
use crate::daemon_request::DaemonRequest;
use crate::salt::mine::MineRequest;
use crate::salt::sdb::SecretRequest;
use crate::signature::{Bound, Signature};

/// What a render needs in order to call a function. The operator and states need nothing, since
/// either could run any command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The function needs no grant.
    Pure,
    /// The function gives facts about the machine, and never a file's contents. It needs `probes`.
    Probe,
    /// The function runs programs, reads what may be secret, or changes the machine. It needs
    /// `commands`.
    Command,
    /// The function reads a store of secrets on the controller. It needs `secrets`, whoever calls it.
    Secret,
}

/// The code of a function that runs on the target.
pub type OnTarget = fn(&Context, Bound) -> Result<Returned>;
/// The code of a function that runs where the compile does.
pub type OnController = fn(&Minion, Bound) -> Result<Answer>;

/// Where a function runs, with its code.
#[derive(Clone, Copy)]
pub enum Body {
    /// In the Jinja plugin, because it changes its arguments or is called very often. Its code is
    /// in `renderers/jinja/src/salt`.
    Guest,
    /// Natively on the controller, from the minion's data.
    Controller(OnController),
    /// Natively on the machine that is being managed.
    Target(OnTarget),
    /// As a job of the conductor, which has a compile of its own. The code says which job.
    Conductor(fn(Bound) -> Result<JobRequest>),
    /// As a runner on the master. The code says which.
    Runner(fn(Bound) -> Result<Call>),
    /// In the site's mine. The code says what is asked of it.
    Mine(fn(Bound) -> Result<MineRequest>),
    /// In one of the site's stores of secrets. The code says what is read.
    Secret(fn(Bound) -> Result<SecretRequest>),
    /// In the minion's daemon, or through it on the master. The code says what is asked.
    Daemon(fn(&Minion, Bound) -> Result<DaemonRequest>),
}

/// What a [`Body::Controller`] function gives.
pub struct Answer {
    pub value: Value,
    /// Whether the value came from the clock or from chance, and so may differ next time.
    pub is_volatile: bool,
    /// A warning for the render that called.
    pub warning: Option<String>,
}

impl Answer {
    pub fn pure(value: impl Into<Value>) -> Answer {
        Answer { value: value.into(), is_volatile: false, warning: None }
    }

    pub fn volatile(value: impl Into<Value>) -> Answer {
        Answer { is_volatile: true, ..Answer::pure(value) }
    }
}

/// What a function such as `file.file_exists` looks for at a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PathKind {
    File,
    Directory,
}

/// An execution function, or a Jinja filter that the host runs. A filter's name starts with `|`.
pub struct Function {
    pub name: &'static str,
    pub signature: Signature,
    pub class: Class,
    pub body: Body,
    pub asks: &'static [Ask],
    /// What the function looks for, if it only tests its `path`. Within the render's own root, that
    /// needs no grant.
    pub tests_path: Option<PathKind>,
    /// Whether `call` compiles pillar before this function. A broken pillar must not block the
    /// other functions.
    pub needs_pillar: bool,
    /// Whether `call` takes `pillar`, `pillarenv` and `saltenv` as inputs of that compile.
    pub takes_compile_inputs: bool,
    /// Whether a command that the operator types for it goes through a shell, as in Salt.
    pub has_shell_for_operator: bool,
}

const fn function(name: &'static str, text: &'static str, class: Class, body: Body) -> Function {
    Function {
        name,
        signature: Signature { text, unsupported: "" },
        class,
        body,
        asks: &[],
        tests_path: None,
        needs_pillar: !matches!(body, Body::Target(_)),
        takes_compile_inputs: false,
        has_shell_for_operator: false,
    }
}

/// A pure function whose code is in the Jinja plugin.
pub const fn in_guest(name: &'static str, signature: &'static str) -> Function {
    function(name, signature, Class::Pure, Body::Guest)
}

/// A function of the minion's data, which needs no grant.
pub const fn on_controller(
    name: &'static str,
    signature: &'static str,
    run: OnController,
) -> Function {
    function(name, signature, Class::Pure, Body::Controller(run))
}

/// A function that `call` sends to the target, though its answer is the same anywhere.
pub const fn pure(name: &'static str, signature: &'static str, run: OnTarget) -> Function {
    function(name, signature, Class::Pure, Body::Target(run))
}

/// A function of the class [`Class::Probe`].
pub const fn probe(name: &'static str, signature: &'static str, run: OnTarget) -> Function {
    function(name, signature, Class::Probe, Body::Target(run))
}

/// A function of the class [`Class::Command`].
pub const fn command(name: &'static str, signature: &'static str, run: OnTarget) -> Function {
    function(name, signature, Class::Command, Body::Target(run))
}

/// A function that compiles or runs states.
pub const fn job(
    name: &'static str,
    signature: &'static str,
    build: fn(Bound) -> Result<JobRequest>,
) -> Function {
    function(name, signature, Class::Command, Body::Conductor(build))
}

/// A function that calls a runner. It needs no grant, since only an orchestration's states have it.
pub const fn runner_call(
    name: &'static str,
    signature: &'static str,
    build: fn(Bound) -> Result<Call>,
) -> Function {
    function(name, signature, Class::Pure, Body::Runner(build))
}

/// A function of the mine. What a minion publishes there is open to the others, so it needs no grant.
pub const fn of_mine(
    name: &'static str,
    signature: &'static str,
    build: fn(Bound) -> Result<MineRequest>,
) -> Function {
    function(name, signature, Class::Pure, Body::Mine(build))
}

/// A function of the class [`Class::Secret`].
pub const fn of_secrets(
    name: &'static str,
    signature: &'static str,
    build: fn(Bound) -> Result<SecretRequest>,
) -> Function {
    function(name, signature, Class::Secret, Body::Secret(build))
}

/// A function of the minion's daemon.
pub const fn of_daemon(
    name: &'static str,
    signature: &'static str,
    build: fn(&Minion, Bound) -> Result<DaemonRequest>,
) -> Function {
    function(name, signature, Class::Command, Body::Daemon(build)).without_pillar()
}

impl Function {
    /// What the function does, in a sentence.
    pub fn summary(&self) -> &'static str {
        crate::salt::sys::summary(self.name)
    }

    pub const fn asking(self, asks: &'static [Ask]) -> Self {
        Function { asks, ..self }
    }

    /// Sets [`Signature::unsupported`].
    pub const fn refusing(self, unsupported: &'static str) -> Self {
        Function { signature: Signature { unsupported, ..self.signature }, ..self }
    }

    pub const fn testing_path(self, kind: PathKind) -> Self {
        Function { tests_path: Some(kind), ..self }
    }

    /// Lets the function read these [`Ask::Settings`], which may be in pillar.
    pub const fn reading(self, settings: &'static [Ask]) -> Self {
        Function { needs_pillar: true, ..self.asking(settings) }
    }

    pub const fn with_pillar(self) -> Self {
        Function { needs_pillar: true, ..self }
    }

    pub const fn without_pillar(self) -> Self {
        Function { needs_pillar: false, ..self }
    }

    pub const fn taking_compile_inputs(self) -> Self {
        Function { takes_compile_inputs: true, ..self }
    }

    pub const fn with_shell_for_operator(self) -> Self {
        Function { has_shell_for_operator: true, ..self }
    }

    /// The refusal of a call that has an argument which the function does not support.
    pub fn lacking_argument(&self, call: &Call) -> Option<Failure> {
        let bound = self.signature.bind(call.positional.clone(), call.keywords.clone());
        bound.err().filter(|cause| cause.kind == FailureKind::Unsupported)
    }

    /// Binds the call's arguments, and gives them to `run`.
    pub fn call<T>(&self, call: Call, run: impl FnOnce(Bound) -> Result<T>) -> Result<T> {
        run(self.signature.bind(call.positional, call.keywords)?)
    }
}

/// A function of the master, which an orchestration can call.
pub struct Runner {
    pub name: &'static str,
    pub signature: Signature,
    pub build: fn(Bound) -> Result<RunnerJob>,
}

/// The table's entry for a runner, whose signature is `text`.
pub const fn runner(
    name: &'static str,
    text: &'static str,
    build: fn(Bound) -> Result<RunnerJob>,
) -> Runner {
    Runner { name, signature: Signature { text, unsupported: "" }, build }
}
