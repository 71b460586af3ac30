//! A user's entry in `shadow`.

use hostctl_lowstate::{Result, failure};
use hostctl_system::accounts::AccountEntry;
use hostctl_value::Map;
use sha_crypt::{PasswordHasher, PasswordVerifier, ShaCrypt};

use crate::arguments::{Filled, Line, arguments};
use crate::context::Context;

arguments! {
    /// The arguments of `user.present` for the password and its ageing.
    pub struct Password {
        password: Option<Filled<Line>>,
        hash_password: bool,
        enforce_password: bool = true,
        empty_password: bool,
        password_lock: Option<bool>,
        date: Option<i64>,
        mindays: Option<i64>,
        maxdays: Option<i64>,
        warndays: Option<i64>,
        inactdays: Option<i64>,
        expire: Option<i64>,
    }
}

/// The changes that a user's `shadow` entry needs.
#[derive(Default)]
pub struct ShadowChanges<'a> {
    password: Option<&'a str>,
    is_clear_text: bool,
    empties: bool,
    lock: Option<bool>,
    /// Each argument's name, its flag for `chage`, and its value.
    ages: Vec<(&'static str, &'static str, i64)>,
}

impl Password {
    /// What must change in `entry`, which is `None` for a user who does not exist yet.
    pub fn amendment(&self, entry: Option<&AccountEntry>) -> ShadowChanges<'_> {
        let stored = entry.map_or("!", |entry| entry.field(1));
        let unlocked =
            stored.strip_prefix('!').filter(|_| self.password_lock == Some(true)).unwrap_or(stored);
        let is_right = |password: &&str| match self.hash_password {
            true => ShaCrypt::default().verify_password(password.as_bytes(), unlocked).is_ok(),
            false => unlocked == *password || stored == *password,
        };
        let may_set =
            !self.empty_password && (self.enforce_password || stored.trim_matches('!').is_empty());
        let password = self.password.as_deref().filter(|password| may_set && !is_right(password));
        let empties = self.empty_password && !unlocked.is_empty();
        let is_locked = stored.starts_with('!') && password.is_none() && !empties;
        // In the order of the entry's fields, from its third.
        let ages = [
            ("date", "-d", self.date),
            ("mindays", "-m", self.mindays),
            ("maxdays", "-M", self.maxdays),
            ("warndays", "-W", self.warndays),
            ("inactdays", "-I", self.inactdays),
            ("expire", "-E", self.expire.filter(|day| *day != 0)),
        ];
        let differing = ages.into_iter().enumerate().filter_map(|(index, (name, flag, wanted))| {
            let stored = entry.map(|entry| entry.number(index + 2).unwrap_or(-1));
            // Setting a password also sets the date.
            let is_reset = index == 0 && password.is_some();
            Some((name, flag, wanted.filter(|wanted| is_reset || stored != Some(*wanted))?))
        });
        ShadowChanges {
            password,
            is_clear_text: self.hash_password,
            empties,
            // With no password behind the lock, unlocking would open the account to anyone.
            lock: self.password_lock.filter(|wanted| {
                *wanted != is_locked && (*wanted || !stored.trim_matches('!').is_empty())
            }),
            ages: differing.collect(),
        }
    }
}

fn hashed(password: &str) -> Result<String> {
    let mut salt = [0; 12];
    getrandom::fill(&mut salt).map_err(|cause| failure!("cannot make a salt: {cause}"))?;
    let hash = ShaCrypt::default().hash_password_with_salt(password.as_bytes(), &salt);
    Ok(hash.map_err(|cause| failure!("cannot hash the password: {cause}"))?.to_string())
}

impl ShadowChanges<'_> {
    pub fn changes(&self) -> Map {
        let mut changes: Map = self.ages.iter().map(|(name, _, value)| (*name, *value)).collect();
        changes.extend(self.password.map(|_| ("password", "<redacted>")));
        changes.extend(self.empties.then_some(("password", "")));
        changes.extend(self.lock.map(|lock| ("password_lock", lock)));
        changes
    }

    pub fn make(&self, context: &Context, user: &str) -> Result {
        let program = |name| context.program(name);
        if let Some(password) = self.password {
            let hash = if self.is_clear_text { hashed(password)? } else { password.into() };
            // Any user could read it among a program's arguments.
            program("chpasswd").arg("-e").input(format!("{user}:{hash}\n")).finish()?;
        }
        if self.empties {
            program("passwd").args(["-d", user]).finish()?;
        }
        if let Some(lock) = self.lock {
            program("usermod").args([if lock { "-L" } else { "-U" }, user]).finish()?;
        }
        if self.ages.is_empty() {
            return Ok(());
        }
        self.ages
            .iter()
            .fold(program("chage"), |chage, (_, flag, value)| chage.option(flag, Some(value)))
            .arg(user)
            .finish()
    }
}
