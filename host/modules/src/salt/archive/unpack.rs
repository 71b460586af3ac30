//! Unpacks a whole archive in private, and only then moves it into place.

use std::io;
use std::path::Path;

use hostctl_lowstate::{PathContext, Result, fail};
use hostctl_system::files::{Attributes, Content, Place};

use super::members::{self, Kind, Member};
use super::options::ToolOptions;
use crate::context::Context;

/// The place of a member under `root`. No link is followed, so none can lead a member out.
fn place_in(context: &Context, root: &Place, path: &Path) -> Result<Place> {
    path.iter().try_fold(root.clone(), |folder, name| {
        let folder = if folder.exists() {
            folder
        } else {
            context.files().make_folder(&folder, Attributes::default())?
        };
        if !folder.is_folder() {
            fail!("the archive has the member {path:?}, which is under a link or a file");
        }
        folder.child(name)
    })
}

fn attributes(
    context: &Context,
    member: &Member,
    wanted: Attributes,
    keeps_owners: bool,
) -> Result<Attributes> {
    let id = |database, (name, number): &(Option<String>, u32)| -> Result<Option<u32>> {
        let named = name.as_ref().map(|name| context.accounts().id(database, name)).transpose()?;
        Ok(named.flatten().or(Some(*number)))
    };
    let usual =
        if matches!(member.kind, Kind::Folder) { 0o777 } else { 0o666 } & !context.files().umask();
    let mut own = Attributes {
        mode: Some(member.mode.map_or(usual, |mode| mode & 0o7777)),
        ..Attributes::default()
    };
    if let Some([user, group]) = member.owner.as_ref().filter(|_| keeps_owners) {
        (own.uid, own.gid) = (id("passwd", user)?, id("group", group)?);
    }
    Ok(wanted.or(own))
}

/// Unpacks an archive into `root`, which must be a folder that nobody else can reach.
pub fn unpack(
    context: &Context,
    archive: &Content,
    options: &ToolOptions,
    root: &Place,
    owner: Attributes,
    keeps_owners: bool,
) -> Result {
    let (mut finishing, mut known) = (Vec::new(), None);
    members::visit(archive, options, &mut |member, data| {
        let place = place_in(context, root, &member.path)?;
        if place.exists() && !(place.is_folder() && matches!(member.kind, Kind::Folder)) {
            place.remove()?;
        }
        match &member.kind {
            Kind::Folder => _ = context.files().make_folder(&place, Attributes::default())?,
            Kind::Link(target) => _ = place.make_link(target)?,
            Kind::HardLink(to) => return place.make_hard_link(&place_in(context, root, to)?),
            Kind::File => {
                _ = io::copy(data, &mut place.create()?).or_cannot("unpack", &member.path)?
            }
        }
        // Looking up an owner who does not exist takes a program each time.
        let key = (member.owner.clone(), member.mode, matches!(member.kind, Kind::Folder));
        let wanted = match known.take().filter(|(other, _)| *other == key) {
            Some((_, wanted)) => wanted,
            None => attributes(context, &member, owner, keeps_owners)?,
        };
        known = Some((key, wanted));
        finishing.push((member.path, wanted, member.modified));
        Ok(())
    })?;
    // A folder may be read-only, so what is in it comes first.
    finishing.sort_by(|(left, ..), (right, ..)| right.cmp(left));
    for (path, wanted, modified) in finishing {
        let place = place_in(context, root, &path)?;
        place.set(wanted)?;
        place.set_times(modified, modified)?;
    }
    context.files().sync(root)
}

/// Moves what is in `from` into `to`. A link in `to` is followed only to a folder under `bound`.
/// With `inherits_owners`, a file takes the owner of the one that it replaces, since a zip has none.
pub fn merge(from: &Place, to: &Place, bound: &Path, inherits_owners: bool) -> Result {
    for new in from.children()? {
        let new = new?;
        let old = to.child(&new.name)?;
        let folder =
            if new.is_folder() { old.clone().follow()?.filter(Place::is_folder) } else { None };
        match folder.filter(|folder| folder.path.starts_with(bound)) {
            Some(folder) => merge(&new, &folder, bound, inherits_owners)?,
            None => {
                if old.is_folder() || (old.exists() && new.is_folder()) {
                    old.remove()?;
                }
                if inherits_owners && old.is_file() && new.is_file() {
                    let [was, is] = [&old, &new]
                        .map(|file| file.metadata().map(Attributes::of).unwrap_or_default());
                    new.set(Attributes { mode: is.mode, ..was })?;
                }
                new.rename(&old).or_cannot("replace", &old.path)?;
            }
        }
    }
    Ok(())
}
