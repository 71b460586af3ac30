//! `file.directory`.

use std::path::{Path, PathBuf};

use hostctl_lowstate::{Result, fail};
use hostctl_system::files::{Access, Links, Mode, Place};
use hostctl_value::{Map, Value, map};

use super::clean::{Cleaning, Pattern};
use super::ownership::Ownership;
use super::symlink::move_aside;
use crate::arguments::{Filled, arguments, at_most_one, choice};
use crate::context::Context;
use crate::plan::Plan;
use crate::state::State;

choice!(Recursion {
    User = "user",
    Group = "group",
    Mode = "mode",
    IgnoreFiles = "ignore_files",
    IgnoreDirs = "ignore_dirs",
    Silent = "silent",
});

arguments! {
    /// The state `file.directory`.
    pub struct Directory {
        name: PathBuf,
        dir_mode | mode: Option<Mode>,
        file_mode: Option<Filled<Mode>>,
        makedirs: bool,
        recurse: Vec<Recursion>,
        max_depth: Option<usize>,
        children_only: bool,
        follow_symlinks: bool,
        clean: bool,
        exclude_pat: Vec<Pattern>,
        force: bool,
        backupname: Option<Filled>,
        allow_symlink: bool = true,
    }
    with { ownership: Ownership }
}

/// One directory, without what is in it.
pub struct Folder {
    pub path: PathBuf,
    pub access: Access,
    pub makedirs: bool,
    /// Whether the owner and mode are for where a link leads, and not for the link.
    pub links: Links,
    pub keeps_link: bool,
    pub force: bool,
    pub backup: Option<String>,
}

impl Folder {
    pub fn plan<'a>(self, context: &'a Context) -> Result<Plan<'a>> {
        let subject = format!("Directory {}", self.path.display());
        let old = context.files().existing(&self.path, Links::Keep)?;
        let end = match old.clone() {
            Some(link) if link.is_link() && self.keeps_link => link.follow()?,
            other => other,
        };
        if end.as_ref().is_some_and(Place::is_folder) {
            let subject_file = if self.links == Links::Follow { end } else { old };
            let changes = self
                .access
                .lacking(context.files(), subject_file.as_ref().and_then(Place::metadata))?;
            if changes.is_empty() {
                return Plan::unchanged(format_args!("{subject} is up to date"));
            }
            return Plan::change(subject, "updated", changes, move |_| {
                context
                    .files()
                    .with_parents(&self.path, self.links, None)?
                    .set(self.access.resolve(context.files())?)
            });
        }
        if old.is_some() && !self.force && self.backup.is_none() {
            fail!(
                "{} exists and is not a directory; 'force' or 'backupname' would replace it",
                self.path.display()
            );
        }
        Plan::change(subject, "created", map! { "directory" => "new" }, move |_| {
            let attributes = self.access.resolve(context.files())?;
            let place = context.files().with_parents(
                &self.path,
                Links::Keep,
                self.makedirs.then_some(attributes),
            )?;
            match &self.backup {
                _ if !place.exists() || place.is_folder() => {}
                Some(backup) => move_aside(context, &place, backup, self.force)?,
                None => place.remove()?,
            }
            context.files().make_folder(&place, attributes)?.set(attributes)
        })
    }
}

impl Directory {
    fn recurses(&self, what: Recursion) -> bool {
        self.recurse.contains(&what)
    }

    /// The owner and mode for a file or folder inside the directory, or `None` if `recurse` ignores
    /// its kind.
    fn access_inside(&self, is_folder: bool) -> Option<Access> {
        let (mode, ignored) = match is_folder {
            true => (self.dir_mode, Recursion::IgnoreDirs),
            false => (
                self.file_mode.as_ref().map(|mode| mode.0).or(self.dir_mode),
                Recursion::IgnoreFiles,
            ),
        };
        let Access { user, group, mode } = self.ownership.with(mode);
        (!self.recurses(ignored)).then(|| Access {
            user: user.filter(|_| self.recurses(Recursion::User)),
            group: group.filter(|_| self.recurses(Recursion::Group)),
            mode: mode.filter(|_| self.recurses(Recursion::Mode)),
        })
    }

    /// Visits what is under `folder`. A folder comes after what is in it, so that its new owner
    /// cannot interfere.
    fn visit(
        &self,
        folder: &Place,
        depth: usize,
        found: &mut dyn FnMut(&Place, &Access) -> Result,
    ) -> Result {
        if self.max_depth.is_some_and(|most| depth >= most) {
            return Ok(());
        }
        for child in folder.children()? {
            let child = child?;
            self.visit(&child, depth + 1, found)?;
            let child = if self.follow_symlinks { child.follow()? } else { Some(child) };
            if let Some(child) = child.filter(Place::exists)
                && let Some(access) = self.access_inside(child.is_folder())
            {
                found(&child, &access)?;
            }
        }
        Ok(())
    }

