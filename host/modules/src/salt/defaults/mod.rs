//! The `defaults` module.

use crate::function::in_guest;
use crate::module::Module;

pub const MODULE: Module = Module {
    functions: &[
        in_guest("defaults.deepcopy", "source"),
        in_guest("defaults.get", "key, default=''"),
        in_guest(
            "defaults.merge",
            "dest, src, merge_lists=False, in_place=True, convert_none=True",
        ),
        in_guest(
            "defaults.update",
            "dest, defaults, merge_lists=True, in_place=True, convert_none=True",
        ),
    ],
    ..Module::EMPTY
};
