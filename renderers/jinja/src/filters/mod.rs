//! Jinja's filters and Salt's. Where both have one name, Salt's is the one here.

pub mod digest;
mod html;
mod itertools;
mod jmespath;
pub mod lists;
pub mod network;
mod numbers;
pub mod random;
pub mod regex;
pub mod salt_data;
mod salt_text;
mod selection;
pub mod serialize;
mod text;
mod xml;

use crate::builtin::{Args, Registry};
use crate::error::Result;
use crate::eval::Vm;
use crate::object::Obj;
use crate::{predicates, salt};

pub const ALL: &[Registry] = &[
    GENERAL,
    serialize::FILTERS,
    text::FILTERS,
    lists::FILTERS,
    selection::FILTERS,
    numbers::FILTERS,
    salt_data::FILTERS,
    salt_text::FILTERS,
    regex::FILTERS,
    digest::FILTERS,
    network::FILTERS,
    itertools::FILTERS,
    html::FILTERS,
    random::FILTERS,
    OF_THE_HOST,
];

const GENERAL: Registry = &[
    ("default", default),
    ("d", default),
    ("attr", |vm, args| {
        let [owner, name] = args.bind(["obj", "name"])?;
        let found = vm.python_attribute(&owner, name.str()?)?;
        Ok(found.unwrap_or_else(|| vm.undefined(crate::object::Reason::Member { owner, name })))
    }),
    ("method_call", |vm, mut args| {
        let [owner, name] = args.take(["obj", "f_name"])?;
        vm.python_attribute(&owner, name.str()?)?
            .map_or(Ok(Obj::None), |method| vm.call(&method, args))
    }),
    ("json_query", jmespath::query),
    ("xml", xml::write),
];

/// These need the clock or the machine. The host knows each by its name after a bar.
const OF_THE_HOST: Registry = &[
    ("date_format", on_host),
    ("strftime", on_host),
    ("file_hashsum", on_host),
    ("get_uid", on_host),
    ("dns_check", on_host),
    ("http_query", on_host),
    ("is_bin_file", on_host),
    ("is_empty", on_host),
    ("is_text_file", on_host),
    ("list_files", on_host),
    ("which", on_host),
];

fn on_host(vm: &Vm, args: Args) -> Result<Obj> {
    salt::call_host(vm, &format!("|{}", args.callee), args)
}

fn default(vm: &Vm, args: Args) -> Result<Obj> {
    let [value, default, boolean] = args.bind(["value", "default_value?", "boolean?"])?;
    let lacking = !predicates::is_defined(vm, &value)? || (boolean.truth()? && !value.truth()?);
    Ok(if lacking { default.or("") } else { value })
}

/// The items that pass a test which can fail.
pub fn keep(items: Vec<Obj>, mut test: impl FnMut(&Obj) -> Result<bool>) -> Result<Vec<Obj>> {
    items
        .into_iter()
        .filter_map(|item| test(&item).map(|passes| passes.then_some(item)).transpose())
        .collect()
}

pub fn any(items: &Obj, mut test: impl FnMut(&Obj) -> Result<bool>) -> Result<bool> {
    items.items()?.iter().try_fold(false, |found, item| Ok(found || test(item)?))
}
