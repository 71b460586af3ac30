//! Calls between templates and Python, in both directions: to the tree's `_modules`, and from
//! Python's `__salt__`. Each is a nested render, with the call in the variable `__call__`.

use hostctl_sdk::{Map, Source, Value, map};

use super::{call_built_in, is_built_in, keywords, positional};
use crate::builtin::Args;
use crate::error::Result;
use crate::eval::Vm;
use crate::object::Obj;

/// Nothing, unless one of the tree's modules has the function.
pub fn call(vm: &Vm, name: &str, args: &Args) -> Result<Option<Obj>> {
    let Some(files) = files_of(vm, name)? else { return Ok(None) };
    let call = map! { "arguments" => positional(args)?, "keywords" => keywords(args)? };
    Ok(ask_python(vm, name, files, call)?.get("result").cloned().map(Obj::from))
}

pub fn defines(vm: &Vm, name: &str) -> Result<bool> {
    let Some(files) = files_of(vm, name)? else { return Ok(false) };
    Ok(ask_python(vm, name, files, Map::new())?.get("result").is_some())
}

fn ask_python(vm: &Vm, name: &str, files: &Value, mut call: Map) -> Result<Value> {
    call.extend(map! { "name" => name, "files" => files.clone() });
    let saltenv = vm.globals.own("saltenv").map(|name| name.to_value()).transpose()?;
    let context = map! { "__call__" => call, "saltenv" => saltenv };
    Ok(vm.host.render("py --call", None, Source::Text(name), &context)?.into())
}

fn files_of<'a>(vm: &'a Vm, function: &str) -> Result<Option<&'a Value>> {
    let modules = match vm.python_modules.get() {
        Some(known) => known,
        None => {
            let found = find_modules(vm)?;
            vm.python_modules.get_or_init(|| found)
        }
    };
    Ok(modules.get(function.split('.').next().unwrap_or(function)))
}

/// Guesses generously which names each file may load under, so that Python starts only for those.
fn find_modules(vm: &Vm) -> Result<Map> {
    let mut modules = Map::new();
    for environment in [Some("base"), None] {
        for path in vm.host.paths(environment, "_modules/")? {
            let stem = path.strip_suffix("/__init__.py").or(path.strip_suffix(".py"));
            let stem = stem.map(|stem| &stem["_modules/".len()..]);
            let Some(stem) = stem.filter(|stem| !stem.contains('/')) else { continue };
            let source = vm.host.read_file(environment, &path)?.unwrap_or_default();
            let source = String::from_utf8_lossy(&source);
            let file = Value::List(vec![environment.into(), path.as_str().into()]);
            for name in virtual_names(&source).chain([stem]) {
                if let Value::List(files) = modules.or_insert(name, Value::List(vec![])) {
                    files.insert(0, file.clone());
                }
            }
        }
    }
    Ok(modules)
}

fn virtual_names(source: &str) -> impl Iterator<Item = &str> {
    let declared = source.lines().filter(|line| line.starts_with("__virtualname__"));
    let returned = source
        .lines()
        .skip_while(|line| !line.starts_with("def __virtual__"))
        .skip(1)
        .take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '#']))
        .filter(|line| line.contains("return"));
    declared.chain(returned).filter_map(|line| line.split(['\'', '"']).nth(1))
}

/// Tells Python which files may hold a function, or whether it is built in, or else runs it. The
/// arguments go back too, since some functions change them.
pub fn answer(vm: &Vm, call: &Value) -> Result<Map> {
    let name = call.get("name").map(Value::to_string).unwrap_or_default();
    if let Some(Value::Bool(true)) = call.get("locate") {
        return Ok(map! { "result" => files_of(vm, &name)?.cloned() });
    }
    let Some(arguments) = call.get("arguments") else {
        return Ok(map! { "result" => is_built_in(vm, &name)? });
    };
    let objects = arguments.one_or_many().iter().cloned().map(Obj::from);
    let mut args = Args::of(objects.collect::<Vec<_>>());
    let named = call.get("keywords").and_then(Value::as_map).into_iter().flatten();
    args.keywords =
        named.map(|(key, value)| (key.to_string().into(), value.clone().into())).collect();
    let result = call_built_in(vm, &name, args.clone())?.to_value()?;
    Ok(map! { "result" => result, "arguments" => positional(&args)? })
}
