//! What the compiler hands over: calls of state functions, and the order in which to make them.

use std::collections::{BTreeMap, HashSet};

use hostctl_value::{Map, Value};
use minicbor::{Decode, Encode};

use crate::run::Fault;

/// The states of one run.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Lowstate {
    /// The chunks, each one call of a state function, in the shape that `state.show_lowstate`
    /// prints.
    #[n(0)]
    pub chunks: Vec<Map>,
    /// The run order. A step comes after all that it waits for.
    #[n(1)]
    pub steps: Vec<Step>,
    /// Pairs of a chunk that reacts at the end of the run, and one whose change it listens for.
    #[n(2)]
    pub listeners: Vec<(usize, usize)>,
    /// The chunks that are not for a native state function.
    #[n(3)]
    pub handovers: BTreeMap<usize, Handover>,
}

/// What becomes of a chunk that no native state function is to run.
#[derive(Clone, Debug, Encode, Decode)]
pub enum Handover {
    /// A plugin runs it, from the controller.
    #[n(0)]
    Plugin {
        #[n(0)]
        parameters: Vec<String>,
        #[n(1)]
        reacts_to_watch: bool,
    },
    /// Nothing can run it, for this reason.
    #[n(1)]
    Refused(#[n(0)] Fault),
}

/// One turn of a chunk in the run order.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Step {
    #[n(0)]
    pub chunk: usize,
    /// Whether this only previews the chunk, for the sake of a `prereq` on it.
    #[n(1)]
    pub is_preview: bool,
    #[n(2)]
    pub waits_for: Vec<(Requisite, usize)>,
}

/// The requisites that order states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Requisite {
    #[n(0)]
    Require,
    #[n(1)]
    RequireAny,
    #[n(2)]
    Watch,
    #[n(3)]
    WatchAny,
    #[n(4)]
    Prereq,
    #[n(5)]
    OnFail,
    #[n(6)]
    OnFailAny,
    #[n(7)]
    OnFailAll,
    #[n(8)]
    OnChanges,
    #[n(9)]
    OnChangesAny,
}

impl Lowstate {
    /// A run of one chunk.
    pub fn of_one(chunk: Map) -> Lowstate {
        let step = Step { chunk: 0, is_preview: false, waits_for: vec![] };
        Lowstate { chunks: vec![chunk], steps: vec![step], ..Lowstate::default() }
    }

    /// Keeps the steps of the chunks with this ID, and all that they wait for.
    pub fn keep_only(&mut self, id: &str) {
        let mut needed = HashSet::new();
        self.steps.reverse();
        self.steps.retain(|step| {
            let is_needed = field(&self.chunks[step.chunk], "__id__") == id
                || needed.contains(&(step.chunk, step.is_preview));
            if is_needed {
                needed.extend(
                    step.waits_for.iter().map(|(kind, chunk)| (*chunk, *kind == Requisite::Prereq)),
                );
            }
            is_needed
        });
        self.steps.reverse();
    }
}

/// The text of one key of a chunk, which is empty if the chunk lacks the key.
pub fn field(chunk: &Map, key: &str) -> String {
    chunk.get(key).map(Value::to_string).unwrap_or_default()
}

/// The state function that a chunk calls, such as `file.managed`.
pub fn function_of(chunk: &Map) -> String {
    format!("{}.{}", field(chunk, "state"), field(chunk, "fun"))
}
