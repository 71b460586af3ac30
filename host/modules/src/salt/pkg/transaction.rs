//! Changes packages, and reports what that did.

use hostctl_lowstate::{Outcome, Result};
use hostctl_system::packages::Manager;
use hostctl_value::Map;

use crate::context::Context;
use crate::plan::old_and_new;

/// Runs `work`, and reports what it did to the package database, which it may have changed even if
/// it failed.
pub fn transaction(
    context: &Context,
    outcome: &mut Outcome,
    work: impl FnOnce(&dyn Manager) -> Result,
) -> Result {
    let packages = context.packages()?;
    let _busy = packages.lock();
    let before = packages.database()?;
    work(&*packages.manager).unwrap_or_else(|failure| outcome.mark_failed(failure));
    packages.invalidate();
    let after = packages.database()?;
    for name in before.installed.keys().chain(after.installed.keys()) {
        let [old, new] = [&before, &after]
            .map(|database| database.installed.get(name).map_or("", String::as_str));
        outcome.changes.extend((old != new).then(|| (name, old_and_new(old, new))));
    }
    let purged = before
        .remnants
        .difference(&after.remnants)
        .filter(|name| !after.installed.contains_key(*name));
    outcome.changes.extend(purged.map(|name| (name, old_and_new("configuration", ""))));
    for name in before.held.symmetric_difference(&after.held) {
        let [old, new] = [&before, &after]
            .map(|database| if database.held.contains(name) { "hold" } else { "install" });
        outcome.changes.or_insert(name, old_and_new(old, new));
    }
    Ok(())
}

/// The names of the changed packages, for a comment.
pub fn listed(changes: &Map) -> String {
    changes.keys().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
