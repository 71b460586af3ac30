//! The one table of execution functions, state functions and runners. Templates, Python, `call`,
//! `module.run`, conditions, `check`, `doctor`, a target's permit and the manual all read it.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use crate::ask::Ask;
use crate::catalog;
use crate::function::{Function, Runner};
use crate::module::Module;
use crate::salt;
use crate::state::StateFunction;

static MODULES: &[Module] = &[
    salt::alias::MODULE,
    salt::alternatives::MODULE,
    salt::apache::MODULE,
    salt::archive::MODULE,
    salt::blockdev::MODULE,
    salt::cmd::MODULE,
    salt::config::MODULE,
    salt::cp::MODULE,
    salt::cron::MODULE,
    salt::debconf::MODULE,
    salt::defaults::MODULE,
    salt::disk::MODULE,
    salt::docker::MODULE,
    salt::environ::MODULE,
    salt::event::MODULE,
    salt::file::MODULE,
    salt::file::changing::MODULE,
    salt::file::editing::MODULE,
    salt::file::inspecting::MODULE,
    salt::fileserver::MODULE,
    salt::gem::MODULE,
    salt::git::MODULE,
    salt::grains::MODULE,
    salt::group::MODULE,
    salt::hashutil::MODULE,
    salt::host::MODULE,
    salt::http::MODULE,
    salt::ini::MODULE,
    salt::jinja::MODULE,
    salt::key::MODULE,
    salt::kmod::MODULE,
    salt::locale::MODULE,
    salt::log::MODULE,
    salt::manage::MODULE,
    salt::r#match::MODULE,
    salt::mine::MODULE,
    salt::module::MODULE,
    salt::mount::MODULE,
    salt::network::MODULE,
    salt::npm::MODULE,
    salt::pillar::MODULE,
    salt::pip::MODULE,
    salt::pkg::MODULE,
    salt::pkgrepo::MODULE,
    salt::postgres::MODULE,
    salt::ps::MODULE,
    salt::publish::MODULE,
    salt::random::MODULE,
    salt::salt_version::MODULE,
    salt::saltmod::MODULE,
    salt::saltutil::MODULE,
    salt::schedule::MODULE,
    salt::sdb::MODULE,
    salt::service::MODULE,
    salt::slsutil::MODULE,
    salt::ssh_auth::MODULE,
    salt::ssh_known_hosts::MODULE,
    salt::state::MODULE,
    salt::status::MODULE,
    salt::sys::MODULE,
    salt::sysctl::MODULE,
    salt::system::MODULE,
    salt::test::MODULE,
    salt::timezone::MODULE,
    salt::user::MODULE,
    salt::virtualenv::MODULE,
    salt::x509::MODULE,
];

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
