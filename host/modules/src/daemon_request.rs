//! What a function asks of a minion's daemon.

use std::time::Duration;

use hostctl_value::{Map, Value};

use crate::salt::mine::MineRequest;

pub enum DaemonRequest {
    /// Send the master an event, which has a `tag` and its `data`.
    Event(Map),
    /// Send the master the result of a state that has `fire_event`.
    StateResult {
        name: String,
        result: Value,
    },
    Mine(MineRequest),
    /// List the other jobs that are running, whose function matches this glob.
    Running(String),
    FindJob(String),
    /// Send a signal to one job, or to all.
    Signal {
        jid: Option<String>,
        signal: i32,
    },
    /// Have the master send a job, which has Salt's fields, and wait this long for its returns.
    Publish(Map, Duration),
    /// Have the master call a runner.
    Runner(Map),
    /// The fingerprint of the minion's key, or of its master's.
    Fingerprint {
        of_master: bool,
    },
}
