//! `ssh_known_hosts.present` and `ssh_known_hosts.absent`.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use hostctl_lowstate::{Result, fail, failure};
use hostctl_value::map;
use sha2::Digest;

use super::file::edit::terminated;
use super::file::write::Write;
use super::ssh_auth::{key_type, write_for};
use crate::arguments::{Line, Word, arguments};
use crate::context::Context;
use crate::module::Module;
use crate::plan::Plan;
use crate::state::{State, state};

pub const MODULE: Module = Module {
    states: &[
        state::<Absent>("ssh_known_hosts.absent"),
        state::<Present>("ssh_known_hosts.present"),
    ],
    ..Module::EMPTY
};

/// A host's name, hashed as OpenSSH hides it in `known_hosts`.
fn hashed(host: &str, salt: &[u8]) -> String {
    let mac = Hmac::<sha1::Sha1>::new_from_slice(salt).expect("HMAC takes a key of any length");
    let digest = mac.chain_update(host).finalize().into_bytes();
    format!("|1|{}|{}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(digest))
}

/// The type and the digits of a line's key, if the line is for this host.
fn key_for<'a>(host: &str, line: &'a str) -> Option<(&'a str, &'a str)> {
    let [names, kind, digits] = line.split_whitespace().take(3).collect::<Vec<_>>()[..] else {
        return None;
    };
    let salt = names
        .strip_prefix("|1|")
        .and_then(|rest| BASE64_STANDARD.decode(rest.split('|').next()?).ok());
    let is_for_host = salt
        .map_or(names.split(',').any(|name| name.eq_ignore_ascii_case(host)), |salt| {
            hashed(host, &salt) == names
        });
    is_for_host.then_some((kind, digits))
}

/// Whether a key has the fingerprint `wanted`, in Salt's spelling (pairs of hexadecimal digits) or
/// in OpenSSH's.
fn has_fingerprint(digits: &str, wanted: &str) -> bool {
    let key = BASE64_STANDARD.decode(digits).unwrap_or_default();
    let (sha256, plain) = (
        sha2::Sha256::digest(&key),
        wanted.trim_start_matches("MD5:").replace(':', "").to_lowercase(),
    );
    wanted.strip_prefix("SHA256:") == Some(&BASE64_STANDARD_NO_PAD.encode(sha256))
        || [hex::encode(sha256), hex::encode(md5::Md5::digest(&key))].contains(&plain)
}

arguments! {
    /// The arguments that name a host and its `known_hosts` file.
    pub struct Host { name: Word, user: Option<Word>, port: u32 = 22, config: Option<String> }
}

impl Host {
    /// The host as `known_hosts` names it. OpenSSH puts a name in lower case before it hashes it.
    fn label(&self) -> String {
        let name = self.name.to_lowercase();
        if self.port == 22 { name } else { format!("[{name}]:{}", self.port) }
    }

    /// The path of the `known_hosts` file, or `None` while the user does not exist.
    fn path(&self, context: &Context) -> Result<Option<PathBuf>> {
        let Some(user) = &self.user else {
            return Ok(Some(self.config.as_deref().unwrap_or("/etc/ssh/ssh_known_hosts").into()));
        };
        Ok(context
            .accounts()
            .user(user)?
            .map(|user| user.home.join(self.config.as_deref().unwrap_or(".ssh/known_hosts"))))
    }

    fn text(&self, context: &Context) -> Result<String> {
        Ok(self
            .path(context)?
            .map(|path| context.files().read_text(&path))
            .transpose()?
            .flatten()
            .unwrap_or_default())
    }

    /// Writes the `known_hosts` file. `mode` is for a user's new file.
    fn write(&self, context: &Context, text: String, mode: u32) -> Result {
        let user =
            self.user.as_ref().map(|user| context.accounts().existing_user(user)).transpose()?;
        let path = self.path(context)?.unwrap_or_default();
        match user {
            Some(user) => write_for(context, &user, path, text, mode),
            None => Write { makedirs: true, ..Write::text(path, text) },
        }
        .now(context)
    }

