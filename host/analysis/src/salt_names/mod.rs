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

/// Whether Salt may have an execution function that hostctl lacks. A name that is nearly one of
/// ours is taken for a slip, unless Salt is known to have it.
pub fn may_have_function(name: &str) -> bool {
    let (module, function) = name.split_once('.').unwrap_or((name, ""));
    lists(&FUNCTIONS, module, function)
        || (catalog::is_in_salt(module)
            && hostctl_data::nearest(name, table::function_names()).is_none())
}
