//! The `publish` module, with which a minion has its master send a job or call a runner.

use hostctl_value::{Map, map};

use crate::daemon_request::DaemonRequest;
use crate::function::of_daemon;
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        of_daemon(
            "publish.publish",
            "tgt, fun, arg=None, tgt_type='glob', returner='', timeout=5, via_master=None",
            |_, arguments| {
                let mut job = fields(&arguments);
                job.extend(["tgt", "tgt_type"].map(|key| (key, arguments[key].clone())));
                job.extend([("ret", ""), ("form", "clean")]);
                Ok(DaemonRequest::Publish(job, arguments.get("timeout")?))
            },
        )
        .refusing("returner via_master"),
        of_daemon("publish.runner", "fun, arg=None, timeout=5", |_, arguments| {
            Ok(DaemonRequest::Runner(fields(&arguments)))
        }),
    ],
    ..Module::EMPTY
};

fn fields(arguments: &Bound) -> Map {
    let given = if arguments["arg"].is_null() { &[] } else { arguments["arg"].one_or_many() };
    map! { "fun" => arguments["fun"].clone(), "arg" => given.to_vec(), "tmo" => arguments["timeout"].clone() }
}
