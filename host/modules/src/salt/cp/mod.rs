//! The `cp` module.

use crate::function::in_guest;
use crate::module::Module;

pub const MODULE: Module = Module {
    functions: &[
        in_guest("cp.list_master", "saltenv=None, prefix=''"),
        in_guest("cp.list_master_dirs", "saltenv=None, prefix=''"),
        in_guest("cp.list_states", "saltenv=None, prefix=''"),
    ],
    ..Module::EMPTY
};
