//! The execution functions of `pkg`.

use hostctl_data::glob;
use hostctl_lowstate::{Outcome, Result, Returned, fail, failure};
use hostctl_system::packages::Options;
use hostctl_value::{Map, Value, map};

use super::install::Installed;
use super::options::refresh_lists;
use super::transaction::transaction;
use super::wanted::Packages;
use crate::arguments::{Arguments, Commas, Word};
use crate::context::Context;
use crate::signature::Bound;
use crate::state::apply_now;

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

pub fn list_pkgs(context: &Context, arguments: Bound) -> Result<Returned> {
    let database = context.system.installed_packages(&context.os_family()?)?.database()?;
    let shown = |versions: &String| match arguments.flag("versions_as_list") {
        true => versions.split(',').collect(),
        false => Value::from(versions),
    };
    Ok(Map::from_iter(database.installed.iter().map(|(name, versions)| (name, shown(versions))))
        .into())
}

fn names(arguments: &Bound) -> Result<Vec<Word>> {
    let all: Value =
        arguments.named.get("name").into_iter().chain(&arguments.rest).cloned().collect();
    crate::arguments::take(&map! { "names" => all }, &["names"], None)
}

pub fn list_repo_pkgs(context: &Context, arguments: Bound) -> Result<Returned> {
    let mut all = Map::new();
    for name in names(&arguments)? {
        if glob::is_pattern(&name) {
            hostctl_lowstate::unsupported!("a glob is not supported");
        }
        let versions = context.packages()?.manager.newest_first(&name, &Options::default())?;
        all.extend((!versions.is_empty()).then_some((&*name, versions)));
    }
    Ok(all.into())
}

/// The version that installing a package would give, unless the machine has that one.
pub fn newest(context: &Context, name: &str, options: &Options) -> Result<Option<String>> {
    let packages = context.packages()?;
    match packages.database()?.version(name) {
        Some(_) => Ok(packages.manager.newer(&[name], options)?.remove(name)),
        None => packages.manager.candidate(name, options),
    }
}

pub fn latest_version(context: &Context, arguments: Bound) -> Result<Returned> {
    let (names, options) = (names(&arguments)?, Options::read(&arguments.named)?);
    refresh_lists(context, Some(arguments.flag("refresh")), &options)?;
    let version =
        |name: &Word| Ok((name.to_string(), newest(context, name, &options)?.unwrap_or_default()));
    let all = names.iter().map(version).collect::<Result<Map>>()?;
    Ok(if names.len() > 1 {
        all.into()
    } else {
        all.values().next().cloned().unwrap_or("".into()).into()
    })
}

pub fn list_upgrades(context: &Context, arguments: Bound) -> Result<Returned> {
    let options = Options::read(&arguments.named)?;
    refresh_lists(context, Some(arguments.flag("refresh")), &options)?;
    Ok(Map::from_iter(
        context.packages()?.manager.upgrades(&options, arguments.flag("dist_upgrade"))?,
    )
    .into())
}

/// A function's arguments for a state. Unlike a state's, its `name` may be several with commas.
fn for_state(arguments: &Bound) -> Result<Map> {
    let (mut given, names) = (arguments.renamed(&[]), arguments.get::<Commas<String>>("name")?.0);
    if names.len() != 1 && !given.contains("sources") {
        given.or_insert("pkgs", names);
    }
    given.or_insert("name", "");
    Ok(given)
}

/// The function `pkg.install`. Unlike the state, it upgrades a package that is installed.
pub fn install(context: &Context, arguments: Bound) -> Result<Returned> {
    let mut given = for_state(&arguments)?;
    if !given.contains("sources") {
        let pinned = |wanted: super::wanted::Wanted| map! { wanted.name => wanted.version.unwrap_or("latest".into()) };
        given.insert(
            "pkgs",
            Value::from_iter(Packages::read(&given)?.list()?.into_iter().map(pinned)),
        );
    }
    Ok(apply_now::<Installed>(context, given)?.into())
}

pub fn remove<const PURGE: bool>(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(apply_now::<super::removal::Removal<PURGE>>(context, for_state(&arguments)?)?.into())
}

pub fn hold(context: &Context, arguments: Bound, is_held: bool) -> Result<Returned> {
    let mut all = Map::new();
    for wanted in Packages::read(&for_state(&arguments)?)?.list()? {
        let (name, mut outcome) = (
            wanted.name,
            Outcome::new(true, if is_held { "It is held" } else { "It is not held" }),
        );
        if context.packages()?.database()?.is_held(&name) != is_held {
            transaction(context, &mut outcome, |manager| {
                manager.hold(std::slice::from_ref(&name), is_held)
            })?;
        }
        if outcome.has_failed() {
            fail!("{}", outcome.comment);
        }
        let changes = outcome.changes.remove(&name).unwrap_or(Map::new().into());
        all.insert(&name, map! { "name" => &name, "result" => true, "changes" => changes, "comment" => outcome.comment });
    }
    Ok(all.into())
}
