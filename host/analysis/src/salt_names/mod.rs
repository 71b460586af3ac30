//! The names that Salt has, which tell a typing slip from a feature that hostctl lacks. The lists
//! are from Salt 3008 and, for what has moved to extensions, 3007. Scripts in `tests/oracle` write
//! them.

use std::collections::HashMap;
use std::sync::LazyLock;

use hostctl_modules::{catalog, table};

/// Lines of a heading and its words, with spaces between them.
type Listing = LazyLock<HashMap<&'static str, &'static str>>;

fn parse(text: &str) -> HashMap<&str, &str> {
    text.lines().filter_map(|line| line.split_once(' ')).collect()
}

/// The functions of each state module, and the arguments of each state function.
static STATES: Listing = LazyLock::new(|| parse(include_str!("states.txt")));
/// The functions of those execution modules that hostctl has a part of.
static FUNCTIONS: Listing = LazyLock::new(|| parse(include_str!("functions.txt")));

/// The state modules, execution modules and renderers that Salt 3006 has and Salt 3008 lacks.
static RETIRED: Listing = LazyLock::new(|| parse(include_str!("retired.txt")));

/// The last release of Salt with long support that has all of [`RETIRED`].
const OLD_SALT: &str = "salt==3006.30";

pub const RENDERERS: [&str; 14] = [
    "aws_kms",
    "cheetah",
    "dson",
    "genshi",
    "hjson",
    "json5",
    "mako",
    "msgpack",
    "nacl",
    "pass",
    "pydsl",
    "pyobjects",
    "stateconf",
    "yamlex",
];

fn lists(listing: &Listing, heading: &str, word: &str) -> bool {
    listing.get(heading).is_some_and(|words| words.split(' ').any(|known| known == word))
}

/// Whether a state module has this function, or a state function this argument.
pub fn state_has(heading: &str, word: &str) -> bool {
    lists(&STATES, heading, word)
}

/// Whether Salt's version of a native state function has this argument.
pub fn state_takes(function: &str, argument: &str) -> bool {
    state_has(function, argument)
        || state_has(&format!("{}.*", table::module_of(function)), argument)
}

/// Whether a name is of a module for Windows, macOS or a BSD.
pub fn is_for_another_system(name: &str) -> bool {
    let module = table::module_of(name);
    ["win_", "mac", "lgpo"].iter().any(|start| module.starts_with(start))
        || ["chocolatey", "dism", "pkgng", "ports", "reg", "sysrc", "wusa"].contains(&module)
}

/// What the Python plugin must be built with in order to have a name that Salt 3008 lacks. `kind`
/// is `state`, `function` or `renderer`.
pub fn package_for(kind: &str, name: &str) -> Option<&'static str> {
    catalog::extension_for(name)
        .or(lists(&RETIRED, kind, table::module_of(name)).then_some(OLD_SALT))
}

/// Whether Salt may have an execution function that hostctl lacks. A name that is nearly one of
/// ours is taken for a slip, unless Salt is known to have it.
pub fn may_have_function(name: &str) -> bool {
    let (module, function) = name.split_once('.').unwrap_or((name, ""));
    lists(&FUNCTIONS, module, function)
        || package_for("function", name).is_some()
        || (catalog::is_in_salt(module)
            && hostctl_data::nearest(name, table::function_names()).is_none())
}
