//! What keeps the states of a parallel run out of each other's way.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// The turns of one run.
pub struct Turns {
    editing: Mutex<()>,
    /// How many parallel states have joined the queue, and how many of them may have started.
    queued: AtomicUsize,
    admitted: Mutex<usize>,
    freed: Condvar,
}

/// A parallel state's place in the queue, and then its share of `state_max_parallel`, until it is
/// dropped.
pub struct Ticket<'a> {
    turns: &'a Turns,
    number: usize,
}

impl Turns {
    /// `max_parallel` is Salt's `state_max_parallel`, in which 0 means no limit.
    pub fn new(max_parallel: usize) -> Turns {
        let admitted = if max_parallel == 0 { usize::MAX } else { max_parallel }.into();
        Turns { editing: Mutex::default(), queued: 0.into(), admitted, freed: Condvar::new() }
    }

    /// Waits until no other state is between its look at the machine and its edit.
    pub fn edit(&self) -> MutexGuard<'_, ()> {
        self.editing.lock()
    }

    pub fn join_queue(&self) -> Ticket<'_> {
        Ticket { turns: self, number: self.queued.fetch_add(1, Ordering::Relaxed) }
    }
}

impl Ticket<'_> {
    pub fn await_turn(&self) {
        let Ticket { turns, number } = self;
        turns.freed.wait_while(&mut turns.admitted.lock(), |admitted| *admitted <= *number);
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut admitted = self.turns.admitted.lock();
        *admitted = admitted.saturating_add(1);
        self.turns.freed.notify_all();
    }
}
