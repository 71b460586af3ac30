//! The functions that describe a file or search it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hostctl_lowstate::{Result, Returned, fail, failure};
use hostctl_system::Algorithm;
use hostctl_system::files::Links;
use hostctl_value::{Map, Value, map};
use rustix::fs::{Access, FileType};

use super::edit::{by_line, finds};
use super::functions::{file_hashsum, metadata, name_of, path};
use super::replace::{RegexFlags, compile};
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::signature::Bound;

pub const MODULE: Module = Module {
    functions: &[
        probe("file.access", "path, mode", access),
        command("file.contains", "path, text", |context, arguments| {
            let wanted = arguments.get::<String>("text")?;
            Ok(text(context, &arguments)?.is_some_and(|text| text.contains(wanted.trim())).into())
        }),
        command("file.contains_regex", "path, regex", |context, arguments| {
            let regex = by_line(arguments.text("regex")?)?;
            Ok(text(context, &arguments)?.map_or(Ok(false), |text| finds(&regex, &text))?.into())
        }),
        // Its `grep` reads files, and its `delete` removes them.
        command("file.find", "path, *args, **kwargs", super::find::find),
        command("file.get_hash", "path, form='sha256', chunk_size=65536", file_hashsum),
        command("file.get_sum", "path, form='sha256'", file_hashsum),
        probe("file.gid_to_group", "gid", |context, arguments| {
            name_of(context, "group", arguments.get("gid")?)
        }),
        command("file.grep", "path, pattern, *opts", |context, arguments| {
            let grep = context.program("grep").args(arguments.rest.iter().map(Value::to_string));
            Ok(grep
                .args(["-e", arguments.text("pattern")?, "--"])
                .arg(path(&arguments)?)
                .report()?
                .into())
        }),
        probe("file.group_to_gid", "group", |context, arguments| {
            id_of(context, "group", &arguments["group"])
        }),
        probe("file.is_blkdev", "name", |context, arguments| {
            is_kind(context, arguments, FileType::BlockDevice)
        }),
        probe("file.is_chrdev", "name", |context, arguments| {
            is_kind(context, arguments, FileType::CharacterDevice)
        }),
        probe("file.is_fifo", "name", |context, arguments| {
            is_kind(context, arguments, FileType::Fifo)
        }),
        probe("file.is_hardlink", "path", |context, arguments| {
            let file = context.files().metadata(&path(&arguments)?, Links::Keep);
            Ok(file.is_ok_and(|file| file.nlink() > 1).into())
        }),
        probe("file.lstat", "path", lstat),
        probe("file.path_exists_glob", "path", |context, arguments| {
            Ok((!context.files().glob(&path(&arguments)?.to_string_lossy())?.is_empty()).into())
        }),
        command(
            "file.search",
            "path, pattern, flags=8, bufsize=1, ignore_if_missing=False, multiline=False",
            search,
        ),
        // With `hash_type`, it tells what a file holds.
        command("file.stats", "path, hash_type=None, follow_symlinks=True", stats),
        probe("file.statvfs", "path", statvfs),
        probe("file.uid_to_user", "uid", |context, arguments| {
            name_of(context, "passwd", arguments.get("uid")?)
        }),
        probe("file.user_to_uid", "user", |context, arguments| match &arguments["user"] {
            Value::Null => Ok(hostctl_system::accounts::own_uid().into()),
            user => id_of(context, "passwd", user),
        }),
    ],
    ..Module::EMPTY
};

fn text(context: &Context, arguments: &Bound) -> Result<Option<String>> {
    context.files().read_text(&path(arguments)?)
}

pub fn search(context: &Context, arguments: Bound) -> Result<Returned> {
    let mut flags: Vec<RegexFlags> = arguments.get("flags")?;
    if arguments.named.flag("multiline") {
        flags.extend(crate::arguments::Argument::read(&"m".into()));
    }
    let regex = compile(arguments.text("pattern")?, &flags, false)?;
    match text(context, &arguments)? {
        Some(text) => Ok(finds(&regex, &text)?.into()),
        None if arguments.flag("ignore_if_missing") => Ok(false.into()),
        None => fail!("there is no file {}", path(&arguments)?.display()),
    }
}

