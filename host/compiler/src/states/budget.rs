//! Bounds the size of a lowstate. `names`, `use` and requisites multiply what a template wrote, and
//! they do so outside the sandbox.

use std::cell::Cell;
use std::sync::Arc;

use hostctl_sandbox::{Problem, Supervisor};
use hostctl_value::{Map, Value};

/// How many values one requisite between two chunks counts as, going by the memory it takes.
pub const REQUISITE: usize = 8;

/// How many missing states get a suggestion, each of which takes a look at every state.
const MAX_SUGGESTIONS: usize = 20;

/// Counts the values of a lowstate against `limits.lowstate_values`.
pub struct LowstateBudget {
    limit: usize,
    spent: Cell<usize>,
    supervisor: Option<Arc<dyn Supervisor>>,
    /// How many values, and how many calls, the supervisor has not been told of.
    unreported: Cell<(usize, usize)>,
    suggestions: Cell<usize>,
}

impl LowstateBudget {
    pub fn new(limit: usize, supervisor: Option<Arc<dyn Supervisor>>) -> LowstateBudget {
        let (spent, unreported, suggestions) = Default::default();
        LowstateBudget { limit, spent, supervisor, unreported, suggestions }
    }

    pub fn spent(&self) -> usize {
        self.spent.get()
    }

    /// "did you mean …?" for a state that is missing, unless too many have been.
    pub fn suggestion<S: AsRef<str>>(
        &self,
        wanted: &str,
        names: impl IntoIterator<Item = S>,
    ) -> Option<String> {
        self.suggestions.update(|count| count + 1);
        (self.suggestions.get() <= MAX_SUGGESTIONS)
            .then(|| hostctl_data::suggestion(wanted, names))?
    }

    /// Lets a server hold this work to its limits on memory and CPU time. That takes system calls, so
    /// it is done only now and then.
    fn report(&self, supervisor: &dyn Supervisor, more: usize) -> Result<(), Problem> {
        let (values, calls) = self.unreported.take();
        let (values, calls) = (values + more, calls + 1);
        if values < 10_000 && calls < 256 {
            self.unreported.set((values, calls));
            return Ok(());
        }
        supervisor.take_memory(values * size_of::<Value>())?;
        supervisor.check_in()
    }

    /// Counts `values`, and fails past the limit. The error continues "the state 'ID' in SLS 'name'
    /// ".
    pub fn spend(&self, values: usize) -> Result<(), String> {
        self.spent.set(self.spent.get().saturating_add(values));
        if self.spent.get() > self.limit {
            return Err(format!(
                "takes the lowstate past {} values (limits.lowstate_values)",
                self.limit
            ));
        }
        let reported =
            self.supervisor.as_deref().map_or(Ok(()), |supervisor| self.report(supervisor, values));
        reported.map_err(|problem| format!("is not compiled: {}", problem.message))
    }
}

/// How many values `value` counts as. A long string counts as several.
pub fn weight(value: &Value) -> usize {
    1 + match value {
        Value::Str(text) => text.len() / size_of::<Value>(),
        Value::Bytes(bytes) => bytes.len() / size_of::<Value>(),
        Value::List(items) => items.iter().map(weight).sum(),
        Value::Map(map) => weight_of_map(map),
        _ => 0,
    }
}

pub fn weight_of_map(map: &Map) -> usize {
    map.iter().map(|(key, value)| weight(key) + weight(value)).sum()
}
