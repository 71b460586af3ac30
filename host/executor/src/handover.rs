//! Decides what becomes of a chunk, from what the plugins say of its function.

use hostctl_lowstate::{FailureKind, Fault, FaultKind, Handover, function_of};
use hostctl_modules::{catalog, table};
use hostctl_value::Map;

/// The arguments for which Salt has more choices than hostctl.
pub const WIDER_IN_SALT: [&str; 4] = ["archive_format", "encoding", "formatter", "serializer"];

/// Salt checks signatures with a library that the sandbox cannot run, and would fail only in its turn.
const SIGNATURES: [&str; 2] = ["signature", "source_hash_sig"];

/// Whether Salt's version of a native state function might take the chunk that has this fault.
pub fn is_for_salt(chunks: &[Map], fault: &Fault) -> bool {
    let (chunk, function) = (&chunks[fault.chunk], function_of(&chunks[fault.chunk]));
    let is_lacking = match &fault.kind {
        FaultKind::UnknownArgument(_) | FaultKind::WrongArguments(FailureKind::Unsupported) => true,
        FaultKind::WrongArguments(FailureKind::WrongValue(name)) => {
            WIDER_IN_SALT.contains(&&**name)
        }
        _ => false,
    };
    // Salt's code would not see the blocks that the native `file.accumulated` keeps.
    let adds_block = |other: &Map| {
        other.get("filename") == chunk.get("name") && function_of(other) == "file.accumulated"
    };
    is_lacking
        && catalog::may_come_from_salt(&function)
        // These lack nothing that Salt's would bring, which would only fail later.
        && !["module", "docker_image", "x509"].contains(&table::module_of(&function))
        && function != "file.accumulated"
        && !SIGNATURES.iter().any(|argument| chunk.flag(argument))
        && !chunks.iter().any(adds_block)
}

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
