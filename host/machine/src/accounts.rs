//! Users and groups. They are asked of `getent`, which also knows those of LDAP and the like.
//! Where there is none, as in a BusyBox image, the files are read.

use std::collections::BTreeSet;
use std::time::Duration;

use hostctl_value::{Map, Value, map};

use crate::call::text;
use crate::program::{Run, find};
use crate::{Arguments, CallError};

/// An exit status of `getent`.
const NO_SUCH_KEY: i32 = 2;

/// The colon-separated fields of a `passwd` or `group` entry.
#[derive(Clone)]
pub struct Entry(Vec<String>);

impl Entry {
    pub fn field(&self, index: usize) -> &str {
        self.0.get(index).map_or("", String::as_str)
    }

    pub fn number(&self, index: usize) -> Option<i64> {
        self.field(index).parse().ok()
    }

    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.field(3).split(',').filter(|member| !member.is_empty())
    }
}

/// Every entry, unless `keys` picks some by name or number.
pub fn entries(
    database: &str,
    keys: &[&str],
    time_limit: Duration,
) -> Result<Vec<Entry>, CallError> {
    if find("getent").is_none() {
        let file = std::fs::read(format!("/etc/{database}")).unwrap_or_default();
        let is_wanted = |entry: &Entry| {
            keys.is_empty() || keys.contains(&entry.field(0)) || keys.contains(&entry.field(2))
        };
        return Ok(parse(&String::from_utf8_lossy(&file)).filter(is_wanted).collect());
    }
    // musl's `getent` does not know `--`, and no account's name starts with a dash.
    if keys.iter().any(|key| key.starts_with('-')) {
        return Ok(vec![]);
    }
    let found = Run::query("getent", &[&[database], keys].concat(), time_limit)?;
    if ![0, NO_SUCH_KEY].contains(&found.status) {
        return Err(CallError::other(format!("getent cannot read '{database}'")));
    }
    Ok(parse(&found.stdout).collect())
}

fn parse(table: &str) -> impl Iterator<Item = Entry> {
    table.lines().map(|line| Entry(line.split(':').map(String::from).collect()))
}

fn named(database: &str, arguments: &Arguments) -> Result<Option<Entry>, CallError> {
    let [name] = arguments.bind(["name"])?;
    let name = text(&name)?;
    Ok(entries(database, &[name], arguments.time_limit)?
        .into_iter()
        .find(|entry| entry.field(0) == name))
}

fn groups_of(user: &Entry, time_limit: Duration) -> Result<Value, CallError> {
    let groups = entries("group", &[], time_limit)?;
    let own = groups.iter().filter(|group| {
        group.field(2) == user.field(3) || group.members().any(|member| member == user.field(0))
    });
    Ok(own.map(|group| group.field(0)).collect::<BTreeSet<_>>().into_iter().collect())
}

pub fn user_info(arguments: Arguments) -> Result<Value, CallError> {
    let Some(user) = named("passwd", &arguments)? else { return Ok(Map::new().into()) };
    let mut info = map! {
        "gid" => user.number(3),
        "groups" => groups_of(&user, arguments.time_limit)?,
        "home" => user.field(5),
        "name" => user.field(0),
        "passwd" => user.field(1),
        "shell" => user.field(6),
        "uid" => user.number(2),
    };
    let details = user.field(4).splitn(5, ',').chain(std::iter::repeat(""));
    info.extend(
        ["fullname", "roomnumber", "workphone", "homephone", "other"].into_iter().zip(details),
    );
    Ok(info.into())
}

pub fn group_info(arguments: Arguments) -> Result<Value, CallError> {
    let info = named("group", &arguments)?.map(|group| {
        let members: Value = group.members().collect();
        map! {
            "name" => group.field(0),
            "passwd" => group.field(1),
            "gid" => group.number(2),
            "members" => members,
        }
    });
    Ok(info.unwrap_or_default().into())
}

pub fn groups_of_user(arguments: Arguments) -> Result<Value, CallError> {
    named("passwd", &arguments)?
        .map_or(Ok(Value::List(vec![])), |user| groups_of(&user, arguments.time_limit))
}

pub fn user_names(arguments: Arguments) -> Result<Value, CallError> {
    let [] = arguments.bind([])?;
    let users = entries("passwd", &[], arguments.time_limit)?;
    Ok(users.iter().map(|user| user.field(0)).collect::<BTreeSet<_>>().into_iter().collect())
}

/// As in Salt, an unknown user gives the complaint of `id`, and formulas compare against that.
pub fn primary_group(arguments: Arguments) -> Result<Value, CallError> {
    let [name] = arguments.bind(["name"])?;
    let found = Run::query("id", &["-g", "-n", "--", text(&name)?], arguments.time_limit)?;
    Ok((found.stdout + &found.stderr).trim_end().into())
}

pub fn user_id(arguments: Arguments) -> Result<Value, CallError> {
    if arguments.bind(["name?"])?[0].is_null() {
        return Ok(rustix::process::geteuid().as_raw().into());
    }
    Ok(named("passwd", &arguments)?.and_then(|user| user.number(2)).into())
}
