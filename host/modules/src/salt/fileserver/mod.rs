//! The `fileserver` runners.

use hostctl_lowstate::RunnerJob;
use hostctl_value::Map;

use crate::function::runner;
use crate::module::Module;

pub const MODULE: Module = Module {
    runners: &[
        // Each step of an orchestration lists the trees anew.
        runner("fileserver.clear_file_list_cache", "saltenv=None, backend=None", |_| {
            Ok(RunnerJob::Done(Map::new().into()))
        }),
        runner("fileserver.update", "backend=None", |_| Ok(RunnerJob::Fetch)),
    ],
    ..Module::EMPTY
};
