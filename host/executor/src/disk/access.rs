//! Owners and modes.

use std::fs::Metadata;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use hostctl_value::Map;
use rustix::fs::{self, AtFlags, Gid, Uid};

use super::place::is_stranger;
use super::{Place, kernel};
use crate::arguments::{Mode, arguments};
use crate::context::Context;
use crate::failure::{Attempt, Result, fail, failure};

arguments! {
    #[derive(Clone, Default)]
    pub struct Ownership { user | owner: Option<String>, group: Option<String> }
}

impl Ownership {
    pub fn with(&self, mode: Option<Mode>) -> Access {
        let given = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
        Access { user: given(&self.user), group: given(&self.group), mode }
    }
}

/// As a state asks for it. The user and the group may not exist yet.
#[derive(Clone, Default)]
pub struct Access {
    pub user: Option<String>,
    pub group: Option<String>,
    pub mode: Option<Mode>,
}

/// What is left out stays as it is.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

impl Access {
    pub fn mode(bits: u32) -> Access {
        Access { mode: Some(Mode(bits)), ..Access::default() }
    }

    /// What a file lacks of this, or all of it for one that does not exist. A link has no mode.
    pub fn lacking(&self, context: &Context, file: Option<&Metadata>) -> Result<Map> {
        let mut changes = Map::new();
        for (key, database, wanted, actual) in [
            ("user", "passwd", &self.user, file.map(Metadata::uid)),
            ("group", "group", &self.group, file.map(Metadata::gid)),
        ] {
            if let Some(wanted) = wanted
                && (actual.is_none() || context.machine.accounts.id(database, wanted)? != actual)
            {
                changes.insert(key, wanted);
            }
        }
        let differs = |mode: &Mode| {
            file.is_none_or(|file| !file.is_symlink() && file.mode() & 0o7777 != mode.0)
        };
        changes.extend(self.mode.filter(differs).map(|mode| ("mode", mode.to_string())));
        Ok(changes)
    }

    pub fn resolve(&self, context: &Context) -> Result<Attributes> {
        let id = |noun, database, name: &Option<String>| {
            let find = |name: &String| {
                context
                    .machine
                    .accounts
                    .id(database, name)?
                    .ok_or_else(|| failure!("there is no {noun} '{name}'"))
            };
            name.as_ref().map(find).transpose()
        };
        Ok(Attributes {
            uid: id("user", "passwd", &self.user)?,
            gid: id("group", "group", &self.group)?,
            mode: self.mode.map(|mode| mode.0),
        })
    }
}

impl Attributes {
    pub fn of(file: &Metadata) -> Attributes {
        Attributes {
            uid: Some(file.uid()),
            gid: Some(file.gid()),
            mode: Some(file.mode() & 0o7777),
        }
    }

    pub fn or(self, rest: Attributes) -> Attributes {
        Attributes {
            uid: self.uid.or(rest.uid),
            gid: self.gid.or(rest.gid),
            mode: self.mode.or(rest.mode),
        }
    }

    /// For the folders made to hold such a file: whoever may use it may enter them.
    pub fn for_parents(self, mode: Option<Mode>) -> Attributes {
        let searchable = |mode: u32| (mode & 0o777) | ((mode | mode >> 1 | mode >> 2) & 0o111);
        Attributes { mode: mode.map(|mode| mode.0).or(self.mode.map(searchable)), ..self }
    }
}

impl Place {
    /// A link itself is changed, never what it leads to.
    pub fn set(&self, wanted: Attributes) -> Result {
        let node = self.node()?;
        let (old, keeper) = (&node.metadata, self.folder.metadata.uid());
        let (uid, gid) = (
            wanted.uid.filter(|uid| *uid != old.uid()),
            wanted.gid.filter(|gid| *gid != old.gid()),
        );
        let (old_mode, new_owner) = (old.mode() & 0o7777, uid.is_some() || gid.is_some());
        let mode = wanted.mode.unwrap_or(old_mode);
        if !new_owner && (mode == old_mode || old.is_symlink()) {
            return Ok(());
        }
        if !old.is_dir() && old.nlink() > 1 && is_stranger(keeper) && old.uid() != keeper {
            fail!(
                "{} is not changed: it is a hard link that user {keeper} could have planted",
                self.path.display()
            );
        }
        if new_owner {
            // The new owner must not get the old mode's rights, even for a moment.
            if mode & old_mode != old_mode {
                self.set_mode(mode & old_mode)?;
            }
            let flags = kernel::ON_HANDLE | AtFlags::SYMLINK_NOFOLLOW;
            fs::chownat(&node.handle, "", uid.map(Uid::from_raw), gid.map(Gid::from_raw), flags)
                .to("change the owner of", &self.path)?;
        }
        // A change of owner clears the set-id bits.
        self.set_mode(mode)
    }

    fn set_mode(&self, mode: u32) -> Result {
        let mode = kernel::mode(mode);
        match self.open() {
            Ok(file) => fs::fchmod(file, mode),
            Err(_) if self.is_link() => Ok(()),
            // For a socket, or a file that its owner cannot read. A chroot may lack /proc.
            Err(_) => fs::chmod(format!("/proc/self/fd/{}", self.node()?.handle.as_raw_fd()), mode),
        }
        .to("change the mode of", &self.path)
    }
}
