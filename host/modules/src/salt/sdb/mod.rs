//! The `sdb` and `vault` modules, which read secrets. The compiler reaches the stores themselves.

use hostctl_value::Value;

use crate::function::of_secrets;
use crate::module::Module;

pub const MODULE: Module = Module {
    functions: &[
        of_secrets("sdb.get", "uri, strict=False", |arguments| {
            Ok(SecretRequest::Sdb {
                uri: arguments["uri"].clone(),
                is_strict: arguments.flag("strict"),
            })
        }),
        of_secrets(
            "vault.list_secrets",
            "path, default='__unset__', keys_only=False",
            |arguments| {
                let (path, only_keys) = (arguments.get("path")?, arguments.flag("keys_only"));
                Ok(SecretRequest::List { path, only_keys, default: given(&arguments["default"]) })
            },
        ),
        of_secrets(
            "vault.read_secret",
            "path, key=None, metadata=False, default='__unset__'",
            |arguments| {
                let (path, key) = (arguments.get("path")?, arguments.get("key")?);
                let (has_metadata, default) =
                    (arguments.flag("metadata"), given(&arguments["default"]));
                Ok(SecretRequest::Read { path, key, has_metadata, default })
            },
        ),
    ],
    ..Module::EMPTY
};

/// Null is a default like any other, so a word stands for none.
fn given(default: &Value) -> Option<Value> {
    Some(default.clone()).filter(|default| default.as_str() != Some("__unset__"))
}

/// What a function reads. A `default` is for a secret that does not exist, or may not be read.
pub enum SecretRequest {
    /// The value of an `sdb://PROFILE/KEY` address. Unless strict, anything else is given back.
    Sdb { uri: Value, is_strict: bool },
    /// A secret of Vault, or one `key` of it.
    Read { path: String, key: Option<String>, has_metadata: bool, default: Option<Value> },
    /// The names in a folder of Vault.
    List { path: String, only_keys: bool, default: Option<Value> },
}
