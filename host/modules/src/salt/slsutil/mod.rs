//! The `slsutil` module.

use crate::function::in_guest;
use crate::module::Module;

pub const MODULE: Module = Module {
    functions: &[
        in_guest(
            "slsutil.banner",
            "width=72, commentchar='#', borderchar='#', blockstart=None, blockend=None, \
             title=None, text=None, newline=False",
        ),
        in_guest("slsutil.boolstr", "value, true='true', false='false'"),
        in_guest("slsutil.deserialize", "serializer, stream_or_string"),
        in_guest("slsutil.dir_exists", "path, saltenv='base'"),
        in_guest("slsutil.file_exists", "path, saltenv='base'"),
        in_guest("slsutil.findup", "startpath, filenames, saltenv='base'"),
        in_guest(
            "slsutil.merge",
            "obj_a, obj_b, strategy='smart', renderer='yaml', merge_lists=False",
        ),
        in_guest("slsutil.merge_all", "lst, strategy='smart', renderer='yaml', merge_lists=False"),
        in_guest("slsutil.path_exists", "path, saltenv='base'"),
        in_guest(
            "slsutil.renderer",
            "path=None, string=None, default_renderer='jinja|yaml', **kwargs",
        ),
        in_guest("slsutil.serialize", "serializer, obj, **mod_kwargs"),
        in_guest("slsutil.update", "dest, upd, recursive_update=True, merge_lists=False"),
    ],
    ..Module::EMPTY
};
