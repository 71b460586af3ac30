//! `ssh_auth.*`: a user's `authorized_keys`.

use std::fmt;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_lowstate::{Result, fail, failure};
use hostctl_system::accounts::User;
use hostctl_system::files::{Access, Mode};
use hostctl_value::Map;

use super::file::edit::terminated;
use super::file::write::Write;
use crate::arguments::{Line, Word, arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::module::Module;
use crate::plan::Plan;
use crate::sources::Source;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    states: &[
        state::<Absent>("ssh_auth.absent").asking(&[Ask::Files(&["source"])]),
        state::<Manage>("ssh_auth.manage").asking(&[Ask::Files(&["source"])]),
        state::<Present>("ssh_auth.present").asking(&[Ask::Files(&["source"])]),
    ],
    ..Module::EMPTY
};

/// The whole name of a key type.
pub fn key_type(short: &str) -> &str {
    match short {
        "r" | "rsa" => "ssh-rsa",
        "d" | "dsa" | "dss" => "ssh-dss",
        "e" | "ecdsa" => "ecdsa-sha2-nistp256",
        "ed25519" => "ssh-ed25519",
        whole => whole,
    }
}

/// A write of a file in a user's `.ssh`. If it is new, it and its folder are the user's alone.
pub fn write_for(context: &Context, user: &User, path: PathBuf, text: String, mode: u32) -> Write {
    let own = Access {
        user: Some(user.uid.to_string()),
        group: Some(user.gid.to_string()),
        mode: Some(Mode(mode)),
    };
    let access = if context.files().exists(&path) { Access::default() } else { own };
    Write {
        access,
        makedirs: context.files().is_dir(&user.home),
        dir_mode: Some(Mode(0o700)),
        ..Write::text(path, text)
    }
}

#[derive(Clone, PartialEq)]
struct Key {
    options: String,
    kind: String,
    digits: String,
    comment: String,
}

