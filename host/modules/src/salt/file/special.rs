//! `file.hardlink`, `file.mknod` and `file.decode`.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_lowstate::{Result, fail, failure};
use hostctl_system::Algorithm;
use hostctl_system::files::{Content, Links, Mode, Place, Staging};
use hostctl_value::{Map, map};
use rustix::fs::{FileType, makedev};

use super::ownership::Ownership;
use super::write::Write;
use crate::arguments::{Filled, arguments, choice};
use crate::context::Context;
use crate::plan::{Plan, old_and_new};
use crate::state::State;

arguments! {
    /// The state `file.hardlink`. The owner and `dir_mode` are for the directories of `makedirs`.
    pub struct HardLink { name: PathBuf, target: PathBuf, force: bool, makedirs: bool, dir_mode: Option<Mode> }
    with { ownership: Ownership }
}

impl State for HardLink {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (files, name) = (context.files(), self.name.display().to_string());
        let target =
            files.existing(&self.target, Links::Keep)?.filter(|_| files.is_file(&self.target));
        let target = target.ok_or_else(|| failure!("{} is not a file", self.target.display()))?;
        let identity = |place: &Place| place.metadata().map(|file| (file.dev(), file.ino()));
        let mut changes = map! { "new" => &name };
        match files.existing(&self.name, Links::Keep)? {
            Some(old) if old.path == target.path => fail!("{name} cannot be a link to itself"),
            Some(old) if identity(&old) == identity(&target) => {
                return Plan::unchanged(format_args!(
                    "{name} is a link to {}",
                    self.target.display()
                ));
            }
            Some(_) if files.is_dir(&self.name) => fail!("{name} is a directory"),
            Some(old) if old.metadata().is_some_and(|old| old.nlink() == 1) => {
                if !self.force {
                    fail!("{name} exists and is not a hard link; 'force' would replace it");
                }
                changes.insert("forced", "The file that was there is replaced");
            }
            _ => {}
        }
        Plan::change(format_args!("Link {name}"), "made", changes, move |_| {
            let parents = self.ownership.with(self.dir_mode).resolve(files)?;
            let place =
                files.with_parents(&self.name, Links::Keep, self.makedirs.then_some(parents))?;
            let staging = Staging::beside(files, &place)?;
            staging.place("link")?.make_hard_link(&target)?;
            let link = staging.place("link")?;
            staging.commit(&link, &place)
        })
    }
}

choice!(NodeKind { Character = "c", Block = "b", Pipe = "p" });

arguments! {
    /// The state `file.mknod`.
    pub struct Node { name: PathBuf, ntype: NodeKind, major: u32 = 0, minor: u32 = 0, mode: Mode = Mode(0o600) }
    with { ownership: Ownership }
}

impl State for Node {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let kind =
            [FileType::CharacterDevice, FileType::BlockDevice, FileType::Fifo][self.ntype as usize];
        let (files, name) = (context.files(), self.name.display());
        let (access, old) =
            (self.ownership.with(Some(self.mode)), files.existing(&self.name, Links::Follow)?);
        let Some(file) = old.as_ref().and_then(Place::metadata) else {
            return Plan::change(&name, "made", map! { "new" => name.to_string() }, move |_| {
                let (attributes, place) =
                    (access.resolve(files)?, files.with_parents(&self.name, Links::Keep, None)?);
                place.make_node(kind, (self.major, self.minor))?.set(attributes)
            });
        };
        let has_numbers =
            kind == FileType::Fifo || file.rdev() == makedev(self.major, self.minor) as u64;
        if FileType::from_raw_mode(file.mode() as _) != kind || !has_numbers {
            fail!("{name} exists, and is of another kind or has other numbers");
        }
        let changes = access.lacking(files, Some(file))?;
        if changes.is_empty() {
            return Plan::unchanged(format_args!("{name} is up to date"));
        }
        Plan::change(name, "updated", changes, move |_| {
            files.with_parents(&self.name, Links::Follow, None)?.set(access.resolve(files)?)
        })
    }
}

choice!(Encoding { Base64 = "base64" });

arguments! {
    /// The state `file.decode`.
    pub struct Decode {
        name: PathBuf,
        encoded_data: Option<Filled>,
        contents_pillar: Option<Filled>,
        _encoding_type: Option<Encoding>,
        checksum: Algorithm = Algorithm::MD5,
    }
}

/// The bytes of base64 that may be broken into lines.
pub fn decoded(text: &str) -> Result<Vec<u8>> {
    let decoded = BASE64_STANDARD.decode(String::from_iter(text.split_whitespace()));
    decoded.map_err(|_| failure!("the data is not base64"))
}

impl State for Decode {
    fn validate(&self, _: &Context) -> Result {
        if self.encoded_data.is_some() == self.contents_pillar.is_some() {
            fail!("it needs one of 'encoded_data' and 'contents_pillar'");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let new = decoded(&match self.contents_pillar.as_deref() {
            Some(key) => {
                let text = context.pillar(key)?.filter(|value| value.as_str().is_some());
                text.ok_or_else(|| failure!("pillar has no text at '{key}'"))?.to_string()
            }
            None => self.encoded_data.as_deref().unwrap_or_default().into(),
        })?;
        let old = context.files().read_regular(&self.name)?;
        if old.as_ref() == Some(&new) {
            return Plan::unchanged(format_args!("File {} is up to date", self.name.display()));
        }
        let digest = |bytes: &Vec<u8>| self.checksum.digest(&bytes[..]);
        let changes = match old {
            // As in Salt, the preview of a new file lists no changes.
            None if context.is_preview => Map::new(),
            old => old_and_new(old.as_ref().map(digest).transpose()?, digest(&new)?),
        };
        Plan::change(format_args!("File {}", self.name.display()), "written", changes, |_| {
            Write::new(&self.name, Content::Bytes(new)).now(context)
        })
    }
}
