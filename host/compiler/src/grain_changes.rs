//! The grains that a template's functions have set. Later renders of states see them, as in Salt.

use std::sync::Arc;

use hostctl_sandbox::{Grains, Minion};
use hostctl_value::{Map, Value};
use parking_lot::Mutex;

/// One compile's changed grains. Clones share them.
#[derive(Clone, Default)]
pub struct GrainChanges(Arc<Mutex<Map>>);

impl GrainChanges {
    /// Sets a grain, unless it is `id`. That picks the minion's pillar, so it stays what the
    /// compile began with, whatever a target says.
    pub fn set(&self, name: String, value: Value) {
        if name != "id" {
            self.0.lock().insert(name, value);
        }
    }

    /// The grains with the changes over them, or `None` if there is no change.
    pub fn over(&self, grains: &Arc<Grains>) -> Option<Arc<Grains>> {
        let changes = self.0.lock();
        (!changes.is_empty()).then(|| grains.overlaid(&[], changes.clone()).into())
    }

    /// The minion, with the changes over its grains.
    pub fn applied_to(&self, minion: &Minion) -> Minion {
        Minion {
            grains: self.over(&minion.grains).unwrap_or_else(|| minion.grains.clone()),
            ..minion.clone()
        }
    }

    /// Forgets the changes, once they have been made to the minion itself.
    pub fn clear(&self) {
        *self.0.lock() = Map::new();
    }
}