    /// The text without this host's keys of the types that `is_dropped` picks.
    fn without(&self, text: &str, is_dropped: impl Fn(&str) -> bool) -> String {
        let label = self.label();
        text.split_inclusive('\n')
            .filter(|line| !key_for(&label, line).is_some_and(|(kind, _)| is_dropped(kind)))
            .collect()
    }

    fn validate(&self) -> Result {
        if self.user.is_none() && self.config.as_ref().is_some_and(|path| !path.starts_with('/')) {
            fail!("without a 'user', 'config' must be an absolute path");
        }
        Ok(())
    }
}

arguments! {
    /// The state `ssh_known_hosts.present`.
    pub struct Present {
        key: Option<Word>,
        fingerprint: Option<Line>,
        enc: Option<Word>,
        hash_known_hosts: bool = true,
        timeout: u32 = 5,
    }
    with { host: Host }
    ignoring "fingerprint_hash_type"
}

impl Present {
    fn accepts(&self, (kind, digits): &(&str, &str)) -> bool {
        self.enc.as_ref().is_none_or(|wanted| key_type(wanted) == *kind)
            && match (&self.key, &self.fingerprint) {
                (Some(key), _) => **key == **digits,
                (None, wanted) => {
                    wanted.as_ref().is_none_or(|wanted| has_fingerprint(digits, wanted))
                }
            }
    }

    /// Lines of `known_hosts`: the given key, or else what the host presents.
    fn offered(&self, context: &Context) -> Result<String> {
        if let (Some(key), Some(kind)) = (&self.key, &self.enc) {
            return Ok(format!("{} {} {key}", self.host.label(), key_type(kind)));
        }
        let scan = context
            .program("ssh-keyscan")
            .option("-T", Some(self.timeout))
            .option("-p", Some(self.host.port));
        Ok(scan.arg(&*self.host.name).run()?.stdout)
    }

    fn make(&self, context: &Context) -> Result {
        let (label, offered) = (self.host.label(), self.offered(context)?);
        let keys: Vec<_> = offered
            .lines()
            .filter_map(|line| key_for(&label, line))
            .filter(|key| self.accepts(key))
            .collect();
        if keys.is_empty() {
            fail!(
                "{label} {}",
                if offered.is_empty() {
                    "gave no host key"
                } else {
                    "has no key of that type and fingerprint"
                }
            );
        }
        let mut text =
            terminated(&self.host.without(&self.host.text(context)?, |old| {
                keys.iter().any(|(kind, _)| *kind == old)
            }));
        for (kind, digits) in keys {
            let mut salt = [0; 20];
            getrandom::fill(&mut salt).map_err(|cause| failure!("cannot make a salt: {cause}"))?;
            text += &format!(
                "{} {kind} {digits}\n",
                if self.hash_known_hosts { hashed(&label, &salt) } else { label.clone() }
            );
        }
        self.host.write(context, text, if self.hash_known_hosts { 0o600 } else { 0o644 })
    }
}

impl State for Present {
    fn validate(&self, _: &Context) -> Result {
        if self.key.is_some() && self.enc.is_none() {
            fail!("'key' needs 'enc'");
        }
        self.host.validate()
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let label = self.host.label();
        if self
            .host
            .text(context)?
            .lines()
            .filter_map(|line| key_for(&label, line))
            .any(|key| self.accepts(&key))
        {
            return Plan::unchanged(format_args!("The key of {label} is known"));
        }
        Plan::change(format_args!("The key of {label}"), "stored", map! { "new" => &label }, |_| {
            self.make(context)
        })
    }
}

arguments! {
    /// The state `ssh_known_hosts.absent`.
    pub struct Absent {} with { host: Host }
}

impl State for Absent {
    fn validate(&self, _: &Context) -> Result {
        self.host.validate()
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (label, old) = (self.host.label(), self.host.text(context)?);
        let new = self.host.without(&old, |_| true);
        if new == old {
            return Plan::unchanged(format_args!("No key of {label} is known"));
        }
        Plan::change(
            format_args!("The key of {label}"),
            "removed",
            map! { "old" => &label },
            |_| self.host.write(context, new, 0o600),
        )
    }
}
