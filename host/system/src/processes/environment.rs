//! The variables that programs inherit: this process's, with those that a plugin has set over them.
//! The process's own cannot be changed while it has other threads.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::Command;

use parking_lot::Mutex;

static CHANGES: Mutex<BTreeMap<OsString, Option<OsString>>> = Mutex::new(BTreeMap::new());

/// Sets a variable for every later program, or with `None` removes it.
pub fn set(name: OsString, value: Option<OsString>) {
    CHANGES.lock().insert(name, value);
}

pub fn get(name: &str) -> Option<OsString> {
    CHANGES.lock().get(&OsString::from(name)).cloned().unwrap_or_else(|| std::env::var_os(name))
}

pub fn all() -> Vec<(OsString, OsString)> {
    let changes = CHANGES.lock();
    let kept = std::env::vars_os().filter(|(name, _)| !changes.contains_key(name));
    let set = changes.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
    kept.chain(set).collect()
}

/// Gives the changes to a program that inherits this process's variables.
pub fn pass_to(command: &mut Command) {
    for (name, value) in &*CHANGES.lock() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}
