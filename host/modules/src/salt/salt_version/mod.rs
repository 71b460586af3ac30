//! The `salt_version` module.

use crate::function::in_guest;
use crate::module::Module;

pub const MODULE: Module = Module {
    functions: &[
        in_guest("salt_version.equal", "name"),
        in_guest("salt_version.get_release_number", "name"),
        in_guest("salt_version.greater_than", "name"),
        in_guest("salt_version.less_than", "name"),
    ],
    ..Module::EMPTY
};
