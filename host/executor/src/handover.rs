//! Decides what becomes of a chunk, from what the plugins say of its function.

use hostctl_lowstate::{FailureKind, Fault, FaultKind, Handover, function_of};
use hostctl_modules::table;
use hostctl_value::Map;

/// The fault of a chunk whose function nothing has. `advice` says why, or how to get it.
pub fn unknown_function(index: usize, chunk: &Map, advice: Option<String>) -> Fault {
    let function = function_of(chunk);
    let nearest = hostctl_data::suggestion(&function, table::states().map(|state| state.name));
    let help: Vec<_> = nearest.into_iter().chain(advice).collect();
    Fault {
        chunk: index,
        what: format!("calls {function}, which is not supported"),
        help: (!help.is_empty()).then(|| help.join("; ")),
        kind: FaultKind::UnknownFunction,
    }
}

/// The end of a chunk that its plugin has refused.
pub fn refused(
    index: usize,
    chunk: &Map,
    cause: &str,
    help: Option<String>,
    kind: FailureKind,
) -> Handover {
    let what = format!("cannot call {}: {cause}", function_of(chunk));
    Handover::Refused(Fault { chunk: index, what, help, kind: FaultKind::WrongArguments(kind) })
}
