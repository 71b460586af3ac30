//! Modules: state functions, execution functions and grains, each one function with serde types.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::typed::{parse, value_of};
use crate::{Limits, Map, Minion, Result, Value, imports, map};

/// What a state function is told of the run.
pub struct Run {
    pub minion: Minion,
    /// Whether the state must only say what it would change.
    pub is_preview: bool,
}

/// What became of a state.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Whether the state succeeded, or `None` for a change that is only previewed.
    pub result: Option<bool>,
    pub comment: String,
    pub changes: Map,
}

impl Outcome {
    /// The outcome of a state that succeeded and had nothing to do.
    pub fn unchanged(comment: impl Into<String>) -> Outcome {
        Outcome { result: Some(true), comment: comment.into(), changes: Map::new() }
    }
}

impl Run {
    /// Calls `make` unless this is a preview, and gives the outcome of a change either way.
    pub fn change(
        &self,
        comment: impl Into<String>,
        changes: Map,
        make: impl FnOnce() -> Result<()>,
    ) -> Result<Outcome> {
        if !self.is_preview {
            make()?;
        }
        Ok(Outcome { result: (!self.is_preview).then_some(true), comment: comment.into(), changes })
    }

    /// Runs another state function, such as `file.managed`, as a preview if this is one.
    pub fn state(&self, function: &str, arguments: Map) -> Result<Outcome> {
        let result = imports::call_state(function, arguments, self.is_preview)?;
        let result =
            result.ok_or_else(|| format!("{function} is not supported with these arguments"))?;
        let field = |key| result.get(key).cloned().unwrap_or_default();
        Ok(Outcome {
            result: parse(&field("result"), "its result is wrong")?,
            comment: field("comment").to_string(),
            changes: field("changes").as_map().cloned().unwrap_or_default(),
        })
    }
}

type FunctionFn = Box<dyn Fn(Minion, &Value) -> Result<Value>>;
type StateFn = Box<dyn Fn(Run, &Value) -> Result<Value>>;

#[doc(hidden)]
pub struct State {
    pub name: &'static str,
    pub check: fn(&Value) -> Result<()>,
    pub run: StateFn,
}

#[doc(hidden)]
pub struct Function {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    pub call: FunctionFn,
}

/// All that a module offers. [`module!`](crate::module!) exports it.
#[derive(Default)]
pub struct Module {
    #[doc(hidden)]
    pub states: Vec<State>,
    #[doc(hidden)]
    pub functions: Vec<Function>,
    #[doc(hidden)]
    pub grains: Option<Box<dyn Fn(Minion) -> Result<Value>>>,
}

fn arguments<A: DeserializeOwned>(given: &Value) -> Result<A> {
    parse(given, "its arguments are wrong")
}

impl Module {
    /// Adds a state function. Its arguments are read before the run starts, so with
    /// `deny_unknown_fields` a slip stops the run before any change.
    pub fn state<A: DeserializeOwned + 'static>(
        mut self,
        name: &'static str,
        function: fn(Run, A) -> Result<Outcome>,
    ) -> Module {
        let run = move |run, given: &Value| {
            let Outcome { result, comment, changes } = function(run, arguments(given)?)?;
            Ok(map! { "result" => result, "comment" => comment, "changes" => changes }.into())
        };
        self.states.push(State {
            name,
            check: |given| arguments::<A>(given).map(drop),
            run: Box::new(run),
        });
        self
    }

    /// Adds what the module's states do when a state that they watch has changed. It is given the
    /// state's arguments, and the state's function as `sfun`.
    pub fn on_watch<A: DeserializeOwned + 'static>(
        self,
        function: fn(Run, A) -> Result<Outcome>,
    ) -> Module {
        self.state("mod_watch", function)
    }

    /// Adds an execution function. `parameters` names the fields of `A` that go by position.
    pub fn function<A: DeserializeOwned + 'static, R: Serialize + 'static>(
        mut self,
        name: &'static str,
        parameters: &'static [&'static str],
        function: fn(Minion, A) -> Result<R>,
    ) -> Module {
        let call = move |minion, given: &Value| {
            value_of(&function(minion, arguments(given)?)?, Limits::default())
        };
        self.functions.push(Function { name, parameters, call: Box::new(call) });
        self
    }

    /// Adds grains. `function` runs at the start of each compile, with the module's grants.
    pub fn grains<R: Serialize + 'static>(self, function: fn(Minion) -> Result<R>) -> Module {
        let grains = move |minion| value_of(&function(minion)?, Limits::default());
        Module { grains: Some(Box::new(grains)), ..self }
    }
}