impl Key {
    /// Parses a line of `authorized_keys`. The key's type is the first word, outside quotes, that
    /// starts like one.
    fn parse(line: &str) -> Option<Key> {
        let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
        let starts =
            [0].into_iter().chain(line.match_indices([' ', '\t']).map(|(index, _)| index + 1));
        let is_outside = |start: &usize| {
            line[..*start].replace("\\\"", "").matches('"').count().is_multiple_of(2)
        };
        let is_type = |start: &usize| {
            ["ssh-", "ecdsa-", "sk-"].iter().any(|prefix| line[*start..].starts_with(prefix))
        };
        let (options, rest) = line.split_at(starts.filter(is_type).find(is_outside)?);
        let mut words = rest.split_whitespace().map(String::from);
        Some(Key {
            options: options.trim().into(),
            kind: words.next()?,
            digits: words.next()?,
            comment: words.collect::<Vec<_>>().join(" "),
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let gap = if self.options.is_empty() { "" } else { " " };
        writeln!(out, "{}{gap}{} {} {}", self.options, self.kind, self.digits, self.comment)
    }
}

arguments! {
    /// The arguments that every `ssh_auth` state takes.
    pub struct KeyFile {
        user: Word,
        enc: Word = Word("ssh-rsa".into()),
        comment: Line = Line(String::new()),
        options: Vec<Line>,
        source: Option<String>,
        config: String = ".ssh/authorized_keys".into(),
    }
    ignoring "fingerprint_hash_type"
}

impl KeyFile {
    /// The keys that the state names. Each of `written` is a whole line, or a key's digits and
    /// comment. A `source` replaces them.
    fn keys(&self, context: &Context, written: &[Line]) -> Result<Vec<Key>> {
        let options = self.options.iter().map(|option| &**option).collect::<Vec<_>>().join(",");
        let mut keys: Vec<Key> = match self.source.as_ref().filter(|url| !url.is_empty()) {
            Some(url) => {
                Source::at(url)?.fetch_text(context)?.lines().filter_map(Key::parse).collect()
            }
            None => written
                .iter()
                .map(|line| Key::parse(line).unwrap_or_else(|| self.bare_key(line)))
                .collect(),
        };
        for key in &mut keys {
            if key.options.is_empty() {
                key.options.clone_from(&options);
            }
            if key.comment.is_empty() {
                key.comment = self.comment.split_whitespace().collect::<Vec<_>>().join(" ");
            }
        }
        Ok(keys)
    }

    fn bare_key(&self, line: &str) -> Key {
        let mut words = line.split_whitespace();
        let digits = words.next().unwrap_or_default().into();
        Key {
            options: String::new(),
            kind: key_type(&self.enc).into(),
            digits,
            comment: words.collect::<Vec<_>>().join(" "),
        }
    }

    fn path(&self, user: &User) -> PathBuf {
        let expand =
            |part: &str| part.replace("%u", &user.name).replace("%h", &user.home.to_string_lossy());
        user.home.join(self.config.split("%%").map(expand).collect::<Vec<_>>().join("%"))
    }

    /// Plans a file that has the `wanted` keys. Any other key stays if `keeps` says so.
    fn plan<'a>(
        &'a self,
        context: &'a Context,
        wanted: Vec<Key>,
        keeps: impl Fn(&Key) -> bool,
    ) -> Result<Plan<'a>> {
        if wanted
            .iter()
            .any(|key| key.digits.is_empty() || BASE64_STANDARD.decode(&key.digits).is_err())
        {
            fail!("a key is not a public key in base64");
        }
        let user = context.accounts().user(&self.user)?;
        let old = user
            .as_ref()
            .map(|user| context.files().read_text(&self.path(user)))
            .transpose()?
            .flatten()
            .unwrap_or_default();
        let (mut new, mut changes, mut seen) = (String::new(), Map::new(), Vec::new());
        for line in old.split_inclusive('\n') {
            let key = Key::parse(line);
            match (
                &key,
                wanted
                    .iter()
                    .find(|wanted| key.as_ref().is_some_and(|key| key.digits == wanted.digits)),
            ) {
                (Some(key), Some(wanted)) if key != wanted => {
                    changes.insert(&key.digits, "Updated");
                    new += &wanted.to_string();
                }
                (Some(key), None) if !keeps(key) => _ = changes.insert(&key.digits, "Removed"),
                _ => new += line,
            }
            seen.extend(key.map(|key| key.digits));
        }
        for key in wanted.iter().filter(|key| !seen.contains(&key.digits)) {
            changes.insert(&key.digits, "New");
            new = terminated(&new) + &key.to_string();
        }
        let subject = format!("The list of keys of {}", self.user);
        if changes.is_empty() {
            return Plan::unchanged(format_args!("{subject} is up to date"));
        }
        Plan::change(subject, "updated", changes, move |_| {
            let user = user.ok_or_else(|| failure!("there is no user '{}'", self.user))?;
            write_for(context, &user, self.path(&user), new, 0o600).now(context)
        })
    }
}

arguments! {
    /// The state `ssh_auth.present`.
    pub struct Present { name: Line } with { file: KeyFile }
}

impl State for Present {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let keys = self.file.keys(context, std::slice::from_ref(&self.name))?;
        if keys.is_empty() {
            fail!("its source holds no public key");
        }
        self.file.plan(context, keys, |_| true)
    }
}

arguments! {
    /// The state `ssh_auth.absent`.
    pub struct Absent { name: Line } with { file: KeyFile }
}

impl State for Absent {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let unwanted = self.file.keys(context, std::slice::from_ref(&self.name))?;
        self.file
            .plan(context, vec![], |key| unwanted.iter().all(|other| other.digits != key.digits))
    }
}

arguments! {
    /// The state `ssh_auth.manage`.
    pub struct Manage { ssh_keys: Vec<Line> } with { file: KeyFile }
}

impl State for Manage {
    fn validate(&self, context: &Context) -> Result {
        context
            .given("ssh_keys")
            .and_then(|keys| keys.as_list())
            .map(drop)
            .ok_or_else(|| failure!("'ssh_keys' must be a list"))
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.file.plan(context, self.file.keys(context, &self.ssh_keys)?, |_| false)
    }
}
