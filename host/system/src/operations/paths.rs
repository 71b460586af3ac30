//! The operations on names and metadata.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{self as unix, DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

use hostctl_lowstate::operation::Subject;
use rustix::fs::{Access, AtFlags, CWD, Timespec, Timestamps};
use rustix::io::Errno;

use super::answer::{Performed, bytes, checked, numbers, path};
use super::handles;

const NANOSECONDS: i64 = 1_000_000_000;

pub fn status(subject: &Subject) -> Performed {
    let file = match subject {
        Subject::Path(at) => path(at).metadata(),
        Subject::Link(at) => path(at).symlink_metadata(),
        Subject::Open(handle) => handles::file(*handle)?.metadata(),
    }?;
    let time = |seconds: i64, rest| seconds.saturating_mul(NANOSECONDS).saturating_add(rest) as u64;
    Ok(numbers([
        file.mode().into(),
        file.ino(),
        file.dev(),
        file.nlink(),
        file.uid().into(),
        file.gid().into(),
        file.size(),
        time(file.atime(), file.atime_nsec()),
        time(file.mtime(), file.mtime_nsec()),
        time(file.ctime(), file.ctime_nsec()),
        file.rdev(),
        file.blocks(),
    ]))
}

pub fn names_in(directory: &Path) -> Performed {
    fs::read_dir(directory)?.map(|entry| Ok(bytes(entry?.file_name()))).collect()
}

pub fn access(at: &Path, rights: u32) -> Performed<()> {
    checked(rustix::fs::access(at, Access::from_bits_retain(rights as _)))
}

pub fn space(at: &Path) -> Performed {
    let found = checked(rustix::fs::statvfs(at))?;
    Ok(numbers([
        found.f_bsize,
        found.f_frsize,
        found.f_blocks,
        found.f_bfree,
        found.f_bavail,
        found.f_files,
        found.f_ffree,
        found.f_favail,
        found.f_flag.bits(),
        found.f_namemax,
    ]))
}

pub fn make_directory(at: &Path, mode: u32) -> Performed<()> {
    Ok(DirBuilder::new().mode(mode).create(at)?)
}

#[cfg(target_os = "linux")]
pub fn make_node(at: &Path, mode: u32, device: u64) -> Performed<()> {
    use rustix::fs::{FileType, Mode};
    let is_regular = mode & libc::S_IFMT == 0;
    let kind = if is_regular { FileType::RegularFile } else { FileType::from_raw_mode(mode) };
    checked(rustix::fs::mknodat(CWD, at, kind, Mode::from_raw_mode(mode), device))
}

#[cfg(not(target_os = "linux"))]
pub fn make_node(_: &Path, _: u32, _: u64) -> Performed<()> {
    checked(Err(Errno::NOSYS))
}

pub fn make_link(target: &Path, at: &Path, is_symbolic: bool) -> Performed<()> {
    Ok(if is_symbolic { unix::symlink(target, at) } else { fs::hard_link(target, at) }?)
}

pub fn remove(at: &Path, is_directory: bool) -> Performed<()> {
    Ok(if is_directory { fs::remove_dir(at) } else { fs::remove_file(at) }?)
}

pub fn set_mode(subject: &Subject, mode: u32) -> Performed<()> {
    let permissions = Permissions::from_mode(mode);
    Ok(match subject {
        Subject::Link(at) if path(at).is_symlink() => return checked(Err(Errno::OPNOTSUPP)),
        Subject::Path(at) | Subject::Link(at) => fs::set_permissions(path(at), permissions),
        Subject::Open(handle) => handles::file(*handle)?.set_permissions(permissions),
    }?)
}

pub fn set_owner(subject: &Subject, uid: Option<u32>, gid: Option<u32>) -> Performed<()> {
    Ok(match subject {
        Subject::Path(at) => unix::chown(path(at), uid, gid),
        Subject::Link(at) => unix::lchown(path(at), uid, gid),
        Subject::Open(handle) => unix::fchown(&*handles::file(*handle)?, uid, gid),
    }?)
}

pub fn set_times(subject: &Subject, accessed: i64, modified: i64) -> Performed<()> {
    let time = |time: i64| Timespec {
        tv_sec: time.div_euclid(NANOSECONDS),
        tv_nsec: time.rem_euclid(NANOSECONDS) as _,
    };
    let times = &Timestamps { last_access: time(accessed), last_modification: time(modified) };
    checked(match subject {
        Subject::Path(at) => rustix::fs::utimensat(CWD, path(at), times, AtFlags::empty()),
        Subject::Link(at) => rustix::fs::utimensat(CWD, path(at), times, AtFlags::SYMLINK_NOFOLLOW),
        Subject::Open(handle) => rustix::fs::futimens(&*handles::file(*handle)?, times),
    })
}
