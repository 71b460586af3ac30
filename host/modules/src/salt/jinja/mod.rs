//! The `jinja` module, and the filters that need the host's clock.

mod strftime;

use crate::function::{in_guest, on_controller};
use crate::module::Module;

pub const MODULE: Module = Module {
    functions: &[
        in_guest("jinja.import_json", "value"),
        in_guest("jinja.import_yaml", "value"),
        in_guest("jinja.load_map", "path, value"),
        on_controller("|date_format", "date=None, format=None", strftime::strftime),
        on_controller("|strftime", "date=None, format=None", strftime::strftime),
    ],
    ..Module::EMPTY
};
