//! A package that a state names, and the versions of it that will do.

use std::cmp::Ordering;

use hostctl_data::glob;
use hostctl_lowstate::{Result, failure};
use hostctl_system::packages::{Database, Options};
use hostctl_value::{Map, Value};

use crate::arguments::{Argument, Word, arguments};
use crate::context::Context;

type Test = fn(Ordering) -> bool;

const OPERATORS: [(&str, Test); 7] = [
    (">=", Ordering::is_ge),
    ("<=", Ordering::is_le),
    ("!=", Ordering::is_ne),
    ("==", Ordering::is_eq),
    ("=", Ordering::is_eq),
    (">", Ordering::is_gt),
    ("<", Ordering::is_lt),
];

/// A package's name, and the versions that will do.
#[derive(Clone)]
pub struct Wanted {
    pub name: String,
    /// A version, a glob, `latest`, or conditions such as `>=1.2,<2`.
    pub version: Option<String>,
}

impl Argument for Wanted {
    const WANTED: &str = "a list of package names, or of `name: version` pairs";

    fn read(value: &Value) -> Option<Wanted> {
        let (name, version) = value.as_map().and_then(Map::first).unwrap_or((value, &Value::Null));
        let version =
            if version.is_truthy() { Some(String::read(version)?.replace(' ', "")) } else { None };
        // apt reads a final `-` as "remove".
        let name = Word::read(name).filter(|name| !name.ends_with('-'))?.0;
        Some(Wanted { name, version })
    }
}

arguments! {
    /// The arguments that name a state's packages.
    pub struct Packages { name: String, version: Option<String>, pkgs: Option<Vec<Wanted>> }
}

impl Packages {
    /// The packages that the state names. With `pkgs`, `name` is only a label.
    pub fn list(&self) -> Result<Vec<Wanted>> {
        let single =
            || Wanted::read(&hostctl_value::map! { &self.name => self.version.clone() }.into());
        let list = self.pkgs.clone().or_else(|| Some(vec![single()?]));
        list.ok_or_else(|| failure!("'name' must be the name of one package"))
    }
}

impl Wanted {
    pub fn is_latest(&self) -> bool {
        self.version.as_deref() == Some("latest")
    }

    /// The target to ask the manager for. Under conditions, that is the newest version which meets
    /// them.
    pub fn target(&self, context: &Context, options: &Options) -> Result<String> {
        let manager = context.packages()?.manager;
        let Some(conditions) = self.version.as_ref().filter(|_| !self.is_latest()) else {
            return Ok(self.name.clone());
        };
        if !conditions.contains(['<', '>', '!', ',']) {
            return Ok(manager.pin(&self.name, conditions.trim_start_matches('=')));
        }
        let mut best: Option<String> = None;
        for version in manager.available(&self.name, options)? {
            let is_newer = best
                .as_ref()
                .map_or(Ok(Ordering::Greater), |best| manager.compare(&version, best))?
                .is_gt();
            if is_newer && satisfies_all(context, &version, conditions, false)? {
                best = Some(version);
            }
        }
        let best = best.ok_or_else(|| failure!("no version of {} is {conditions}", self.name))?;
        Ok(manager.pin(&self.name, &best))
    }

    /// Whether an installed version will do. With `or_newer`, a plain version is the least that
    /// will.
    pub fn is_met(&self, context: &Context, database: &Database, or_newer: bool) -> Result<bool> {
        let Some(installed) = database.version(&self.name) else { return Ok(false) };
        let Some(conditions) = self.version.as_ref().filter(|_| !self.is_latest()) else {
            return Ok(true);
        };
        for version in installed.split(',') {
            if satisfies_all(context, version, conditions, or_newer)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn satisfies_all(
    context: &Context,
    version: &str,
    conditions: &str,
    or_newer: bool,
) -> Result<bool> {
    let or_newer = or_newer && !conditions.contains(',');
    let mut each = conditions.split(',');
    each.try_fold(true, |holds, condition| {
        Ok(holds && satisfies(context, version, condition, or_newer)?)
    })
}

fn satisfies(
    context: &Context,
    mut version: &str,
    condition: &str,
    or_newer: bool,
) -> Result<bool> {
    let packages = context.packages()?;
    let operator = OPERATORS
        .into_iter()
        .find_map(|(sign, holds)| Some((condition.strip_prefix(sign)?, holds)));
    let (wanted, holds) =
        operator.unwrap_or((condition, if or_newer { Ordering::is_ge } else { Ordering::is_eq }));
    // The parts that the state leaves out do not count.
    if !wanted.contains(':') {
        version = version.split_once(':').map_or(version, |(_, rest)| rest);
    }
    if packages.family.has_rpm() && !wanted.contains(['-', '*']) {
        version = version.rsplit_once('-').map_or(version, |(rest, _)| rest);
    }
    if glob::matches(wanted, version) {
        return Ok(holds(Ordering::Equal));
    }
    Ok(holds(packages.manager.compare(version, &wanted.replace('*', "0"))?))
}
