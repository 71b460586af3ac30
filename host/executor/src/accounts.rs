//! Users and groups, each looked up once until something may have changed them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use hostctl_machine::{AccountEntry, account_entries};
use parking_lot::Mutex;

use crate::failure::{Result, failure};

/// Enough for a slow directory server.
const LOOKUP_TIME: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Accounts(Mutex<HashMap<(&'static str, String), AccountEntry>>);

#[derive(Clone)]
pub struct User {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub gecos: String,
    pub home: PathBuf,
    pub shell: String,
}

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

pub fn home_of(user: &str) -> Option<PathBuf> {
    Some(Accounts::default().user(user).ok()??.home)
}

impl Accounts {
    pub fn forget(&self) {
        self.0.lock().clear();
    }

    /// `key` is a name or a number.
    pub fn entry(&self, database: &'static str, key: &str) -> Result<Option<AccountEntry>> {
        if let Some(known) = self.0.lock().get(&(database, key.into())) {
            return Ok(Some(known.clone()));
        }
        let found = account_entries(database, &[key], LOOKUP_TIME)?.into_iter().next();
        self.0.lock().extend(found.clone().map(|found| ((database, key.into()), found)));
        Ok(found)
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

    /// A number needs no account.
    pub fn id(&self, database: &'static str, key: &str) -> Result<Option<u32>> {
        match key.parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Ok(self.entry(database, key)?.and_then(|entry| id(&entry, 2))),
        }
    }

    /// The groups that list this user as a member.
    pub fn groups_of(&self, user: &str) -> Result<Vec<Group>> {
        let all = account_entries("group", &[], LOOKUP_TIME)?;
        Ok(all
            .iter()
            .filter(|entry| entry.members().any(|name| name == user))
            .filter_map(group)
            .collect())
    }
}
