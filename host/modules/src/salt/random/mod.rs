//! The `random` module, and the source of chance for the filters.

use hostctl_lowstate::{Failure, Result, failure};
use hostctl_minion::Minion;
use hostctl_value::Value;

use crate::function::{Answer, in_guest, on_controller};
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        in_guest("random.seed", "range=10, hash=None"),
        on_controller("|random_bytes", "count", random_bytes),
    ],
    ..Module::EMPTY
};

const MAX_BYTES: usize = 1 << 20;

fn random_bytes(_: &Minion, arguments: Bound) -> Result<Answer> {
    let count = arguments.get::<usize>("count").ok().filter(|count| *count <= MAX_BYTES);
    let mut bytes = vec![0; count.ok_or_else(|| failure!("it gives at most {MAX_BYTES} bytes"))?];
    getrandom::fill(&mut bytes).map_err(Failure::new)?;
    Ok(Answer::volatile(Value::Bytes(bytes)))
}
