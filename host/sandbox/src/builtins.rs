//! The host's side of the contract's `builtins`.

use hostctl_lowstate::Call;
use hostctl_store::Kind;
use hostctl_value::{Value, cbor};
use wasmtime::Result;

use crate::bindings::hostctl::plugin::{builtins, functions, types as wit};
use crate::dispatch::{Caller, RunRequest, Standing};
use crate::instance::Guest;
use crate::problem::{Failure, ProblemKind};
use crate::{Callable, PYTHON};

type Reply<T> = Result<Result<T, functions::Failure>>;

fn encoded(value: Value) -> wit::Data {
    wit::Data::Cbor(cbor::encode(&value))
}

impl Guest {
    fn reply<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Reply<T> {
        Ok(self.serve(work)?.map_err(Into::into))
    }

    fn ask_run(&self, request: RunRequest) -> Result<Value, Failure> {
        Ok(self.render.budget.off_the_clock(|| self.render.functions.ask_run(request))?)
    }
}

impl builtins::Host for Guest {
    fn claims(&mut self, kind: Callable, name: String) -> Reply<bool> {
        self.reply(|| {
            let standing = self.render.functions.standing(kind, &name);
            let has =
                |kind| standing != Standing::PrefersSalt && self.render.sandbox.has(kind, &name);
            Ok(match kind {
                Callable::Renderer => name == PYTHON || has(Kind::Renderer),
                Callable::ExternalPillar => has(Kind::ExtPillar),
                _ => {
                    let caller = Caller { searches_tree: false, ..self.caller() };
                    matches!(standing, Standing::Native | Standing::Missing)
                        || caller.describe(kind, &Call::of(&name), false)?.is_present()
                }
            })
        })
    }

    fn call_function(
        &mut self,
        name: String,
        arguments: wit::Data,
        keywords: wit::Data,
        context: wit::Data,
    ) -> Reply<Option<functions::Returned>> {
        // There is advice on a name for which Salt's own code would not do.
        let may_hand_over = self.render.functions.advice(Callable::Function, &name).is_none();
        self.reply(|| {
            match Guest::call_function(self, name, &arguments, &keywords, self.map(&context)?) {
                Err(Failure::Reported(problem))
                    if may_hand_over && problem.kind == ProblemKind::Unsupported =>
                {
                    Ok(None)
                }
                returned => Ok(Some(returned?.into())),
            }
        })
    }

    fn call_state(
        &mut self,
        function: String,
        keywords: wit::Data,
        is_preview: bool,
    ) -> Reply<Option<wit::Data>> {
        self.reply(|| {
            let result = self.ask_run(RunRequest::State {
                function,
                keywords: self.map(&keywords)?,
                is_preview,
            })?;
            Ok((!result.is_null()).then(|| encoded(result)))
        })
    }

    fn lowstate(&mut self) -> Reply<wit::Data> {
        self.reply(|| self.ask_run(RunRequest::Lowstate).map(encoded))
    }
}
