//! What `hostctl call`, `module.run` and a condition's `fun` can call: the functions that change
//! the machine, and all that templates have.

use std::time::Duration;

use hostctl_machine::Arguments;
use hostctl_value::{Map, Value, map};

use crate::arguments::{Argument, Word};
use crate::context::{Context, Machine};
use crate::failure::{Result, fail, failure};
use crate::sources::{Hash, Source};
use crate::states::{self, Init};
use crate::{Request, Settings, Tree};

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub function: String,
    pub positional: Vec<Value>,
    pub keywords: Map,
}

pub struct Called {
    pub value: Value,
    /// That of the command, for `cmd.*`.
    pub status: i64,
}

type Function = fn(&Context, &str, Arguments) -> Result<Value>;

const OWN: &[(&str, Function)] = &[
    ("file.check_hash", check_hash),
    ("grains.append", set_grains),
    ("grains.set", set_grains),
    ("grains.setval", set_grains),
    ("grains.setvals", set_grains),
    ("pkg.refresh_db", |context, _, _| states::refresh_packages(context).map(|()| true.into())),
    ("saltutil.refresh_grains", reload),
    ("saltutil.refresh_modules", |_, _, _| Ok(true.into())),
    ("saltutil.refresh_pillar", reload),
    // The tree's modules are read where they lie, so there is never anything to copy.
    ("saltutil.sync_all", |_, _, _| Ok(Map::new().into())),
    ("saltutil.sync_modules", |_, _, _| Ok(Value::List(vec![]))),
    ("service.available", service),
    ("service.enabled", service),
    ("service.reload", service),
    ("service.restart", service),
    ("service.start", service),
    ("service.status", service),
    ("service.stop", service),
    ("service.systemctl_reload", |context, _, _| {
        Init::of(context).reload_units().map(|()| true.into())
    }),
    ("test.echo", |_, _, arguments| Ok(arguments.bind(["text"]).map(|[text]| text)?)),
    ("test.false", |_, _, _| Ok(false.into())),
    ("test.ping", |_, _, _| Ok(true.into())),
    ("test.true", |_, _, _| Ok(true.into())),
];

/// Those that templates lack.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    OWN.iter().map(|(name, _)| *name)
}

fn of_machine(name: &str) -> Option<hostctl_machine::Function> {
    hostctl_machine::function(name).filter(|_| !name.starts_with('|'))
}

/// Whether it runs on the machine, and not in a template.
pub fn is_native(name: &str) -> bool {
    function_names().any(|own| own == name) || of_machine(name).is_some()
}

/// What a function that is called alone may ask for is what this chunk may.
pub fn chunk_that_calls(name: &str) -> Map {
    map! { "state" => "module", "fun" => "run", "name" => name }
}

/// A broken pillar must not keep an operator from the other functions.
pub fn needs_pillar(name: &str) -> bool {
    !name.starts_with("grains.") && !is_native(name)
}

fn exists(context: &Context, name: &str) -> bool {
    is_native(name)
        || context
            .ask(Request::HasFunction { name: name.into() })
            .is_ok_and(|answer| answer.is_truthy())
}

pub fn require(context: &Context, name: &str) -> Result {
    if !exists(context, name) {
        fail!("the function '{name}' is not supported");
    }
    Ok(())
}

/// Nothing, if there is no such function.
pub fn call(tree: &dyn Tree, settings: &Settings, mut call: Call) -> Result<Option<Called>> {
    let machine = Machine::new(tree, settings, &[]);
    let context = machine.context(None);
    // A command that the operator types is a shell command.
    if is_command(&call.function) {
        call.keywords.or_insert("python_shell", true);
    }
    exists(&context, &call.function).then(|| run(&context, call)).transpose()
}

fn is_command(name: &str) -> bool {
    name.starts_with("cmd.run") || name == "cmd.shell" || name == "cmd.retcode"
}

/// Neither the operator nor a state needs a grant, since either could run any command.
pub fn run(context: &Context, Call { function, positional, keywords }: Call) -> Result<Called> {
    let name = function.as_str();
    let arguments =
        Arguments { positional, keywords, time_limit: Duration::MAX, size_limit: 1 << 30 };
    let called = if is_command(name) {
        command(context, name, arguments)
    } else {
        match (OWN.iter().find(|(own, _)| *own == name), of_machine(name)) {
            (Some((_, function)), _) => function(context, name, arguments),
            (_, Some(function)) => function(arguments).map_err(Into::into),
            _ => context.call(name, arguments.positional, arguments.keywords),
        }
        .map(|value| Called { value, status: 0 })
    };
    called.map_err(|cause| failure!("{name} failed: {cause}"))
}

/// All of `cmd.*` are views of one run, whose status is wanted too.
fn command(
    context: &Context,
    name: &str,
    Arguments { positional, mut keywords, .. }: Arguments,
) -> Result<Called> {
    keywords.extend(["cmd", "cwd", "stdin"].into_iter().zip(positional));
    if name == "cmd.shell" {
        keywords.or_insert("python_shell", true);
    }
    let report = states::run_command(context, &keywords)?;
    let stream = |key| report.text(key).unwrap_or_default();
    let status = report.get("retcode").and_then(Value::as_int).unwrap_or_default();
    let value = match name {
        "cmd.run_all" => report.clone().into(),
        "cmd.retcode" => status.into(),
        "cmd.run_stdout" => stream("stdout").into(),
        "cmd.run_stderr" => stream("stderr").into(),
        _ => [stream("stdout"), stream("stderr")].join("\n").trim_matches('\n').into(),
    };
    Ok(Called { value, status })
}

fn check_hash(context: &Context, _: &str, arguments: Arguments) -> Result<Value> {
    let [path, hash] = arguments.bind(["path", "file_hash"])?;
    let hash =
        Hash::parse(&hash.to_string()).ok_or_else(|| failure!("'file_hash' is not a digest"))?;
    Ok(hash.check(&Source::at(&path.to_string())?.fetch(context)?).is_ok().into())
}

fn reload(context: &Context, name: &str, _: Arguments) -> Result<Value> {
    let grains = name.ends_with("grains");
    context.ask(Request::Reload { grains, pillar: !grains }).map(|_| true.into())
}

fn set_grains(context: &Context, name: &str, arguments: Arguments) -> Result<Value> {
    let grains = if name == "grains.setvals" {
        Map::read(&arguments.bind(["grains"])?[0]).ok_or_else(|| failure!("it needs a map"))?
    } else {
        let [key, mut value, _] = arguments.bind(["key", "val", "force?"])?;
        if name == "grains.append" {
            let listed = context.grain(&key.to_string())?.unwrap_or_default();
            value = listed.one_or_many().iter().chain(value.one_or_many()).cloned().collect();
        }
        map! { key => value }
    };
    for (key, value) in &grains {
        let key = key.to_string();
        let path: Vec<_> =
            if name.starts_with("grains.setval") { vec![&*key] } else { key.split(':').collect() };
        states::store_grain(context, &path, Some(value.clone()))?;
    }
    Ok(grains.into())
}

fn service(context: &Context, name: &str, arguments: Arguments) -> Result<Value> {
    let service = Word::read(&arguments.bind(["name"])?[0])
        .ok_or_else(|| failure!("it needs a service's name"))?;
    let init = Init::of(context);
    Ok(match name.trim_start_matches("service.") {
        "available" => init.is_available(&service)?,
        "enabled" => init.is_enabled(&service)?,
        "status" => init.is_running(&service)?,
        action => init.control(&service, action, false).map(|()| true)?,
    }
    .into())
}
