//! `names`, `use` and requisites multiply what a template wrote, and they do so outside the
//! sandbox.

use std::cell::Cell;

use hostctl_value::{Map, Value};

/// What one requisite between two chunks counts as, going by the memory it takes.
pub const REQUISITE: usize = 8;

pub struct Allowance {
    limit: usize,
    spent: Cell<usize>,
}

impl Allowance {
    pub fn new(limit: usize) -> Allowance {
        Allowance { limit, spent: Cell::new(0) }
    }

    /// The error continues "the state 'ID' in SLS 'name' ".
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

/// A long string counts as several values.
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
