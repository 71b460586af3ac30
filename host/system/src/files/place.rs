//! Walks a path one name at a time, and refuses links that another user could have planted.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use hostctl_lowstate::{PathContext, Result, fail, failure};
use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;

use super::attributes::Attributes;
use super::kernel;

/// The kernel's own limits on links and on a path's length. The second also bounds recursion.
const MAX_LINKS: usize = 40;
const MAX_PATH: usize = 4096;

/// What to do when the last name of a path is a link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Follow,
    Keep,
}

impl Links {
    pub fn following(follow: bool) -> Links {
        if follow { Links::Follow } else { Links::Keep }
    }
}

/// An `O_PATH` handle on a file, with the file's metadata.
pub(super) struct Node {
    pub handle: File,
    pub metadata: Metadata,
    /// The file's path, with no link before its last name.
    path: PathBuf,
}

/// A name in a folder, and what was there when it was looked up.
#[derive(Clone)]
pub struct Place {
    pub(super) folder: Rc<Node>,
    pub(super) entry: Option<Rc<Node>>,
    pub name: OsString,
    /// The place's path, with no link before its last name.
    pub path: PathBuf,
}

/// Whether `uid` is neither root nor whoever runs hostctl.
fn is_other_user(uid: u32) -> bool {
    uid != 0 && uid != rustix::process::geteuid().as_raw()
}

fn open_node(
    folder: impl std::os::fd::AsFd,
    name: &OsStr,
    path: &Path,
) -> Result<Option<Rc<Node>>> {
    let flags = kernel::HANDLE_ONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = match fs::openat(folder, name, flags, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(None),
        opened => File::from(opened.or_cannot("look at", path)?),
    };
    let metadata = handle.metadata().or_cannot("look at", path)?;
    Ok(Some(Rc::new(Node { handle, metadata, path: path.into() })))
}

/// Opens the folder that holds `path`, if no link leads to it. That is so for most paths, and the
/// kernel can confirm it in one call.
fn linkless_folder(path: &Path) -> Option<Rc<Node>> {
    let is_plain = |folder: &&Path| folder.is_absolute() && folder.iter().all(|name| name != "..");
    let path = path.parent().filter(is_plain)?;
    let flags = kernel::HANDLE_ONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let handle = kernel::open_without_links(path, flags)?;
    Some(Rc::new(Node { metadata: handle.metadata().ok()?, handle, path: path.into() }))
}

impl Place {
    /// The place of `path`, or `None` if a folder that leads to it is missing.
    pub(crate) fn find(path: &Path, links: Links) -> Result<Option<Place>> {
        match linkless_folder(path).zip(path.file_name()) {
            Some((folder, name)) => Place::itself(folder).walk(name.as_ref(), links, &mut 0),
            None => Place::root()?.walk(path, links, &mut 0),
        }
    }

    pub(crate) fn existing(path: &Path, links: Links) -> Result<Option<Place>> {
        Ok(Place::find(path, links)?.filter(Place::exists))
    }

    fn root() -> Result<Place> {
        let path = Path::new("/");
        let root =
            open_node(fs::CWD, path.as_os_str(), path)?.ok_or_else(|| failure!("/ is missing"))?;
        Ok(Place::itself(root))
    }

    fn itself(folder: Rc<Node>) -> Place {
        Place { path: folder.path.clone(), entry: Some(folder.clone()), folder, name: ".".into() }
    }

    fn inside(folder: &Rc<Node>, name: &OsStr) -> Result<Place> {
        let path = match name.as_bytes() {
            b"." => folder.path.clone(),
            b".." => folder.path.parent().unwrap_or(&folder.path).into(),
            _ => folder.path.join(name),
        };
        if path.as_os_str().len() > MAX_PATH {
            return Err(Errno::NAMETOOLONG).or_cannot("look at", &path);
        }
        let entry = open_node(&folder.handle, name, &path)?;
        Ok(Place { folder: folder.clone(), entry, name: name.into(), path })
    }

    fn walk(mut self, path: &Path, links: Links, hops: &mut usize) -> Result<Option<Place>> {
        for component in path.components() {
            self = match (component, self.follow_counting(hops)?) {
                (Component::RootDir, _) => Place::root()?,
                (_, Some(folder)) if folder.is_folder() => folder.child(component.as_os_str())?,
                _ => return Ok(None),
            };
        }
        if links == Links::Follow { self.follow_counting(hops) } else { Ok(Some(self)) }
    }

    /// The place that this link leads to, or this place if it is not a link. `None` if a folder on
    /// the way is missing.
    pub fn follow(self) -> Result<Option<Place>> {
        self.follow_counting(&mut 0)
    }

