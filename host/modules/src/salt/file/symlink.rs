//! `file.symlink`.

use std::path::{Path, PathBuf};

use hostctl_data::path::normalize;
use hostctl_lowstate::{PathContext, Result, fail};
use hostctl_system::files::{Access, Attributes, Links, Mode, Place, Staging};
use hostctl_value::map;

use super::ownership::Ownership;
use crate::arguments::{Filled, Phrase, arguments};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

arguments! {
    /// The state `file.symlink`.
    #[derive(Clone)]
    pub struct Symlink {
        name: PathBuf,
        target: Phrase,
        force: bool,
        atomic: bool,
        backupname: Option<Filled>,
        makedirs: bool,
        /// The mode of the directories that `makedirs` makes.
        mode: Option<Mode>,
        inherit_user_and_group: bool,
    }
    with { ownership: Ownership }
    ignoring "disallow_copy_and_unlink follow_symlinks"
}

/// Renames what is in the way to `backup`. A plain name is in the same directory.
pub fn move_aside(context: &Context, place: &Place, backup: &str, force: bool) -> Result {
    let path = place.path.with_file_name("").join(backup);
    if Path::new(&normalize(&place.path.to_string_lossy()))
        .starts_with(normalize(&path.to_string_lossy()))
    {
        fail!("the backup {} is, or holds, what it would back up", path.display());
    }
    let aside = context.files().with_parents(&path, Links::Keep, None)?;
    if aside.exists() && !force {
        fail!("the backup {} exists already, and 'force' is not set", path.display());
    }
    aside.remove()?;
    place.rename(&aside).or_cannot("move aside", &place.path)
}

impl Symlink {
    /// The link's owner and group. Unless the state says otherwise, a link belongs to whoever runs
    /// hostctl, and to its user's group.
    fn access(&self, context: &Context, old: Option<&Place>) -> Result<Access> {
        let mut access = self.ownership.with(None);
        let inherited = old.filter(|old| old.is_link() && self.inherit_user_and_group);
        let inherited = inherited.and_then(Place::metadata).map(Attributes::of).unwrap_or_default();
        let own_uid = || inherited.uid.unwrap_or(hostctl_system::accounts::own_uid()).to_string();
        let user = context.accounts().user(access.user.get_or_insert_with(own_uid))?;
        access.group =
            access.group.or(inherited.gid.or(user.map(|user| user.gid)).map(|gid| gid.to_string()));
        Ok(access)
    }

    pub fn plan<'a>(self, context: &'a Context) -> Result<Plan<'a>> {
        let (name, old) =
            (self.name.display().to_string(), context.files().existing(&self.name, Links::Keep)?);
        let subject = format!("Link {name} -> {}", &*self.target);
        let access = self.access(context, old.as_ref())?;
        let target = old.as_ref().map(Place::link_target).transpose()?.flatten();
        if target
            .as_ref()
            .is_some_and(|target| normalize(&target.to_string_lossy()) == normalize(&self.target))
        {
            let changes =
                access.lacking(context.files(), old.as_ref().and_then(Place::metadata))?;
            if changes.is_empty() {
                return Plan::unchanged(format_args!("{subject} is up to date"));
            }
            return Plan::change(
                subject,
                "given its owner",
                map! { "ownership" => changes },
                move |_| {
                    context
                        .files()
                        .with_parents(&self.name, Links::Keep, None)?
                        .set(access.resolve(context.files())?)
                },
            );
        }
        let is_blocked = old.is_some() && target.is_none();
        let replaces_file = self.atomic && !old.as_ref().is_some_and(Place::is_folder);
        if is_blocked && !self.force && !replaces_file && self.backupname.is_none() {
            fail!("{name} exists and is not a link; 'force' or 'backupname' would replace it");
        }
        Plan::change(subject, "made", map! { "new" => name }, move |_| {
            let attributes = self
                .access(context, context.files().existing(&self.name, Links::Keep)?.as_ref())?
                .resolve(context.files())?;
            let parents = self.makedirs.then(|| attributes.for_parents(self.mode));
            let place = context.files().with_parents(&self.name, Links::Keep, parents)?;
            let staging = Staging::beside(context.files(), &place)?;
            let link = staging.place("link")?.make_link(Path::new(&*self.target))?;
            link.set(attributes)?;
            if let Some(backup) = self.backupname.as_ref().filter(|_| is_blocked) {
                move_aside(context, &place, backup, self.force)?;
            }
            staging.commit(&link, &place)
        })
    }
}

impl State for Symlink {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.clone().plan(context)
    }
}
