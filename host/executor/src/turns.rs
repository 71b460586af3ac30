//! What keeps the states of a parallel run out of each other's way.

use parking_lot::{Condvar, Mutex, MutexGuard};

/// The turns of one run.
pub struct Turns {
    editing: Mutex<()>,
    /// How many more parallel states may start.
    free: Mutex<usize>,
    freed: Condvar,
}

/// A parallel state's share of `state_max_parallel`, until it is dropped.
pub struct Permit<'a>(&'a Turns);

impl Turns {
    /// `max_parallel` is Salt's `state_max_parallel`, in which 0 means no limit.
    pub fn new(max_parallel: usize) -> Turns {
        let free = if max_parallel == 0 { usize::MAX } else { max_parallel };
        Turns { editing: Mutex::default(), free: free.into(), freed: Condvar::new() }
    }

    /// Waits until no other state is between its look at the machine and its edit.
    pub fn edit(&self) -> MutexGuard<'_, ()> {
        self.editing.lock()
    }

    pub fn run_in_parallel(&self) -> Permit<'_> {
        let mut free = self.free.lock();
        self.freed.wait_while(&mut free, |free| *free == 0);
        *free -= 1;
        Permit(self)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *self.0.free.lock() += 1;
        self.0.freed.notify_one();
    }
}
