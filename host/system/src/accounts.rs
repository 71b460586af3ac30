//! Users and groups. They are asked of `getent`, which also knows those of LDAP and the like. Where
//! there is none, as in a BusyBox image, the files are read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hostctl_lowstate::{Result, fail, failure};
use parking_lot::Mutex;

use crate::processes::child::{Child, find_program};

/// The time for one lookup, which is enough for a slow directory server.
const LOOKUP_TIME: Duration = Duration::from_secs(120);
/// The exit status of `getent` for a key that it does not find.
const NO_SUCH_KEY: i32 = 2;

/// The programs that change accounts.
const EDITORS: [&str; 10] = [
    "chage", "chpasswd", "gpasswd", "groupadd", "groupdel", "groupmod", "passwd", "useradd",
    "userdel", "usermod",
];

/// The account databases. Each entry is looked up once, until accounts may have changed.
pub struct Accounts {
    cache: Mutex<HashMap<(&'static str, String), AccountEntry>>,
    time_limit: Duration,
}

/// The colon-separated fields of a `passwd`, `group` or `shadow` entry.
#[derive(Clone)]
pub struct AccountEntry(Vec<String>);

impl AccountEntry {
    pub fn field(&self, index: usize) -> &str {
        self.0.get(index).map_or("", String::as_str)
    }

    pub fn number(&self, index: usize) -> Option<i64> {
        self.field(index).parse().ok()
    }

    /// The entry as `getent` prints it.
    pub fn line(&self) -> String {
        self.0.join(":")
    }

    /// The members that a `group` entry lists.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.field(3).split(',').filter(|member| !member.is_empty())
    }
}

/// An entry of `passwd`.
#[derive(Clone)]
pub struct User {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub gecos: String,
    pub home: PathBuf,
    pub shell: String,
}

/// An entry of `group`.
#[derive(Clone)]
pub struct Group {
    pub name: String,
    pub gid: u32,
    pub members: Vec<String>,
}

fn id(entry: &AccountEntry, index: usize) -> Option<u32> {
    entry.field(index).parse().ok()
}

fn group(entry: &AccountEntry) -> Option<Group> {
    let members = entry.members().map(String::from).collect();
    Some(Group { name: entry.field(0).into(), gid: id(entry, 2)?, members })
}

fn parse(table: &str) -> impl Iterator<Item = AccountEntry> {
    table.lines().map(|line| AccountEntry(line.split(':').map(String::from).collect()))
}

/// The user that this process acts as.
pub fn own_uid() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The home directory of the named user, or of this process's user if the name is empty.
pub fn home_of(user: &str) -> Option<PathBuf> {
    match user {
        "" => std::env::home_dir(),
        _ => Some(Accounts::new(None).user(user).ok()??.home),
    }
}

impl Accounts {
    pub(crate) fn new(time_limit: Option<Duration>) -> Accounts {
        Accounts { cache: Mutex::default(), time_limit: time_limit.unwrap_or(LOOKUP_TIME) }
    }

    /// Drops the cached entries, after a change of accounts.
    pub(crate) fn invalidate(&self) {
        self.cache.lock().clear();
    }

    /// Drops the cached entries if the program that has run is one that changes accounts.
    pub(crate) fn invalidate_after(&self, program: &Path) {
        if EDITORS.iter().any(|editor| program.ends_with(editor)) {
            self.invalidate();
        }
    }

    /// Every entry of a database, unless `keys` picks some by name or number. Nothing is cached.
    pub fn entries(&self, database: &str, keys: &[&str]) -> Result<Vec<AccountEntry>> {
        if find_program("getent").is_none() {
            let file = std::fs::read(format!("/etc/{database}")).unwrap_or_default();
            let is_wanted = |entry: &AccountEntry| {
                keys.is_empty() || keys.contains(&entry.field(0)) || keys.contains(&entry.field(2))
            };
            return Ok(parse(&String::from_utf8_lossy(&file)).filter(is_wanted).collect());
        }
        // musl's `getent` does not know `--`, and no account's name starts with a dash.
        if keys.iter().any(|key| key.starts_with('-')) {
            return Ok(vec![]);
        }
        let found = Child::query("getent", &[&[database], keys].concat(), self.time_limit)?;
        if ![0, NO_SUCH_KEY].contains(&found.status) {
            fail!("getent cannot read '{database}'");
        }
        Ok(parse(&found.stdout).collect())
    }

    /// The entry for a name or a number.
    pub fn entry(&self, database: &'static str, key: &str) -> Result<Option<AccountEntry>> {
        if let Some(known) = self.cache.lock().get(&(database, key.into())) {
            return Ok(Some(known.clone()));
        }
        let found = self.entries(database, &[key])?.into_iter().next();
        self.cache.lock().extend(found.clone().map(|found| ((database, key.into()), found)));
        Ok(found)
    }

    /// The entry with exactly this name. A number is not taken for an id.
    pub fn named(&self, database: &'static str, name: &str) -> Result<Option<AccountEntry>> {
        Ok(self.entry(database, name)?.filter(|entry| entry.field(0) == name))
    }

    pub fn user(&self, key: &str) -> Result<Option<User>> {
        Ok(self.entry("passwd", key)?.and_then(|entry| {
            Some(User {
                name: entry.field(0).into(),
                uid: id(&entry, 2)?,
                gid: id(&entry, 3)?,
                gecos: entry.field(4).into(),
                home: entry.field(5).into(),
                shell: entry.field(6).into(),
            })
        }))
    }

    pub fn existing_user(&self, key: &str) -> Result<User> {
        self.user(key)?.ok_or_else(|| failure!("there is no user '{key}'"))
    }

    pub fn group(&self, key: &str) -> Result<Option<Group>> {
        Ok(self.entry("group", key)?.as_ref().and_then(group))
    }

    /// The uid or gid for a name. A number is its own id, and needs no account.
    pub fn id(&self, database: &'static str, key: &str) -> Result<Option<u32>> {
        match key.parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Ok(self.entry(database, key)?.and_then(|entry| id(&entry, 2))),
        }
    }

    /// The groups that list this user as a member.
    pub fn groups_of(&self, user: &str) -> Result<Vec<Group>> {
        let all = self.entries("group", &[])?;
        Ok(all
            .iter()
            .filter(|entry| entry.members().any(|name| name == user))
            .filter_map(group)
            .collect())
    }
}
