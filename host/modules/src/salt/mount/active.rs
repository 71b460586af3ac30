//! What is mounted now, and the programs that change it.

use std::path::{Path, PathBuf};

use hostctl_lowstate::{PathContext, Result};
use hostctl_system::files::{Access, Links, to_text};
use hostctl_value::{Map, map};

use crate::context::Context;

const MOUNTS: &str = "/proc/self/mountinfo";
const SWAPS: &str = "/proc/swaps";

/// One mounted file system.
#[derive(Clone)]
pub struct Active {
    /// The mount point, with the kernel's escapes.
    pub point: String,
    pub device: String,
    pub kind: String,
    pub options: Vec<String>,
    /// The options of the file system itself, which all its mounts share.
    pub shared_options: Vec<String>,
}

/// A path as the kernel and fstab write it.
pub fn escaped(path: &str) -> String {
    path.replace("\\ ", " ").replace(' ', "\\040")
}

fn lines_of(context: &Context, path: &str) -> Result<String> {
    Ok(to_text(&context.files().read(path).or_cannot("read", path)?))
}

/// The mounts, from the oldest.
pub fn all(context: &Context) -> Result<Vec<Active>> {
    let split = |options: &str| options.split(',').map(String::from).collect();
    let parse = |line: &str| {
        let (own, shared) = line.split_once(" - ")?;
        let (own, shared) = (Vec::from_iter(own.split(' ')), Vec::from_iter(shared.split(' ')));
        Some(Active {
            point: (*own.get(4)?).into(),
            options: split(own.get(5)?),
            kind: shared[0].into(),
            device: (*shared.get(1)?).into(),
            shared_options: split(shared.get(2)?),
        })
    };
    Ok(lines_of(context, MOUNTS)?.lines().filter_map(parse).collect())
}

/// The topmost mount at a path that has no links.
pub fn at(context: &Context, point: &Path) -> Result<Option<Active>> {
    let point = escaped(&point.to_string_lossy());
    Ok(all(context)?.into_iter().rfind(|mount| mount.point == point))
}

/// A path without its links, or as it is if it does not exist.
pub fn real(context: &Context, path: impl AsRef<Path>) -> PathBuf {
    context.files().canonicalize(path.as_ref()).unwrap_or_else(|_| path.as_ref().into())
}

impl Active {
    /// The file behind a loop device, or else the device.
    pub fn origin(&self, context: &Context) -> String {
        let backing = self.device.strip_prefix("/dev/").and_then(|name| {
            lines_of(context, &format!("/sys/block/{name}/loop/backing_file")).ok()
        });
        backing.map_or(self.device.clone(), |file| file.trim_end().into())
    }
}

/// The swap areas in use, by path.
pub fn swaps(context: &Context) -> Result<Map> {
    let parse = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [name, kind, size, used, priority] => Some((
            name.to_owned(),
            map! { "type" => kind, "size" => size, "used" => used, "priority" => priority },
        )),
        _ => None,
    };
    Ok(lines_of(context, SWAPS)?.lines().skip(1).filter_map(parse).collect())
}

/// A file system to mount, and where.
pub struct Mounting<'a> {
    pub point: &'a Path,
    pub device: &'a str,
    pub kind: &'a str,
    pub options: Vec<String>,
    /// The user who mounts it, and who owns a mount point that is made.
    pub user: Option<&'a str>,
}

impl Mounting<'_> {
    pub fn make_point(&self, context: &Context) -> Result {
        let owner = Access { user: self.user.map(String::from), ..Access::default() };
        let owner = owner.resolve(context.files())?;
        let place = context.files().with_parents(self.point, Links::Follow, Some(owner))?;
        if place.exists() { Ok(()) } else { context.files().make_folder(&place, owner).map(drop) }
    }

    pub fn mount(&self, context: &Context, again: bool) -> Result {
        let options = self.options.iter().map(String::as_str).chain(again.then_some("remount"));
        let options = Vec::from_iter(options).join(",");
        let mount = context.program("mount").run_by(self.user);
        mount
            .option("-o", Some(options).filter(|options| !options.is_empty()))
            .option("-t", Some(self.kind).filter(|kind| !kind.is_empty()))
            .args(["--", self.device])
            .arg(self.point)
            .finish()
    }
}

pub fn unmount(context: &Context, what: &Path, user: Option<&str>, is_lazy: bool) -> Result {
    context.program("umount").run_by(user).flag("-l", is_lazy).arg("--").arg(what).finish()
}
