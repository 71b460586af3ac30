//! Questions about the machine's own files.

use std::fs::{self, File, Metadata};
use std::io::{BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostctl_value::Value;

use crate::call::{on_by_default, text};
use crate::{Algorithm, Arguments, CallError, accounts};

fn expand_home(path: &Value) -> Result<PathBuf, CallError> {
    let path = Path::new(text(path)?);
    Ok(path
        .strip_prefix("~")
        .ok()
        .zip(std::env::home_dir())
        .map_or_else(|| path.into(), |(rest, home)| home.join(rest)))
}

fn only_path(arguments: &Arguments) -> Result<PathBuf, CallError> {
    expand_home(&arguments.bind(["path"])?[0])
}

fn shown(path: &Path) -> Value {
    path.to_string_lossy().as_ref().into()
}

pub fn test(arguments: Arguments, holds: fn(&Path) -> bool) -> Result<Value, CallError> {
    Ok(holds(&only_path(&arguments)?).into())
}

fn metadata(arguments: &Arguments) -> Result<Metadata, CallError> {
    let [path, follow_links] = arguments.bind(["path", "follow_symlinks?"])?;
    let path = expand_home(&path)?;
    Ok(if on_by_default(&follow_links) && path.exists() {
        path.metadata()
    } else {
        path.symlink_metadata()
    }?)
}

/// An owner without a name is given by number.
pub fn owner(arguments: Arguments, wanted: &str) -> Result<Value, CallError> {
    let file = metadata(&arguments)?;
    let (database, id) =
        if wanted.starts_with('u') { ("passwd", file.uid()) } else { ("group", file.gid()) };
    if wanted.ends_with("id") {
        return Ok(id.into());
    }
    Ok(accounts::entries(database, &[&id.to_string()], arguments.time_limit)?
        .first()
        .map_or(id.into(), |entry| entry.field(0).into()))
}

pub fn mode(arguments: Arguments) -> Result<Value, CallError> {
    Ok(format!("{:04o}", metadata(&arguments)?.mode() & 0o7777).into())
}

pub fn names_in_directory(arguments: Arguments) -> Result<Value, CallError> {
    let path = Some(only_path(&arguments)?).filter(|path| path.is_absolute());
    let names = fs::read_dir(path.ok_or_else(|| CallError::other("it needs an absolute path"))?)?;
    [Ok(".".into()), Ok("..".into())]
        .into_iter()
        .chain(names.map(|entry| Ok(shown(entry?.file_name().as_ref()))))
        .collect()
}

pub fn link_target(arguments: Arguments) -> Result<Value, CallError> {
    let [path, resolve] = arguments.bind(["path", "canonicalize?"])?;
    let target = expand_home(&path)?.read_link()?;
    Ok(shown(&if resolve.is_truthy() { expand_home(&path)?.canonicalize()? } else { target }))
}

pub fn current_alternative(arguments: Arguments) -> Result<Value, CallError> {
    let [name] = arguments.bind(["name"])?;
    Ok(fs::read_link(format!("/etc/alternatives/{}", text(&name)?))
        .map_or(false.into(), |target| shown(&target)))
}

/// The directory and everything under it. Links are listed but not followed.
pub fn tree(arguments: Arguments) -> Result<Value, CallError> {
    let mut paths = vec![only_path(&arguments)?];
    let (mut next, mut size) = (0, 0);
    while let Some(path) = paths.get(next) {
        size += path.as_os_str().len();
        if size > arguments.size_limit {
            return Err(CallError::TooLarge(arguments.size_limit));
        }
        let entries = (next == 0 || !path.is_symlink())
            .then(|| fs::read_dir(path))
            .into_iter()
            .flatten()
            .flatten();
        paths.extend(entries.flatten().map(|entry| entry.path()));
        next += 1;
    }
    Ok(paths.iter().map(|path| shown(path)).collect())
}

/// Opening a pipe or a device could wait for ever.
fn open(path: &Path) -> Result<File, CallError> {
    if !path.metadata()?.is_file() {
        return Err(CallError::other("that is not a regular file"));
    }
    Ok(File::open(path)?)
}

fn first_bytes(path: &Path, count: usize) -> Result<Vec<u8>, CallError> {
    let mut bytes = Vec::new();
    open(path)?.take(count as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn content(arguments: Arguments) -> Result<Value, CallError> {
    let [path, binary] = arguments.bind(["path", "binary?"])?;
    let bytes = first_bytes(Path::new(text(&path)?), arguments.size_limit + 1)?;
    if bytes.len() > arguments.size_limit {
        return Err(CallError::TooLarge(arguments.size_limit));
    }
    if binary.is_truthy() {
        return Ok(Value::Bytes(bytes));
    }
    Ok(str::from_utf8(&bytes).map_err(CallError::other)?.replace("\r\n", "\n").into())
}

/// Salt's rule: a NUL, or more than three in ten bytes that text does not have.
fn looks_binary(sample: &[u8]) -> bool {
    let is_utf8 = str::from_utf8(sample).err().is_none_or(|error| error.error_len().is_none());
    let is_odd = |byte: &&u8| {
        if byte.is_ascii() {
            byte.is_ascii_control() && !b"\n\r\t\x0c\x08".contains(byte)
        } else {
            !is_utf8
        }
    };
    sample.contains(&0) || sample.iter().filter(is_odd).count() * 10 > sample.len() * 3
}

pub fn is_binary(arguments: Arguments) -> Result<Value, CallError> {
    Ok(first_bytes(&only_path(&arguments)?, 2048).is_ok_and(|sample| looks_binary(&sample)).into())
}

pub fn is_text(arguments: Arguments) -> Result<Value, CallError> {
    Ok(first_bytes(&only_path(&arguments)?, 512).is_ok_and(|sample| !looks_binary(&sample)).into())
}

pub fn digest(arguments: Arguments) -> Result<Value, CallError> {
    let [path, form] = arguments.bind(["path", "form?"])?;
    let wanted = form.as_str().unwrap_or("sha256");
    let algorithm = Algorithm::ALL.into_iter().find(|algorithm| algorithm.name == wanted);
    let algorithm = algorithm.ok_or_else(|| {
        CallError::other(format!("it supports {}", Algorithm::ALL.map(|each| each.name).join(", ")))
    })?;
    Ok(algorithm.digest(BufReader::new(open(Path::new(text(&path)?))?))?.into())
}
