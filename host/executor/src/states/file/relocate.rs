//! `file.copy` and `file.rename`.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostctl_value::{Map, map};
use rustix::io::Errno;

use crate::arguments::{Mode, arguments};
use crate::context::Context;
use crate::disk::{self, Attributes, Links, Ownership, Place, Staging};
use crate::failure::{Attempt, Result, fail, failure};
use crate::plan::{Plan, State};

/// Copies a file, a link or a tree. Each copy has its original's mode, and what `owner` leaves open
/// of its owner.
fn copy_tree(context: &Context, from: &Place, to: &Place, owner: Attributes) -> Result<Place> {
    let original = from.metadata().ok_or_else(|| failure!("{} has gone", from.path.display()))?;
    if let Some(target) = from.link_target()? {
        to.make_link(&target)?;
    } else if from.is_folder() {
        let folder = to.make_folder(context, Attributes::default())?;
        for child in from.children()? {
            let child = child?;
            copy_tree(context, &child, &folder.child(&child.name)?, owner)?;
        }
    } else {
        let mut file = to.create()?;
        io::copy(&mut from.open()?, &mut file)
            .and_then(|_| file.sync_all())
            .to("copy", &from.path)?;
    }
    let copy = to.looked_up_again()?;
    copy.set(owner.or(Attributes::of(original)))?;
    copy.set_times(Some(original.atime()), Some(original.mtime()))?;
    copy.looked_up_again()
}

fn refuse_nesting(from: &Place, to: &Place) -> Result {
    if to.path.starts_with(&from.path) || from.path.starts_with(&to.path) {
        fail!("{} and {} overlap", from.path.display(), to.path.display());
    }
    Ok(())
}

fn left_alone<'a>(name: &Path) -> Result<Plan<'a>> {
    Plan::settled(format_args!("{} exists, and 'force' is not set", name.display()))
}

fn moved(name: &Path, source: &Path) -> Map {
    map! { name.display().to_string() => source.display().to_string() }
}

arguments! {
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
            let given = self.ownership.with(self.mode).resolve(context)?;
            let uid = given.uid.unwrap_or(rustix::process::geteuid().as_raw());
            let own_gid =
                context.machine.accounts.user(&uid.to_string())?.map_or(0, |user| user.gid);
            wanted = given.or(Attributes { uid: Some(uid), gid: Some(own_gid), ..original });
        }
        let parents = self.makedirs.then(|| wanted.for_parents(self.dir_mode));
        let target = disk::make_room(context, name, Links::Keep, parents)?;
        refuse_nesting(from, &target)?;
        let staging = Staging::beside(context, &target)?;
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
        let from = Place::existing(&self.source, Links::Follow)?
            .ok_or_else(|| failure!("there is no {source}"))?;
        let inside = self.source.file_name().filter(|_| self.subdir && self.name.is_dir());
        let name = inside.map_or(self.name.clone(), |file| self.name.join(file));
        if !self.force && Place::existing(&name, Links::Keep)?.is_some() {
            return left_alone(&name);
        }
        Plan::change(source, &format!("copied to {}", name.display()), Map::new(), move |outcome| {
            outcome.changes = moved(&name, &self.source);
            self.make(context, &from, &name)
        })
    }
}

arguments! {
    pub struct Rename { name: PathBuf, source: PathBuf, force: bool, makedirs: bool }
}

impl State for Rename {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let source = self.source.display();
        let Some(from) = Place::existing(&self.source, Links::Keep)? else {
            return Plan::settled(format_args!("There is no {source} to move"));
        };
        if !self.force && Place::existing(&self.name, Links::Keep)?.is_some() {
            return left_alone(&self.name);
        }
        Plan::change(
            source,
            &format!("moved to {}", self.name.display()),
            Map::new(),
            move |outcome| {
                outcome.changes = moved(&self.name, &self.source);
                let target = disk::make_room(
                    context,
                    &self.name,
                    Links::Keep,
                    self.makedirs.then(Attributes::default),
                )?;
                refuse_nesting(&from, &target)?;
                let staging = || Staging::beside(context, &target);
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
