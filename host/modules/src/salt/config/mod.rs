//! The `config` module.

use crate::function::in_guest;
use crate::module::Module;

pub const MODULE: Module = Module {
    functions: &[
        in_guest(
            "config.get",
            "key, default='', delimiter=':', merge=None, omit_opts=False, omit_pillar=False, \
             omit_master=False, omit_grains=False",
        ),
        in_guest(
            "config.merge",
            "value, default='', omit_opts=False, omit_master=False, omit_pillar=False",
        ),
        in_guest(
            "config.option",
            "value, default=None, omit_opts=False, omit_grains=False, omit_pillar=False, \
             omit_master=False, omit_all=False, wildcard=False",
        ),
    ],
    ..Module::EMPTY
};
