//! The `manage` runners, which ask the roster's hosts.

use hostctl_lowstate::RunnerJob;

use crate::function::runner;
use crate::module::Module;

pub const MODULE: Module = Module {
    runners: &[
        runner("manage.alived", "", |_| {
            Ok(RunnerJob::ListReachable { kind: "glob".into(), target: "*".into() })
        }),
        runner("manage.up", "tgt='*', tgt_type='glob'", |arguments| {
            let (kind, target) = (arguments.get("tgt_type")?, arguments["tgt"].clone());
            Ok(RunnerJob::ListReachable { kind, target })
        }),
    ],
    ..Module::EMPTY
};