    /// Follows a link, and counts it in `hops`. A link that another user owns, or whose folder one
    /// owns, may lead only to what is theirs.
    fn follow_counting(self, hops: &mut usize) -> Result<Option<Place>> {
        let (Some(link), Some(target)) = (self.metadata(), self.link_target()?) else {
            return Ok(Some(self));
        };
        *hops += 1;
        if *hops > MAX_LINKS {
            return Err(Errno::LOOP).or_cannot("follow", &self.path);
        }
        let end = Place::itself(self.folder.clone()).walk(&target, Links::Follow, hops)?;
        let owner = end.as_ref().map(|end| end.metadata().unwrap_or(&end.folder.metadata).uid());
        let mut link_owners = [link.uid(), self.folder.metadata.uid()].into_iter();
        if let Some(link_owner) =
            link_owners.find(|uid| is_other_user(*uid) && owner.is_some_and(|owner| owner != *uid))
        {
            fail!(
                "the link {} is not followed: user {link_owner} could have planted it, and does not own what it leads to",
                self.path.display()
            );
        }
        Ok(end)
    }

    pub fn metadata(&self) -> Option<&Metadata> {
        self.entry.as_ref().map(|entry| &entry.metadata)
    }

    pub fn exists(&self) -> bool {
        self.entry.is_some()
    }

    pub fn is_folder(&self) -> bool {
        self.metadata().is_some_and(Metadata::is_dir)
    }

    pub fn is_file(&self) -> bool {
        self.metadata().is_some_and(Metadata::is_file)
    }

    pub fn is_link(&self) -> bool {
        self.metadata().is_some_and(Metadata::is_symlink)
    }

    pub fn link_target(&self) -> Result<Option<PathBuf>> {
        let Some(link) = self.entry.as_ref().filter(|_| self.is_link()) else { return Ok(None) };
        let target =
            fs::readlinkat(&link.handle, "", vec![]).or_cannot("read the link", &self.path)?;
        Ok(Some(OsString::from_vec(target.into_bytes()).into()))
    }

    pub(super) fn node(&self) -> Result<&Rc<Node>> {
        self.entry.as_ref().ok_or_else(|| failure!("{} does not exist", self.path.display()))
    }

    pub fn child(&self, name: impl AsRef<OsStr>) -> Result<Place> {
        Place::inside(self.node()?, name.as_ref())
    }

    pub fn sibling(&self, name: impl AsRef<OsStr>) -> Result<Place> {
        Place::inside(&self.folder, name.as_ref())
    }

    /// The same place, looked up again.
    pub fn refreshed(&self) -> Result<Place> {
        self.sibling(&self.name)
    }

    /// The places in this folder, in order of name. Anything but a folder has none.
    pub fn children(&self) -> Result<impl Iterator<Item = Result<Place>>> {
        let mut names = Vec::new();
        if self.is_folder() {
            for entry in fs::Dir::new(self.open()?).or_cannot("list", &self.path)? {
                names.push(
                    OsStr::from_bytes(entry.or_cannot("list", &self.path)?.file_name().to_bytes())
                        .to_owned(),
                );
            }
        }
        names.retain(|name| name != "." && name != "..");
        names.sort();
        Ok(names.into_iter().map(|name| self.child(name)))
    }

    /// Opens a regular file or a folder for reading. Opening a pipe or a device could wait for
    /// ever.
    pub fn open(&self) -> Result<File> {
        let seen = &self.node()?.metadata;
        if !seen.is_file() && !seen.is_dir() {
            fail!("{} is not a regular file", self.path.display());
        }
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(
            fs::openat(&self.folder.handle, &self.name, flags, Mode::empty())
                .or_cannot("open", &self.path)?,
        );
        let opened = file.metadata().or_cannot("open", &self.path)?;
        if (opened.dev(), opened.ino()) != (seen.dev(), seen.ino()) {
            fail!("{} was replaced while it was being read", self.path.display());
        }
        Ok(file)
    }

