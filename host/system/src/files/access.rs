//! Owners and modes, as states name them.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use hostctl_lowstate::{Result, failure};
use hostctl_value::Map;

use super::attributes::{Attributes, Mode};
use super::file_system::Files;

/// The owner, group and mode that a state asks for. The user and the group may not exist yet.
#[derive(Clone, Default)]
pub struct Access {
    pub user: Option<String>,
    pub group: Option<String>,
    pub mode: Option<Mode>,
}

impl Access {
    pub fn mode(bits: u32) -> Access {
        Access { mode: Some(Mode(bits)), ..Access::default() }
    }

    /// Those of the user, group and mode that `file` lacks, or all of them if it does not exist. A
    /// link has no mode.
    pub fn lacking(&self, files: &Files, file: Option<&Metadata>) -> Result<Map> {
        let mut changes = Map::new();
        for (key, database, wanted, actual) in [
            ("user", "passwd", &self.user, file.map(Metadata::uid)),
            ("group", "group", &self.group, file.map(Metadata::gid)),
        ] {
            if let Some(wanted) = wanted
                && (actual.is_none() || files.accounts.id(database, wanted)? != actual)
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

    /// Looks up the ids of the user and the group, which must exist by now.
    pub fn resolve(&self, files: &Files) -> Result<Attributes> {
        let id = |noun, database, name: &Option<String>| {
            let find = |name: &String| {
                files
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
