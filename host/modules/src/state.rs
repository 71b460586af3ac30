//! What a state function is, and its entry in the table.

use hostctl_lowstate::{Outcome, Request, Result, fail};
use hostctl_value::Map;

use crate::arguments::{Arguments, same_arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::plan::Plan;

/// A state's `mod_watch`: it plans what to do when a watched state has changed.
pub type Reaction<S> = for<'a, 'b> fn(&'a S, &'a Context<'b>) -> Result<Plan<'a>>;

/// A state function. The implementing struct holds its arguments.
pub trait State: Arguments + Sync + 'static {
    /// How the state reacts to `watch` and `listen`. In a module none of whose states reacts,
    /// `watch` means `require`, as in Salt.
    const ON_WATCH: Option<Reaction<Self>> = None;

    /// Refuses arguments that do not go together, before the run starts.
    fn validate(&self, _: &Context) -> Result {
        Ok(())
    }

    /// Whether the state has a use for an argument beyond those of its struct.
    fn takes(&self, _argument: &str) -> bool {
        false
    }

    /// Looks at the machine and plans the change, but changes nothing. What an earlier state may
    /// yet provide, such as a user, is an error only once the plan is applied.
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>>;
}

/// A [`State`] of any type, as the executor holds it.
pub trait AnyState: Sync {
    fn validate(&self, context: &Context) -> Result;
    fn takes(&self, argument: &str) -> bool;
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>>;
    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>>;
}

struct Erased<S>(S);

impl<S: State> AnyState for Erased<S> {
    fn validate(&self, context: &Context) -> Result {
        self.0.validate(context)
    }

    fn takes(&self, argument: &str) -> bool {
        self.0.takes(argument)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.0.check(context)
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        match S::ON_WATCH {
            Some(react) => react(&self.0, context),
            None => fail!("this state function does not react to changes"),
        }
    }
}

/// A state function's entry in the table.
pub struct StateFunction {
    pub name: &'static str,
    /// Reads a chunk's arguments.
    pub read: fn(&Map) -> Result<Box<dyn AnyState>>,
    pub parameters: fn() -> Vec<&'static str>,
    /// The arguments that the state accepts to no effect, and in silence.
    pub ignored: fn() -> Vec<&'static str>,
    pub reacts_to_watch: bool,
    pub asks: &'static [Ask],
    /// Whether the state's `name` may be a URL, whose credentials must not be shown.
    pub is_named_by_url: bool,
    /// Whether the state runs no program that could change accounts or packages.
    pub only_writes_files: bool,
    /// Whether the state may run beside others under `parallel`. Any other takes turns with its
    /// like, since two edits of one file that both read it first would lose one of them.
    pub is_concurrent: bool,
    undeclared: &'static str,
}

/// The table's entry for the state `S`.
pub const fn state<S: State>(name: &'static str) -> StateFunction {
    StateFunction {
        name,
        read: |chunk| Ok(Box::new(Erased(S::read(chunk)?))),
        parameters: S::names,
        ignored: S::ignored,
        reacts_to_watch: S::ON_WATCH.is_some(),
        asks: &[],
        is_named_by_url: false,
        only_writes_files: false,
        is_concurrent: false,
        undeclared: "",
    }
}

impl StateFunction {
    pub const fn asking(self, asks: &'static [Ask]) -> Self {
        StateFunction { asks, ..self }
    }

    pub const fn named_by_url(self) -> Self {
        StateFunction { is_named_by_url: true, ..self }
    }

    pub const fn concurrent(self) -> Self {
        StateFunction { is_concurrent: true, ..self }
    }

    pub const fn only_writing_files(self) -> Self {
        StateFunction { only_writes_files: true, ..self }
    }

    /// Names arguments, with spaces between them, that published trees pass and that Salt ignores.
    /// They earn a warning in place of an error.
    pub const fn warning_about(self, undeclared: &'static str) -> Self {
        StateFunction { undeclared, ..self }
    }

    /// Whether [`StateFunction::warning_about`] names this argument.
    pub fn warns_of(&self, argument: &str) -> bool {
        self.undeclared.split_whitespace().any(|name| name == argument)
    }
}

/// The state `S`, acting only when a state that it watches has changed.
pub struct Wait<S>(S);

same_arguments!([S: Arguments] Wait<S>, S);

impl<S: State> State for Wait<S> {
    const ON_WATCH: Option<Reaction<Self>> = Some(|wait, context| wait.0.check(context));

    fn validate(&self, context: &Context) -> Result {
        self.0.validate(context)
    }

    fn takes(&self, argument: &str) -> bool {
        self.0.takes(argument)
    }

    fn check<'a>(&'a self, _: &'a Context) -> Result<Plan<'a>> {
        Plan::unchanged("Nothing that it watches has changed")
    }
}

/// A state that a plugin runs. It has checked its own arguments.
pub struct PluginState;

impl AnyState for PluginState {
    fn validate(&self, _: &Context) -> Result {
        Ok(())
    }

    fn takes(&self, _: &str) -> bool {
        true
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        on_controller(
            context,
            Request::PluginState { is_preview: context.is_preview, changed: None },
        )
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let changed = Some(context.changed.clone());
        on_controller(context, Request::PluginState { is_preview: context.is_preview, changed })
    }
}

/// The plan of a state that declares [`Ask::RemoteStep`].
pub fn plan_remote_step<'a>(context: &'a Context) -> Result<Plan<'a>> {
    on_controller(context, Request::RemoteStep { is_preview: context.is_preview })
}

/// The plan of a state that leaves its work to the controller.
fn on_controller<'a>(context: &'a Context, request: Request) -> Result<Plan<'a>> {
    let run = move || context.ask(request).map(Outcome::from);
    if context.is_preview {
        return run().map(Plan::from);
    }
    Plan::change("It", "run", Map::new(), move |outcome| run().map(|done| *outcome = done))
}

/// Carries out the state `S` for an execution function, and gives its changes.
pub fn apply_now<S: State>(context: &Context, arguments: Map) -> Result<Map> {
    changes_of(context, &Erased(S::read(&arguments)?), arguments, false)
}

/// The changes that [`apply_now`] would make.
pub fn preview_now<S: State>(context: &Context, arguments: Map) -> Result<Map> {
    changes_of(context, &Erased(S::read(&arguments)?), arguments, true)
}

fn changes_of(
    context: &Context,
    state: &dyn AnyState,
    arguments: Map,
    is_preview: bool,
) -> Result<Map> {
    let context = Context { filled: Some(arguments.into()), is_preview, ..context.clone() };
    state.validate(&context)?;
    let plan = state.check(&context)?;
    let outcome = if is_preview { plan.preview } else { plan.apply() };
    context.system.invalidate_caches();
    if outcome.has_failed() {
        fail!("{}", outcome.comment);
    }
    Ok(outcome.changes)
}
