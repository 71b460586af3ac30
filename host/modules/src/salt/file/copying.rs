//! The function `file.copy`.

use std::os::unix::fs::MetadataExt;

use hostctl_lowstate::{Result, Returned, fail, failure};
use hostctl_system::files::{Attributes, Content, Links, Place, Staging};

use super::changing::{existing, place};
use super::relocate::copy_tree;
use super::write::Write;
use crate::context::Context;
use crate::signature::Bound;

/// As in Salt, only the copy itself gets the original's owner and mode. What is inside a directory
/// gets the usual ones, except that `remove_existing` keeps its modes and times.
pub fn copy(context: &Context, arguments: Bound) -> Result<Returned> {
    let from = existing(context, &arguments, "src", Links::Follow)?;
    let to = place(context, &arguments, "dst")?.follow()?;
    let to = to.ok_or_else(|| failure!("'dst' leads nowhere"))?;
    if from.is_folder() && !arguments.flag("recurse") {
        fail!("{} is a directory, and 'recurse' is not set", from.path.display());
    }
    if to.path.starts_with(&from.path) || from.path.starts_with(&to.path) && from.is_folder() {
        fail!("{} and {} overlap", from.path.display(), to.path.display());
    }
    if !from.is_folder() {
        return copy_file(context, &from, &to).map(|()| true.into());
    }
    let is_anew = arguments.flag("remove_existing");
    if is_anew && to.is_folder() {
        to.remove()?;
    }
    // The original's mode comes first, so that a private directory is never open to others.
    let original = from.metadata().map(Attributes::of).unwrap_or_default();
    let to = folder(
        context,
        &to.refreshed()?,
        Attributes { mode: original.mode, ..Attributes::default() },
    )?;
    overlay(context, &from, &to, is_anew)?;
    to.set(original).map(|()| true.into())
}

fn copy_file(context: &Context, from: &Place, to: &Place) -> Result {
    if to.is_folder() {
        fail!("{} is a directory", to.path.display());
    }
    let staging = Staging::beside(context.files(), to)?;
    let copy = copy_tree(context, from, &staging.place("copy")?, Attributes::default())?;
    copy.set_times(None, None)?;
    staging.commit(&copy, to)
}

fn folder(context: &Context, place: &Place, attributes: Attributes) -> Result<Place> {
    if place.exists() && !place.is_folder() {
        fail!("{} is not a directory", place.path.display());
    }
    context.files().make_folder(place, attributes)
}

/// Lays a folder's files over those in the folder `to`.
fn overlay(context: &Context, from: &Place, to: &Place, keeps_modes: bool) -> Result {
    for child in from.children()? {
        let child = child?;
        let (target, is_link) = (to.child(&child.name)?, child.is_link());
        let nowhere = failure!("{} leads nowhere", child.path.display());
        let Some(child) = child.follow()?.filter(Place::exists) else { return Err(nowhere) };
        match (child.is_folder(), is_link) {
            (true, true) if keeps_modes => {
                fail!("{} would be the copy of a link to a directory", target.path.display())
            }
            // Salt passes over a link to a directory.
            (true, true) => continue,
            (true, false) => overlay(
                context,
                &child,
                &folder(context, &target, Attributes::default())?,
                keeps_modes,
            )?,
            (false, _) => {
                let content = Content::File(child.open()?);
                Write::new(&target.path, content).showing(false).now(context)?;
            }
        }
        if let Some(original) = child.metadata().filter(|_| keeps_modes) {
            let copy = target.refreshed()?;
            copy.set(Attributes { mode: Attributes::of(original).mode, ..Attributes::default() })?;
            copy.set_times(Some(original.atime()), Some(original.mtime()))?;
        }
    }
    Ok(())
}