    fn visit_contents(
        &self,
        context: &Context,
        found: &mut dyn FnMut(&Place, &Access) -> Result,
    ) -> Result {
        context
            .files()
            .existing(&self.name, Links::Follow)?
            .map_or(Ok(()), |root| self.visit(&root, 0, found))
    }

    fn plan_contents<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let mut changes = Map::new();
        self.visit_contents(context, &mut |place, access| {
            let lacking = access.lacking(context.files(), place.metadata())?;
            changes
                .extend((!lacking.is_empty()).then(|| (place.path.display().to_string(), lacking)));
            Ok(())
        })?;
        if changes.is_empty() {
            return Plan::unchanged("");
        }
        let changes = if self.recurses(Recursion::Silent) {
            let lacking = changes.values().filter_map(Value::as_map).flat_map(Map::clone);
            map! { "changed" => changes.len() }.into_iter().chain(lacking).collect()
        } else {
            changes
        };
        Plan::change("Its content", "updated", changes, |_| {
            self.visit_contents(context, &mut |place, access| {
                place.set(access.resolve(context.files())?)
            })
        })
    }
}

/// Fails if there is a file at `path`, or a link that leads to no directory.
pub fn refuse_other_than_folder(context: &Context, path: &Path) -> Result {
    if !context.files().is_dir(path) && context.files().existing(path, Links::Keep)?.is_some() {
        fail!("{} exists and is not a directory", path.display());
    }
    Ok(())
}

/// Plans the removal of the paths that no state manages.
pub fn plan_cleaning(cleaning: Cleaning) -> Result<Plan> {
    let unmanaged = cleaning.unmanaged_paths()?;
    if unmanaged.is_empty() {
        return Plan::unchanged("");
    }
    let changes = unmanaged.into_iter().map(|path| (path, "removed")).collect();
    Plan::change("It", "cleaned", changes, move |_| cleaning.remove_unmanaged())
}

/// The changes as Salt has them: each path at the top, and the last new owner and mode there too.
fn flattened(changes: &Map, is_forced: bool) -> Map {
    let inner = |key| changes.get(key).and_then(Value::as_map).into_iter().flat_map(Map::iter);
    let mut flat = Map::from_iter(is_forced.then_some(("forced", "What was there was replaced")));
    flat.extend(
        inner("removed").map(|(path, _)| (path.clone(), map! { "removed" => "Removed by clean" })),
    );
    for (path, lacking) in inner("recursion").chain(changes.iter()) {
        let Some(lacking) = lacking.as_map() else { continue };
        flat.insert(path.clone(), lacking.clone());
        flat.extend(
            ["user", "group", "mode"]
                .into_iter()
                .filter_map(|key| Some((key, lacking.get(key)?.clone()))),
        );
    }
    flat
}

impl State for Directory {
    fn validate(&self, _: &Context) -> Result {
        let Access { user, group, .. } = self.ownership.with(None);
        if (self.recurses(Recursion::User) && user.is_none())
            || (self.recurses(Recursion::Group) && group.is_none())
        {
            fail!("'recurse' names a user or a group that the state does not give");
        }
        at_most_one(&[("max_depth", self.max_depth.is_some()), ("clean", self.clean)])
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let old = context.files().existing(&self.name, Links::Keep)?;
        let keeps_link = self.allow_symlink && !self.force;
        let is_forced = self.force && old.as_ref().is_some_and(|old| !old.is_folder());
        let stays = old.is_some_and(|old| old.is_folder() || (old.is_link() && keeps_link));
        let folder = Folder {
            path: self.name.clone(),
            access: if self.children_only && stays {
                Access::default()
            } else {
                self.ownership.with(self.dir_mode)
            },
            makedirs: self.makedirs,
            links: Links::following(self.follow_symlinks),
            keeps_link,
            force: self.force,
            backup: self.backupname.as_deref().map(String::from),
        };
        let own = (self.name.display().to_string(), Ok(folder.plan(context)?));
        let mut parts = Vec::new();
        if stays && self.clean {
            let cleaning = Cleaning::new(context, &self.name, &self.exclude_pat, vec![])?;
            parts.push(("removed".into(), plan_cleaning(cleaning)));
        }
        if stays && !self.recurse.is_empty() {
            parts.push(("recursion".into(), self.plan_contents(context)));
        }
        parts.push(own);
        Ok(Plan::all(format_args!("Directory {}", self.name.display()), parts)?
            .provided(|| self.ownership.require(context))
            .also_reporting(move |changes| flattened(changes, is_forced))
            .also_reporting(|_| {
                Map::from_iter(
                    self.recurses(Recursion::Silent).then_some(("recursion", "Changes silenced")),
                )
            }))
    }
}