    /// Creates an empty file that only its owner can open.
    pub fn create(&self) -> Result<File> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let made = fs::openat(&self.folder.handle, &self.name, flags, Mode::RUSR | Mode::WUSR);
        Ok(made.or_cannot("create", &self.path)?.into())
    }

    pub(super) fn make_folder(&self, attributes: Attributes, umask: u32) -> Result<Place> {
        let mode = attributes.mode.unwrap_or(0o777 & !umask);
        let made = fs::mkdirat(&self.folder.handle, &self.name, kernel::mode(mode & 0o777));
        let place = self.refreshed()?;
        if made == Err(Errno::EXIST) && place.is_folder() {
            return Ok(place);
        }
        made.or_cannot("make the directory", &self.path)?;
        let inherited = place.node()?.metadata.mode() & 0o2000;
        place.set(Attributes { mode: attributes.mode.or(Some(mode | inherited)), ..attributes })?;
        place.refreshed()
    }

    pub fn make_link(&self, target: &Path) -> Result<Place> {
        fs::symlinkat(target, &self.folder.handle, &self.name)
            .or_cannot("make the link", &self.path)?;
        self.refreshed()
    }

    pub fn make_hard_link(&self, to: &Place) -> Result {
        fs::linkat(&to.folder.handle, &to.name, &self.folder.handle, &self.name, AtFlags::empty())
            .or_cannot("make the link", &self.path)
    }

    /// Makes a device or a pipe that nobody can open yet. `device` is its major and minor number.
    pub fn make_node(&self, kind: fs::FileType, device: (u32, u32)) -> Result<Place> {
        kernel::make_node(&self.folder.handle, self.name.as_ref(), kind, device)
            .or_cannot("make", &self.path)?;
        self.refreshed()
    }

    /// Removes this folder, if it is empty.
    pub fn remove_empty(&self) -> Result {
        fs::unlinkat(&self.folder.handle, &self.name, AtFlags::REMOVEDIR)
            .or_cannot("remove", &self.path)
    }

    /// Removes what is here, with all that is in it. No link is followed.
    pub fn remove(&self) -> Result {
        if self.name == "." || self.name == ".." {
            fail!("{} is not removed: its path must end in its own name", self.path.display());
        }
        self.children()?.try_for_each(|child| child?.remove())?;
        let flags = if self.is_folder() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        match fs::unlinkat(&self.folder.handle, &self.name, flags) {
            Err(Errno::NOENT) => Ok(()),
            removed => removed.or_cannot("remove", &self.path),
        }
    }

    pub fn rename(&self, to: &Place) -> rustix::io::Result<()> {
        fs::renameat(&self.folder.handle, &self.name, &to.folder.handle, &to.name)
    }

    /// Sets the access and modification times, in seconds since 1970. `None` is the current time.
    pub fn set_times(&self, accessed: Option<i64>, modified: Option<i64>) -> Result {
        let time = |seconds: Option<i64>| fs::Timespec {
            tv_sec: seconds.unwrap_or_default(),
            tv_nsec: if seconds.is_some() { 0 } else { fs::UTIME_NOW },
        };
        let times =
            fs::Timestamps { last_access: time(accessed), last_modification: time(modified) };
        fs::utimensat(&self.folder.handle, &self.name, &times, AtFlags::SYMLINK_NOFOLLOW)
            .or_cannot("set the times of", &self.path)
    }
}

impl Place {
    /// Whether this is a hard link to someone else's file, in a folder of another user.
    pub(super) fn may_be_planted(&self) -> bool {
        let folder_owner = self.folder.metadata.uid();
        let is_foreign_link =
            |file: &Metadata| !file.is_dir() && file.nlink() > 1 && file.uid() != folder_owner;
        is_other_user(folder_owner) && self.metadata().is_some_and(is_foreign_link)
    }

    /// Sets the owner, group and mode. A link itself is changed, never what it leads to.
    pub fn set(&self, wanted: Attributes) -> Result {
        let node = self.node()?;
        let (old, folder_owner) = (&node.metadata, self.folder.metadata.uid());
        let (uid, gid) = (
            wanted.uid.filter(|uid| *uid != old.uid()),
            wanted.gid.filter(|gid| *gid != old.gid()),
        );
        let (old_mode, new_owner) = (old.mode() & 0o7777, uid.is_some() || gid.is_some());
        let mode = wanted.mode.unwrap_or(old_mode);
        if !new_owner && (mode == old_mode || old.is_symlink()) {
            return Ok(());
        }
        if self.may_be_planted() {
            fail!(
                "{} is not changed: it is a hard link that user {folder_owner} could have planted",
                self.path.display()
            );
        }
        if new_owner {
            // The new owner must not get the old mode's rights, even for a moment.
            if mode & old_mode != old_mode {
                self.set_mode(mode & old_mode)?;
            }
            let flags = kernel::ON_HANDLE | AtFlags::SYMLINK_NOFOLLOW;
            fs::chownat(&node.handle, "", uid.map(Uid::from_raw), gid.map(Gid::from_raw), flags)
                .or_cannot("change the owner of", &self.path)?;
        }
        // A change of owner clears the set-id bits.
        self.set_mode(mode)
    }

    fn set_mode(&self, mode: u32) -> Result {
        let mode = kernel::mode(mode);
        match self.open() {
            Ok(file) => fs::fchmod(file, mode),
            Err(_) if self.is_link() => Ok(()),
            // For a socket, or a file that its owner cannot read. A chroot may lack /proc.
            Err(_) => fs::chmod(format!("/proc/self/fd/{}", self.node()?.handle.as_raw_fd()), mode),
        }
        .or_cannot("change the mode of", &self.path)
    }
}
