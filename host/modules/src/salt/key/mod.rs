//! The `key` module: the fingerprints of a minion's key and of its master's.

use crate::daemon_request::DaemonRequest;
use crate::function::of_daemon;
use crate::module::Module;

pub const MODULE: Module = Module {
    functions: &[
        of_daemon("key.finger", "hash_type=None", |_, _| {
            Ok(DaemonRequest::Fingerprint { of_master: false })
        })
        .refusing("hash_type"),
        of_daemon("key.finger_master", "hash_type=None", |_, _| {
            Ok(DaemonRequest::Fingerprint { of_master: true })
        })
        .refusing("hash_type"),
    ],
    ..Module::EMPTY
};
