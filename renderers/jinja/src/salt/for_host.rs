//! Runs one of this plugin's functions for the host, on behalf of Python, `call` or a state. The
//! request has the argument `--call`, and the call in its variable `__call__`. No template is read.

use hostctl_sdk::{Map, Value, map};

use super::positional;
use crate::builtin::{Args, Family};
use crate::error::Result;
use crate::eval::Vm;
use crate::object::Obj;

/// Gives `result`, and `arguments` as the function left them. For a feature that only Salt has, it
/// gives `unsupported` and `help`.
pub fn answer(vm: &Vm, call: &Value) -> Result<Map> {
    let field = |key| call.get(key).unwrap_or(&Value::Null);
    let objects = field("arguments").one_or_many().iter().cloned().map(Obj::from);
    let mut args = Args::of(objects.collect::<Vec<_>>());
    let named = field("keywords").as_map().into_iter().flatten();
    args.keywords =
        named.map(|(key, value)| (key.to_string().into(), value.clone().into())).collect();
    match Family::SaltFunction.get(&field("name").to_string())?.call(vm, args.clone()) {
        Ok(result) => {
            Ok(map! { "result" => result.to_value()?, "arguments" => positional(&args)? })
        }
        Err(error) if error.is_unsupported() => {
            let diagnostic = hostctl_sdk::Diagnostic::from(error);
            Ok(map! { "unsupported" => diagnostic.message, "help" => diagnostic.help })
        }
        Err(error) => Err(error),
    }
}
