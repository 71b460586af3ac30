//! The execution functions of `file`, and the filters that look at files.

use std::fs::Metadata;
use std::io::{BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostctl_lowstate::{Failure, Result, Returned, fail, failure};
use hostctl_system::Algorithm;
use hostctl_system::accounts::home_of;
use hostctl_system::files::{Files, Links};
use hostctl_system::processes::ChildError;
use hostctl_value::{Map, Value, map};

use crate::context::Context;
use crate::signature::Bound;
use crate::sources::{Hash, Source, looks_binary};

/// The most bytes that a function returns when no template's limit applies.
const MAX_RESULT: usize = 1 << 30;

/// The argument `path`, with a leading `~` expanded.
pub fn path(arguments: &Bound) -> Result<PathBuf> {
    let path = Path::new(arguments.text("path")?);
    Ok(path
        .strip_prefix("~")
        .ok()
        .zip(home_of(""))
        .map_or_else(|| path.into(), |(rest, home)| home.join(rest)))
}

pub fn shown(path: impl AsRef<Path>) -> Value {
    path.as_ref().to_string_lossy().as_ref().into()
}

pub fn check_size(context: &Context, size: usize) -> Result {
    match context.processes().size_limit().unwrap_or(MAX_RESULT) {
        limit if size > limit => Err(ChildError::TooLarge(limit).into()),
        _ => Ok(()),
    }
}

/// Whether `holds` is true of the argument `path`.
pub fn test(
    context: &Context,
    arguments: Bound,
    holds: fn(&Files, PathBuf) -> bool,
) -> Result<Returned> {
    Ok(holds(context.files(), path(&arguments)?).into())
}

pub fn metadata(context: &Context, arguments: &Bound) -> Result<Metadata> {
    let (files, path) = (context.files(), path(arguments)?);
    Ok(files.metadata(
        &path,
        Links::following(arguments.flag("follow_symlinks") && files.exists(&path)),
    )?)
}

pub fn get_uid(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(metadata(context, &arguments)?.uid().into())
}

pub fn get_gid(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(metadata(context, &arguments)?.gid().into())
}

/// The name of a user or a group, or its number if it has no name.
pub fn name_of(context: &Context, database: &'static str, id: u32) -> Result<Returned> {
    let entry = context.accounts().entry(database, &id.to_string())?;
    Ok(entry.map_or(id.into(), |entry| entry.field(0).into()))
}

/// A file's `user`, `group` and `mode`, as `changes` names them.
pub fn attributes_of(context: &Context, file: &Metadata) -> Map {
    let name = |database, id| name_of(context, database, id).map_or(Value::Null, |name| name.value);
    let (user, group) = (name("passwd", file.uid()), name("group", file.gid()));
    map! { "user" => user, "group" => group, "mode" => format!("{:04o}", file.mode() & 0o7777) }
}

pub fn get_user(context: &Context, arguments: Bound) -> Result<Returned> {
    name_of(context, "passwd", metadata(context, &arguments)?.uid())
}

pub fn get_group(context: &Context, arguments: Bound) -> Result<Returned> {
    name_of(context, "group", metadata(context, &arguments)?.gid())
}

pub fn get_mode(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(format!("{:04o}", metadata(context, &arguments)?.mode() & 0o7777).into())
}

pub fn readdir(context: &Context, arguments: Bound) -> Result<Returned> {
    let path = path(&arguments)?;
    if !path.is_absolute() {
        fail!("it needs an absolute path");
    }
    let names = [".".into(), "..".into()].into_iter().chain(context.files().names_in(&path)?);
    Ok(names.map(shown).collect::<Value>().into())
}

pub fn readlink(context: &Context, arguments: Bound) -> Result<Returned> {
    let (files, path) = (context.files(), path(&arguments)?);
    let target = files.read_link(&path)?;
    Ok(shown(if arguments.flag("canonicalize") { files.canonicalize(&path)? } else { target })
        .into())
}

/// The filter `list_files`: a directory and everything under it. Links are listed but not followed.
pub fn list_files(context: &Context, arguments: Bound) -> Result<Returned> {
    let (files, mut paths) = (context.files(), vec![path(&arguments)?]);
    let (mut next, mut size) = (0, 0);
    while let Some(path) = paths.get(next).cloned() {
        size += path.as_os_str().len();
        check_size(context, size)?;
        if next == 0 || !files.is_link(&path) {
            paths.extend(files.names_in(&path).into_iter().flatten().map(|name| path.join(name)));
        }
        next += 1;
    }
    Ok(paths.iter().map(shown).collect::<Value>().into())
}

fn first_bytes(context: &Context, path: &Path, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    context.files().open(path)?.take(count as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn read(context: &Context, arguments: Bound) -> Result<Returned> {
    let limit = context.processes().size_limit().unwrap_or(MAX_RESULT);
    let bytes = first_bytes(context, Path::new(arguments.text("path")?), limit + 1)?;
    check_size(context, bytes.len())?;
    if arguments.flag("binary") {
        return Ok(Value::Bytes(bytes).into());
    }
    Ok(str::from_utf8(&bytes).map_err(Failure::new)?.replace("\r\n", "\n").into())
}

pub fn is_bin_file(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(first_bytes(context, &path(&arguments)?, 2048)
        .is_ok_and(|sample| looks_binary(&sample))
        .into())
}

pub fn is_text_file(context: &Context, arguments: Bound) -> Result<Returned> {
    Ok(first_bytes(context, &path(&arguments)?, 512)
        .is_ok_and(|sample| !looks_binary(&sample))
        .into())
}

pub fn is_empty(context: &Context, arguments: Bound) -> Result<Returned> {
    let file = context.files().metadata(&path(&arguments)?, Links::Follow);
    Ok(file.is_ok_and(|file| file.len() == 0).into())
}

pub fn file_hashsum(context: &Context, arguments: Bound) -> Result<Returned> {
    let algorithm = arguments.get::<Option<Algorithm>>("form")?.unwrap_or(Algorithm::SHA256);
    let file = context.files().open(Path::new(arguments.text("path")?))?;
    Ok(algorithm.digest(BufReader::new(file))?.into())
}

pub fn check_hash(context: &Context, arguments: Bound) -> Result<Returned> {
    let hash = Hash::parse(&arguments["file_hash"].to_string())
        .ok_or_else(|| failure!("'file_hash' is not a digest"))?;
    Ok(hash.check(&Source::at(&arguments["path"].to_string())?.fetch(context)?).is_ok().into())
}
