//! The memory of one render: its instances' own, and what the host keeps on their behalf.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use wasmtime::ResourceLimiter;

use crate::Supervisor;
use crate::budget::{exceeded, mebibytes};
use crate::problem::{Failure, Problem};

/// The most core instances in a component. One from Rust needs three instances and two tables.
pub const MAX_INSTANCES: usize = 32;
pub const MAX_TABLES: usize = 4;
pub const MAX_TABLE_ELEMENTS: usize = 20_000;

/// Counts one render's memory against `limits.memory_mb`. Clones share the count.
#[derive(Clone)]
pub struct Memory {
    limit: usize,
    used: Arc<AtomicUsize>,
    pub supervisor: Option<Arc<dyn Supervisor>>,
}

impl Memory {
    pub fn new(limit: usize, supervisor: Option<Arc<dyn Supervisor>>) -> Memory {
        Memory { limit, used: Arc::default(), supervisor }
    }

    pub fn take(&self, bytes: usize) -> Result<(), Failure> {
        let within = |used: usize| used.checked_add(bytes).filter(|total| *total <= self.limit);
        let taken = self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within);
        taken.map_err(|_| {
            exceeded(format!("{} MiB of memory", mebibytes(self.limit)), "memory_mb")
        })?;
        self.supervisor.iter().try_for_each(|each| each.take_memory(bytes)).map_err(Failure::Fatal)
    }
}

/// One instance's share of the render's memory, which goes back when the instance ends.
pub struct Limiter {
    memory: Memory,
    held: usize,
}

impl Limiter {
    pub fn new(memory: &Memory) -> Limiter {
        Limiter { memory: memory.clone(), held: 0 }
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.memory.take(desired - current)?;
        self.held += desired - current;
        Ok(true)
    }

    fn memory_grow_failed(&mut self, _error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(Failure::Fatal(Problem::new("the render needs more memory than it can be given"))
            .into())
    }

    fn table_growing(
        &mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        1
    }
}

impl Drop for Limiter {
    fn drop(&mut self) {
        self.memory.used.fetch_sub(self.held, Ordering::Relaxed);
        self.memory.supervisor.iter().for_each(|each| each.return_memory(self.held));
    }
}
