//! What the compiler hands over: calls of state functions, and the order in which to make them.

use std::collections::HashSet;

use hostctl_value::{Map, Value};

#[derive(Clone, Debug, Default)]
pub struct Lowstate {
    /// Each in the shape that `state.show_lowstate` prints.
    pub chunks: Vec<Map>,
    /// A step comes after all that it waits for.
    pub steps: Vec<Step>,
    /// Each chunk that reacts at the end of the run, with one whose change it listens for.
    pub listeners: Vec<(usize, usize)>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub chunk: usize,
    /// Whether this only previews the chunk, for the sake of a `prereq` on it.
    pub is_trial: bool,
    pub waits_for: Vec<(Requisite, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requisite {
    Require,
    RequireAny,
    Watch,
    WatchAny,
    Prereq,
    OnFail,
    OnFailAny,
    OnFailAll,
    OnChanges,
    OnChangesAny,
}

impl Lowstate {
    /// Keeps the steps of the chunks with this ID, and all that they wait for.
    pub fn keep_only(&mut self, id: &str) {
        let mut needed = HashSet::new();
        self.steps.reverse();
        self.steps.retain(|step| {
            let is_needed = field(&self.chunks[step.chunk], "__id__") == id
                || needed.contains(&(step.chunk, step.is_trial));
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

pub(crate) fn field(chunk: &Map, key: &str) -> String {
    chunk.get(key).map(Value::to_string).unwrap_or_default()
}

/// Such as `file.managed`.
pub fn function_of(chunk: &Map) -> String {
    format!("{}.{}", field(chunk, "state"), field(chunk, "fun"))
}
