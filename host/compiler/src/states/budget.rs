//! Bounds the size of a lowstate. `names`, `use` and requisites multiply what a template wrote, and
//! they do so outside the sandbox.

use std::cell::Cell;

use hostctl_value::{Map, Value};

/// How many values one requisite between two chunks counts as, going by the memory it takes.
pub const REQUISITE: usize = 8;

/// Counts the values of a lowstate against `limits.lowstate_values`.
pub struct LowstateBudget {
    limit: usize,
    spent: Cell<usize>,
}

impl LowstateBudget {
    pub fn new(limit: usize) -> LowstateBudget {
        LowstateBudget { limit, spent: Cell::new(0) }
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
        Ok(())
    }
}

/// How many values `value` counts as. A long string counts as several.
fn weight(value: &Value) -> usize {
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
