//! The execution functions of `pkg`.

use hostctl_data::glob;
use hostctl_lowstate::{Result, Returned, failure};
use hostctl_system::packages::Options;
use hostctl_value::Map;

use super::options::refresh_lists;
use crate::arguments::Arguments;
use crate::context::Context;
use crate::signature::Bound;

/// The function `pkg.version`. One plain name gives its version, which is empty if it is not
/// installed. Anything else gives a map.
pub fn version(context: &Context, Bound { rest: names, .. }: Bound) -> Result<Returned> {
    let database = context.system.installed_packages(&context.os_family()?)?.database()?;
    let mut versions = Map::new();
    for wanted in &names {
        let wanted =
            wanted.as_str().ok_or_else(|| failure!("it needs a string, not {}", wanted.kind()))?;
        if wanted.contains('*') {
            versions
                .extend(database.installed.iter().filter(|(name, _)| glob::matches(wanted, name)));
            continue;
        }
        let version = database.version(wanted).map_or("", String::as_str);
        if names.len() == 1 {
            return Ok(version.into());
        }
        versions.insert(wanted, version);
    }
    Ok(versions.into())
}

pub fn version_cmp(context: &Context, arguments: Bound) -> Result<Returned> {
    let [left, right] = ["pkg1", "pkg2"].map(|name| {
        let version = arguments[name].to_string();
        match version.split_once(':') {
            Some((_, rest)) if arguments.flag("ignore_epoch") => rest.into(),
            _ => version,
        }
    });
    let packages = context.system.installed_packages(&context.os_family()?)?;
    Ok((packages.manager.compare(&left, &right)? as i64).into())
}

pub fn refresh_db(context: &Context, arguments: Bound) -> Result<Returned> {
    refresh_lists(context, Some(true), &Options::read(&arguments.extra)?).map(|()| true.into())
}
