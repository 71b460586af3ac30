//! The functions that make, move and remove files, or change their owner and mode.

use std::path::{Path, PathBuf};

use hostctl_lowstate::{PathContext, Result, Returned, fail, failure};
use hostctl_system::files::{Access, Attributes, Links, Mode, Place, Staging};
use hostctl_value::{Value, map};

use super::ownership::Ownership;
use super::presence::Touch;
use super::relocate::Rename;
use super::tidy::{Pruned, Pruning};
use crate::arguments::{Arguments, Filled, Word};
use crate::context::Context;
use crate::function::command;
use crate::module::Module;
use crate::signature::Bound;
use crate::state::apply_now;

pub const MODULE: Module = Module {
    functions: &[
        command("file.chattr", "*files, operator=None, attributes=None", chattr),
        command("file.chgrp", "path, group", |context, arguments| {
            chown(context, arguments, Links::Follow)
        }),
        command("file.chown", "path, user, group", |context, arguments| {
            chown(context, arguments, Links::Follow)
        }),
        command(
            "file.copy",
            "src, dst, recurse=False, remove_existing=False",
            super::copying::copy,
        ),
        command("file.lchown", "path, user, group", |context, arguments| {
            chown(context, arguments, Links::Keep)
        }),
        command("file.link", "src, path", |context, arguments| {
            let target = existing(context, &arguments, "src", Links::Keep)?;
            place(context, &arguments, "path")?.make_hard_link(&target).map(|()| true.into())
        }),
        command("file.makedirs", "path, user=None, group=None, mode=None", |context, arguments| {
            // The path is that of a file, unless it ends in a slash.
            let path = arguments.get::<PathBuf>("path")?;
            let is_folder = arguments.text("path")?.ends_with('/');
            let folder = path.parent().filter(|_| !is_folder).unwrap_or(&path);
            if context.files().is_dir(folder) {
                return Ok(format!("Directory '{}' already exists", folder.display()).into());
            }
            make_folder(context, &arguments, folder).map(|()| Value::Null.into())
        }),
        command(
            "file.mkdir",
            "dir_path, user=None, group=None, mode=None",
            |context, arguments| {
                make_folder(context, &arguments, &arguments.get::<PathBuf>("dir_path")?)
                    .map(|()| true.into())
            },
        ),
        command("file.move", "src, dst, disallow_copy_and_unlink=False", r#move)
            .refusing("disallow_copy_and_unlink"),
        command("file.remove", "path", |context, arguments| {
            let found =
                context.files().existing(&arguments.get::<PathBuf>("path")?, Links::Keep)?;
            Ok(found.map(|found| found.remove()).transpose()?.is_some().into())
        }),
        command("file.rename", "src, dst", |context, arguments| {
            let (from, to) = (
                existing(context, &arguments, "src", Links::Keep)?,
                place(context, &arguments, "dst")?,
            );
            from.rename(&to).or_cannot("rename", &from.path).map(|()| true.into())
        }),
        command("file.rmdir", "path, recurse=False, verbose=False, older_than=None", rmdir),
        command("file.set_mode", "path, mode", |context, arguments| {
            let mode: Mode = arguments.get("mode")?;
            let file = existing(context, &arguments, "path", Links::Follow)?;
            file.set(Attributes { mode: Some(mode.0), ..Attributes::default() })
                .map(|()| mode.to_string().into())
        }),
        command(
            "file.symlink",
            "src, path, force=False, atomic=False, follow_symlinks=True",
            symlink,
        ),
        command("file.touch", "name, atime=None, mtime=None", |context, arguments| {
            apply_now::<Touch>(context, arguments.renamed(&[])).map(|_| true.into())
        }),
    ],
    ..Module::EMPTY
};

pub(super) fn place(context: &Context, arguments: &Bound, key: &str) -> Result<Place> {
    let path = arguments.get::<PathBuf>(key)?;
    let found = context.files().find(&path, Links::Keep)?;
    found.ok_or_else(|| failure!("there is no directory to hold {}", path.display()))
}

pub(super) fn existing(
    context: &Context,
    arguments: &Bound,
    key: &str,
    links: Links,
) -> Result<Place> {
    let path = arguments.get::<PathBuf>(key)?;
    context
        .files()
        .existing(&path, links)?
        .ok_or_else(|| failure!("there is no {}", path.display()))
}

fn access(arguments: &Bound) -> Result<Access> {
    let mode = crate::arguments::take::<Option<Filled<Mode>>>(&arguments.named, &["mode"], None)?;
    Ok(Ownership::read(&arguments.named)?.with(mode.map(|mode| mode.0)))
}

fn chown(context: &Context, arguments: Bound, links: Links) -> Result<Returned> {
    let owner = access(&arguments)?.resolve(context.files())?;
    existing(context, &arguments, "path", links)?.set(owner).map(|()| Value::Null.into())
}

fn chattr(context: &Context, arguments: Bound) -> Result<Returned> {
    let sign = match arguments["operator"].as_str() {
        Some("add") => '+',
        Some("remove") => '-',
        _ => fail!("'operator' must be add or remove"),
    };
    let chattr =
        context.program("chattr").arg(format!("{sign}{}", arguments.get::<Word>("attributes")?));
    chattr
        .arg("--")
        .args(arguments.rest.iter().map(Value::to_string))
        .finish()
        .map(|()| true.into())
}

fn make_folder(context: &Context, arguments: &Bound, path: &Path) -> Result {
    let attributes = access(arguments)?.resolve(context.files())?;
    let place = context.files().with_parents(path, Links::Follow, Some(attributes))?;
    context.files().make_folder(&place, attributes).map(drop)
}

fn r#move(context: &Context, arguments: Bound) -> Result<Returned> {
    let (from, to) =
        (existing(context, &arguments, "src", Links::Keep)?, arguments.get::<PathBuf>("dst")?);
    let name = if context.files().is_dir(&to) { to.join(&from.name) } else { to.clone() };
    let [source, name] = [&from.path, &name].map(|path| path.display().to_string());
    let comment = format!("'{source}' moved to '{}'", to.display());
    let moved = map! { "result" => true, "comment" => comment };
    if context.files().existing(&to, Links::Keep)?.is_some_and(|to| to.path == from.path) {
        return Ok(moved.into());
    }
    if (from.is_folder() || context.files().is_dir(&to)) && context.files().exists(&name) {
        fail!("{name} exists already");
    }
    apply_now::<Rename>(context, map! { "name" => name, "source" => &source, "force" => true })?;
    Ok(moved.into())
}

fn rmdir(context: &Context, arguments: Bound) -> Result<Returned> {
    let folder = Pruned::read(&arguments.renamed(&[("path", "name")]))?;
    if !context.files().is_dir(&folder.name) {
        fail!("{} is not a directory", folder.name.display());
    }
    let Pruning { deleted, errors } = folder.prune(context)?;
    let result = errors.is_empty() && (folder.recurse || !deleted.is_empty());
    let report = map! { "deleted" => deleted, "errors" => errors, "result" => result };
    Ok(if arguments.flag("verbose") { report.into() } else { result.into() })
}

fn symlink(context: &Context, arguments: Bound) -> Result<Returned> {
    let (target, place) = (Path::new(arguments.text("src")?), place(context, &arguments, "path")?);
    if place.link_target()?.as_deref() == Some(target) {
        return Ok(true.into());
    }
    if place.is_folder()
        || (place.exists() && !arguments.flag("force") && !arguments.flag("atomic"))
    {
        fail!("{} exists already", place.path.display());
    }
    let staging = Staging::beside(context.files(), &place)?;
    let link = staging.place("link")?.make_link(target)?;
    staging.commit(&link, &place).map(|()| true.into())
}
