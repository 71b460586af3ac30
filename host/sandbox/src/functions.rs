//! The host's side of the contract's `functions`, and of how earlier contracts called a function.

use hostctl_lowstate::Call;
use hostctl_value::{Map, Value, cbor, map};
use wasmtime::Result;

use crate::bindings::hostctl::plugin::{functions, types as wit};
use crate::dispatch::{Caller, Returned};
use crate::instance::Guest;
use crate::modules::module_of;
use crate::problem::{Failure, Problem};
use crate::{Callable, tree_modules};

/// The pipeline through which the Python SDK of contract 1.1.0 calls a function.
pub const LEGACY_PIPELINE: &str = "jinja --call";

impl From<Problem> for functions::Failure {
    fn from(problem: Problem) -> functions::Failure {
        functions::Failure { is_refusal: problem.kind.is_refusal(), diagnostic: problem.into() }
    }
}

impl From<Returned> for functions::Returned {
    fn from((returned, arguments): Returned) -> functions::Returned {
        let encoded = |value: Value| wit::Data::Cbor(cbor::encode(&value));
        let status = returned.status.try_into().unwrap_or(1);
        functions::Returned {
            value: encoded(returned.value),
            arguments: arguments.map(encoded),
            status,
        }
    }
}

impl Guest {
    pub fn caller(&self) -> Caller<'_> {
        Caller {
            render: &self.render,
            environment: &self.sources.environment,
            file: self.sources.file.as_ref(),
            nesting: self.nesting + 1,
            authority: Some(&self.authority),
            searches_tree: !self.loads_tree_modules,
        }
    }

    pub fn call_function(
        &self,
        function: String,
        arguments: &wit::Data,
        keywords: &wit::Data,
        context: Map,
    ) -> Result<Returned, Failure> {
        let positional = match self.render.value(arguments)? {
            Value::List(items) => items,
            other => other.one_or_many().into(),
        };
        self.caller().call(Call { function, positional, keywords: self.map(keywords)? }, context)
    }

    /// Answers a render of [`LEGACY_PIPELINE`], whose variable `__call__` asks which files may hold
    /// a function, or whether hostctl has it, or else calls it.
    pub fn answer_legacy_call(&self, mut context: Map) -> Result<Value, Failure> {
        let call = context.remove("__call__").unwrap_or_default();
        let function = call.get("name").map(Value::to_string).unwrap_or_default();
        let caller = Caller { searches_tree: false, ..self.caller() };
        let answer = match call.get("arguments") {
            _ if call.get("locate").is_some_and(Value::is_truthy) => {
                map! { "result" => caller.files_of(&function)? }
            }
            None => map! { "result" => caller.exists(&function)? },
            Some(arguments) => {
                let keywords =
                    call.get("keywords").and_then(Value::as_map).cloned().unwrap_or_default();
                let call = Call { function, positional: arguments.one_or_many().into(), keywords };
                let (returned, changed) = caller.call(call, context)?;
                map! { "result" => returned.value, "arguments" => changed.unwrap_or_else(|| arguments.clone()) }
            }
        };
        Ok(answer.into())
    }
}

impl functions::Host for Guest {
    fn tree_modules(&mut self) -> Result<Result<Vec<functions::TreeModule>, wit::Diagnostic>> {
        let modules = self.serve(|| {
            let folder = tree_modules::folder_of(Callable::Function);
            let own = self.render.tree_modules(folder, &self.sources.environment)?;
            let file = |(environment, path)| functions::ModuleFile { environment, path };
            let module = |name: &str, files: &[_]| functions::TreeModule {
                name: name.into(),
                files: files.iter().cloned().map(file).collect(),
            };
            let preferred =
                self.render.minion.borrow().opts.get("prefer_salt").cloned().unwrap_or_default();
            let preferred = preferred.one_or_many().iter().filter_map(Value::as_str).map(module_of);
            let others = self.render.sandbox.modules()?.iter().map(String::as_str).chain(preferred);
            let others =
                others.filter(|name| !own.contains_key(*name)).map(|name| module(name, &[]));
            Ok(own.iter().map(|(name, files)| module(name, files)).chain(others).collect())
        })?;
        Ok(modules.map_err(Into::into))
    }

    fn tree_defines(&mut self, name: String) -> Result<Result<bool, wit::Diagnostic>> {
        Ok(self.serve(|| self.caller().plugin_defines(&name))?.map_err(Into::into))
    }

    fn exists(&mut self, name: String) -> Result<Result<bool, functions::Failure>> {
        Ok(self.serve(|| self.caller().exists(&name))?.map_err(Into::into))
    }

    fn call(
        &mut self,
        name: String,
        arguments: wit::Data,
        keywords: wit::Data,
        context: wit::Data,
    ) -> Result<Result<functions::Returned, functions::Failure>> {
        let returned =
            self.serve(|| self.call_function(name, &arguments, &keywords, self.map(&context)?))?;
        Ok(returned.map(Into::into).map_err(Into::into))
    }
}
