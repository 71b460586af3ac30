//! What the package database says.

use hostctl_data::glob;
use hostctl_value::{Map, Value};

use crate::call::text;
use crate::program::{self, Run};
use crate::{Arguments, CallError};

/// Each installed package's name and version.
fn installed(arguments: &Arguments) -> Result<Vec<(String, String)>, CallError> {
    let listing = if program::find("dpkg-query").is_some() {
        Run::query(
            "dpkg-query",
            &["-W", "-f", "${db:Status-Status} ${Package} ${Version}\n"],
            arguments.time_limit,
        )?
    } else if program::find("rpm").is_some() {
        Run::query(
            "rpm",
            &["-qa", "--qf", "installed %{NAME} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n"],
            arguments.time_limit,
        )?
    } else {
        return Err(CallError::other("it supports only machines with dpkg or rpm"));
    };
    if listing.status != 0 {
        return Err(CallError::other(format!(
            "the package database cannot be read: {}",
            listing.stderr.trim()
        )));
    }
    let packages =
        listing.stdout.lines().filter_map(|line| line.strip_prefix("installed ")?.split_once(' '));
    Ok(packages.map(|(name, version)| (name.into(), version.into())).collect())
}

/// One plain name gives its version, which is empty if it is not installed. Anything else gives a
/// map.
pub fn version(arguments: Arguments) -> Result<Value, CallError> {
    if let Some(keyword) = arguments.keywords.keys().next() {
        return Err(CallError::UnknownArgument(keyword.to_string()));
    }
    let installed = installed(&arguments)?;
    let mut versions = Map::new();
    for wanted in &arguments.positional {
        let wanted = text(wanted)?;
        versions.extend(installed.iter().filter(|(name, _)| glob::matches(wanted, name)).cloned());
        if !wanted.contains('*') {
            let version = versions.or_insert(wanted, "");
            if arguments.positional.len() == 1 {
                return Ok(version.clone());
            }
        }
    }
    Ok(versions.into())
}

pub fn compare_versions(arguments: Arguments) -> Result<Value, CallError> {
    let [first, second, ignore_epoch] = arguments.bind(["pkg1", "pkg2", "ignore_epoch?"])?;
    let [first, second] =
        [first, second].map(|version| match version.to_string().split_once(':') {
            Some((_, rest)) if ignore_epoch.is_truthy() => rest.into(),
            _ => version.to_string(),
        });
    for (operator, answer) in [("lt", -1), ("eq", 0), ("gt", 1)] {
        if Run::query(
            "dpkg",
            &["--compare-versions", "--", &first, operator, &second],
            arguments.time_limit,
        )?
        .status
            == 0
        {
            return Ok(answer.into());
        }
    }
    Ok(Value::Null)
}
