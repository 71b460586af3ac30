//! `file.copy` and `file.rename`.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostctl_lowstate::{PathContext, Result, fail, failure};
use hostctl_system::files::{Attributes, Links, Mode, Place, Staging};
use hostctl_value::{Map, map};
use rustix::io::Errno;

use super::functions::attributes_of;
use super::ownership::Ownership;
use crate::arguments::arguments;
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

/// Copies a file, a link or a tree. Each copy has its original's mode, and what `owner` leaves open
/// of its owner.
pub fn copy_tree(context: &Context, from: &Place, to: &Place, owner: Attributes) -> Result<Place> {
    let original = from.metadata().ok_or_else(|| failure!("{} has gone", from.path.display()))?;
    if let Some(target) = from.link_target()? {
        to.make_link(&target)?;
    } else if from.is_folder() {
        let folder = context.files().make_folder(to, Attributes::default())?;
        for child in from.children()? {
            let child = child?;
            copy_tree(context, &child, &folder.child(&child.name)?, owner)?;
        }
    } else {
        let mut file = to.create()?;
        io::copy(&mut from.open()?, &mut file)
            .and_then(|_| file.sync_all())
            .or_cannot("copy", &from.path)?;
    }
    let copy = to.refreshed()?;
    copy.set(owner.or(Attributes::of(original)))?;
    copy.set_times(Some(original.atime()), Some(original.mtime()))?;
    copy.refreshed()
}

fn refuse_nesting(from: &Place, to: &Place) -> Result {
    if to.path.starts_with(&from.path) || from.path.starts_with(&to.path) {
        fail!("{} and {} overlap", from.path.display(), to.path.display());
    }
    Ok(())
}

fn left_alone<'a>(name: &Path) -> Result<Plan<'a>> {
    Plan::unchanged(format_args!("{} exists, and 'force' is not set", name.display()))
}

fn moved(name: &Path, source: &Path) -> Map {
    map! { name.display().to_string() => source.display().to_string() }
}

arguments! {
    /// The state `file.copy`.
    pub struct Copy {
        name: PathBuf,
        source: PathBuf,
        force: bool,
        makedirs: bool,
        preserve: bool,
        mode: Option<Mode>,
        dir_mode: Option<Mode>,
        subdir: bool,
    }
    with { ownership: Ownership }
}

impl Copy {
    fn make(&self, context: &Context, from: &Place, name: &Path) -> Result {
        let original = from.metadata().map(Attributes::of).unwrap_or_default();
        let mut wanted = original;
        if !self.preserve {
            let given = self.ownership.with(self.mode).resolve(context.files())?;
            let uid = given.uid.unwrap_or(hostctl_system::accounts::own_uid());
            // Salt finds the group of a user who is given by name, and not by number.
            let is_by_number = context.given("user").is_some_and(|user| user.as_int().is_some());
            let user = context.accounts().user(&uid.to_string())?.filter(|_| !is_by_number);
            let own_gid = user.map_or(0, |user| user.gid);
            wanted = given.or(Attributes { uid: Some(uid), gid: Some(own_gid), ..original });
        }
        let parents = self.makedirs.then(|| wanted.for_parents(self.dir_mode));
        let target = context.files().with_parents(name, Links::Keep, parents)?;
        refuse_nesting(from, &target)?;
        let staging = Staging::beside(context.files(), &target)?;
        let copy =
            copy_tree(context, from, &staging.place("copy")?, Attributes { mode: None, ..wanted })?;
        copy.set(wanted)?;
        copy.set_times(None, None)?;
        staging.commit(&copy, &target)
    }
}

impl State for Copy {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let source = self.source.display();
        let from = context
            .files()
            .existing(&self.source, Links::Follow)?
            .ok_or_else(|| failure!("there is no {source}"))?;
        let inside =
            self.source.file_name().filter(|_| self.subdir && context.files().is_dir(&self.name));
        let name = inside.map_or(self.name.clone(), |file| self.name.join(file));
        if !self.preserve && !context.is_preview {
            self.ownership.require(context)?;
        }
        if !self.force && context.files().existing(&name, Links::Keep)?.is_some() {
            return left_alone(&name);
        }
        if from.is_folder() && context.files().is_file(&name) {
            fail!("{source} is a directory, and {} is a file", name.display());
        }
        Plan::change(source, &format!("copied to {}", name.display()), Map::new(), move |outcome| {
            outcome.changes = moved(&name, &self.source);
            self.make(context, &from, &name)?;
            let copy = context.files().metadata(&name, Links::Keep).ok();
            outcome
                .changes
                .extend(copy.map(|copy| attributes_of(context, &copy)).unwrap_or_default());
            Ok(())
        })
    }
}

arguments! {
    /// The state `file.rename`.
    pub struct Rename { name: PathBuf, source: PathBuf, force: bool, makedirs: bool }
}

impl State for Rename {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let source = self.source.display();
        let Some(from) = context.files().existing(&self.source, Links::Keep)? else {
            return Plan::unchanged(format_args!("There is no {source} to move"));
        };
        if !self.force && context.files().existing(&self.name, Links::Keep)?.is_some() {
            return left_alone(&self.name);
        }
        Plan::change(
            source,
            &format!("moved to {}", self.name.display()),
            Map::new(),
            move |outcome| {
                outcome.changes = moved(&self.name, &self.source);
                let target = context.files().with_parents(
                    &self.name,
                    Links::Keep,
                    self.makedirs.then(Attributes::default),
                )?;
                refuse_nesting(&from, &target)?;
                let staging = || Staging::beside(context.files(), &target);
                match from.rename(&target) {
                    Ok(()) => Ok(()),
                    Err(Errno::XDEV) => {
                        let staging = staging()?;
                        let copy = copy_tree(
                            context,
                            &from,
                            &staging.place("copy")?,
                            Attributes::default(),
                        )?;
                        staging.commit(&copy, &target).and_then(|()| from.remove())
                    }
                    Err(_) => staging()?.commit(&from, &target),
                }
            },
        )
    }
}
