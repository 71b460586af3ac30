//! The one table of execution functions, state functions and runners. Templates, Python, `call`,
//! `module.run`, conditions, `check`, `doctor`, a target's permit and the manual all read it.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use crate::ask::Ask;
use crate::catalog;
use crate::function::{Function, Runner};
use crate::salt::MODULES;
use crate::state::StateFunction;

/// Every execution function, and every filter that the host runs.
pub fn functions() -> impl Iterator<Item = &'static Function> {
    MODULES.iter().flat_map(|module| module.functions)
}

pub fn function(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> =
        LazyLock::new(|| functions().map(|function| (function.name, function)).collect());
    BY_NAME.get(name).copied()
}

/// The names of the functions that an operator or a state can call, which leaves out the filters.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    functions().map(|function| function.name).filter(|name| !name.starts_with('|'))
}

pub fn states() -> impl Iterator<Item = &'static StateFunction> {
    MODULES.iter().flat_map(|module| module.states)
}

pub fn state(name: &str) -> Option<&'static StateFunction> {
    states().find(|state| state.name == name)
}

pub fn runners() -> impl Iterator<Item = &'static Runner> {
    MODULES.iter().flat_map(|module| module.runners)
}

/// The part of a function's name before the dot.
pub fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}

/// Whether a state module has Salt's `mod_watch`. For any other, `watch` is the same as `require`.
pub fn reacts_to_watch(module: &str) -> bool {
    states().any(|state| state.reacts_to_watch && module_of(state.name) == module)
        || catalog::WATCHING_MODULES.contains(&module)
}

/// The arguments that hold the URLs of files in any state function, in order of name.
pub fn url_arguments() -> &'static BTreeSet<&'static str> {
    static ALL: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
        let named = |ask: &Ask| if let Ask::Files(names) = ask { *names } else { &[] };
        states().flat_map(|state| state.asks).flat_map(named).copied().collect()
    });
    &ALL
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_in_the_table_twice() {
        for names in [
            Vec::from_iter(functions().map(|function| function.name)),
            states().map(|state| state.name).collect(),
            runners().map(|runner| runner.name).collect(),
        ] {
            assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), names.len(), "{names:?}");
        }
    }

    #[test]
    fn a_state_asks_only_by_its_own_arguments() {
        for state in states() {
            for ask in state.asks {
                if let Ask::Files(names) | Ask::Pillar(names) = ask {
                    assert!(
                        names.iter().all(|name| (state.parameters)().contains(name)),
                        "{}",
                        state.name
                    );
                }
            }
        }
    }

    #[test]
    fn the_catalog_lists_no_watching_module_of_ours() {
        assert!(states().all(|state| !catalog::WATCHING_MODULES.contains(&module_of(state.name))));
    }
}