fn access(context: &Context, arguments: Bound) -> Result<Returned> {
    let ways = [
        ("f", Access::EXISTS),
        ("r", Access::READ_OK),
        ("w", Access::WRITE_OK),
        ("x", Access::EXEC_OK),
    ];
    let way = ways.into_iter().find(|(letter, _)| arguments["mode"].as_str() == Some(letter));
    let (_, way) = way.ok_or_else(|| failure!("'mode' must be f, r, w or x"))?;
    Ok(context.files().permits(&path(&arguments)?, way).into())
}

/// The number of a user or a group, or empty text if there is no such name.
fn id_of(context: &Context, database: &'static str, name: &Value) -> Result<Returned> {
    let id = match name {
        Value::Int(_) => return Ok(name.clone().into()),
        Value::Null => None,
        _ => context.accounts().id(database, &name.to_string())?,
    };
    Ok(id.map_or("".into(), Returned::from))
}

pub fn kind_of(file: &Metadata) -> FileType {
    FileType::from_raw_mode(file.mode() as _)
}

fn is_kind(context: &Context, arguments: Bound, kind: FileType) -> Result<Returned> {
    let file = context.files().metadata(Path::new(arguments.text("name")?), Links::Follow);
    Ok(file.is_ok_and(|file| kind_of(&file) == kind).into())
}

/// The times of access, change and modification, in seconds.
fn times(file: &Metadata) -> [Value; 3] {
    let all = [
        (file.atime(), file.atime_nsec()),
        (file.ctime(), file.ctime_nsec()),
        (file.mtime(), file.mtime_nsec()),
    ];
    all.map(|(seconds, nanoseconds)| Value::Float(seconds as f64 + nanoseconds as f64 * 1e-9))
}

fn lstat(context: &Context, arguments: Bound) -> Result<Returned> {
    let Ok(file) = context.files().metadata(&path(&arguments)?, Links::Keep) else {
        return Ok(Map::new().into());
    };
    let mut fields = map! {
        "st_gid" => file.gid(), "st_mode" => file.mode(), "st_nlink" => file.nlink() as i64,
        "st_size" => file.len() as i64, "st_uid" => file.uid(),
    };
    fields.extend(["st_atime", "st_ctime", "st_mtime"].into_iter().zip(times(&file)));
    Ok(fields.into())
}

fn stats(context: &Context, arguments: Bound) -> Result<Returned> {
    let (file, path) = (metadata(context, &arguments)?, path(&arguments)?);
    let kind = match kind_of(&file) {
        FileType::Directory => "dir",
        FileType::CharacterDevice => "char",
        FileType::BlockDevice => "block",
        FileType::Symlink => "link",
        FileType::Fifo => "pipe",
        FileType::Socket => "socket",
        _ => "file",
    };
    let target = context.files().canonicalize(&path).or_else(|_| {
        context.files().read_link(&path).map(|target| path.with_file_name("").join(target))
    });
    let mut fields = map! {
        "inode" => file.ino() as i64, "uid" => file.uid(), "gid" => file.gid(),
        "user" => name_of(context, "passwd", file.uid())?.value,
        "group" => name_of(context, "group", file.gid())?.value,
        "size" => file.len() as i64, "mode" => format!("{:04o}", file.mode() & 0o7777),
        "type" => kind, "target" => target?.display().to_string(),
    };
    fields.extend(["atime", "ctime", "mtime"].into_iter().zip(times(&file)));
    if let Some(algorithm) = arguments.get::<Option<Algorithm>>("hash_type")? {
        fields.insert(
            "sum",
            algorithm.digest(std::io::BufReader::new(context.files().open(&path)?))?,
        );
    }
    Ok(fields.into())
}

fn statvfs(context: &Context, arguments: Bound) -> Result<Returned> {
    let found = context.files().statistics(&path(&arguments)?)?;
    let fields = [
        ("f_bavail", found.f_bavail),
        ("f_bfree", found.f_bfree),
        ("f_blocks", found.f_blocks),
        ("f_bsize", found.f_bsize),
        ("f_favail", found.f_favail),
        ("f_ffree", found.f_ffree),
        ("f_files", found.f_files),
        ("f_flag", found.f_flag.bits()),
        ("f_frsize", found.f_frsize),
        ("f_namemax", found.f_namemax),
    ];
    Ok(Map::from_iter(fields.map(|(name, number)| (name, number as i64))).into())
}
