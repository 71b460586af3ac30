//! Walks a path one name at a time, and refuses links that another user could have planted.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::{Attributes, kernel};
use crate::context::Context;
use crate::failure::{Attempt, Result, fail, failure};

/// The kernel's own limits. The second also bounds recursion.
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

/// An `O_PATH` handle.
pub(super) struct Node {
    pub handle: File,
    pub metadata: Metadata,
    /// With no link in it.
    path: PathBuf,
}

/// A name in a folder, and what was there when it was looked up.
#[derive(Clone)]
pub struct Place {
    pub(super) folder: Rc<Node>,
    pub(super) entry: Option<Rc<Node>>,
    pub name: OsString,
    /// With no link before its last name.
    pub path: PathBuf,
}

/// Neither root nor whoever runs hostctl.
pub(super) fn is_stranger(uid: u32) -> bool {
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
        opened => File::from(opened.to("look at", path)?),
    };
    let metadata = handle.metadata().to("look at", path)?;
    Ok(Some(Rc::new(Node { handle, metadata, path: path.into() })))
}

/// Most paths have no link before their last name, which the kernel can confirm in one call.
fn linkless_folder(path: &Path) -> Option<Rc<Node>> {
    let is_plain = |folder: &&Path| folder.is_absolute() && folder.iter().all(|name| name != "..");
    let path = path.parent().filter(is_plain)?;
    let flags = kernel::HANDLE_ONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let handle = kernel::open_without_links(path, flags)?;
    Some(Rc::new(Node { metadata: handle.metadata().ok()?, handle, path: path.into() }))
}

impl Place {
    /// Nothing, if a folder that leads to it is missing.
    pub fn find(path: &Path, links: Links) -> Result<Option<Place>> {
        match linkless_folder(path).zip(path.file_name()) {
            Some((folder, name)) => Place::itself(folder).walk(name.as_ref(), links, &mut 0),
            None => Place::root()?.walk(path, links, &mut 0),
        }
    }

    pub fn existing(path: &Path, links: Links) -> Result<Option<Place>> {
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
            return Err(Errno::NAMETOOLONG).to("look at", &path);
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

    /// Where it leads, if it is a link.
    pub fn follow(self) -> Result<Option<Place>> {
        self.follow_counting(&mut 0)
    }

    /// A link that a stranger owns, or whose folder one owns, may lead only to what is theirs.
    fn follow_counting(self, hops: &mut usize) -> Result<Option<Place>> {
        let (Some(link), Some(target)) = (self.metadata(), self.link_target()?) else {
            return Ok(Some(self));
        };
        *hops += 1;
        if *hops > MAX_LINKS {
            return Err(Errno::LOOP).to("follow", &self.path);
        }
        let end = Place::itself(self.folder.clone()).walk(&target, Links::Follow, hops)?;
        let owner = end.as_ref().map(|end| end.metadata().unwrap_or(&end.folder.metadata).uid());
        let mut planters = [link.uid(), self.folder.metadata.uid()].into_iter();
        if let Some(planter) =
            planters.find(|uid| is_stranger(*uid) && owner.is_some_and(|owner| owner != *uid))
        {
            fail!(
                "the link {} is not followed: user {planter} could have planted it, and does not own what it leads to",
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
        let target = fs::readlinkat(&link.handle, "", vec![]).to("read the link", &self.path)?;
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

    pub fn looked_up_again(&self) -> Result<Place> {
        self.sibling(&self.name)
    }

    /// In order of name. Anything but a folder has none.
    pub fn children(&self) -> Result<impl Iterator<Item = Result<Place>>> {
        let mut names = Vec::new();
        if self.is_folder() {
            for entry in fs::Dir::new(self.open()?).to("list", &self.path)? {
                names.push(
                    OsStr::from_bytes(entry.to("list", &self.path)?.file_name().to_bytes())
                        .to_owned(),
                );
            }
        }
        names.retain(|name| name != "." && name != "..");
        names.sort();
        Ok(names.into_iter().map(|name| self.child(name)))
    }

    /// For reading. Opening a pipe or a device could wait for ever.
    pub fn open(&self) -> Result<File> {
        let seen = &self.node()?.metadata;
        if !seen.is_file() && !seen.is_dir() {
            fail!("{} is not a regular file", self.path.display());
        }
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(
            fs::openat(&self.folder.handle, &self.name, flags, Mode::empty())
                .to("open", &self.path)?,
        );
        let opened = file.metadata().to("open", &self.path)?;
        if (opened.dev(), opened.ino()) != (seen.dev(), seen.ino()) {
            fail!("{} was replaced while it was being read", self.path.display());
        }
        Ok(file)
    }

    /// An empty file that only its owner can open.
    pub fn create(&self) -> Result<File> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let made = fs::openat(&self.folder.handle, &self.name, flags, Mode::RUSR | Mode::WUSR);
        Ok(made.to("create", &self.path)?.into())
    }

    /// One that is already there is left as it is.
    pub fn make_folder(&self, context: &Context, attributes: Attributes) -> Result<Place> {
        let mode = attributes.mode.unwrap_or(0o777 & !context.umask);
        let made = fs::mkdirat(&self.folder.handle, &self.name, kernel::mode(mode & 0o777));
        let place = self.looked_up_again()?;
        if made == Err(Errno::EXIST) && place.is_folder() {
            return Ok(place);
        }
        made.to("make the directory", &self.path)?;
        let inherited = place.node()?.metadata.mode() & 0o2000;
        place.set(Attributes { mode: attributes.mode.or(Some(mode | inherited)), ..attributes })?;
        place.looked_up_again()
    }

    pub fn make_link(&self, target: &Path) -> Result<Place> {
        fs::symlinkat(target, &self.folder.handle, &self.name).to("make the link", &self.path)?;
        self.looked_up_again()
    }

    pub fn make_hard_link(&self, to: &Place) -> Result {
        fs::linkat(&to.folder.handle, &to.name, &self.folder.handle, &self.name, AtFlags::empty())
            .to("make the link", &self.path)
    }

    /// With all that is in it. No link is followed.
    pub fn remove(&self) -> Result {
        if self.name == "." || self.name == ".." {
            fail!("{} is not removed: its path must end in its own name", self.path.display());
        }
        self.children()?.try_for_each(|child| child?.remove())?;
        let flags = if self.is_folder() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        match fs::unlinkat(&self.folder.handle, &self.name, flags) {
            Err(Errno::NOENT) => Ok(()),
            removed => removed.to("remove", &self.path),
        }
    }

    pub fn rename(&self, to: &Place) -> rustix::io::Result<()> {
        fs::renameat(&self.folder.handle, &self.name, &to.folder.handle, &to.name)
    }

    /// Seconds since 1970, or nothing for now.
    pub fn set_times(&self, accessed: Option<i64>, modified: Option<i64>) -> Result {
        let time = |seconds: Option<i64>| fs::Timespec {
            tv_sec: seconds.unwrap_or_default(),
            tv_nsec: if seconds.is_some() { 0 } else { fs::UTIME_NOW },
        };
        let times =
            fs::Timestamps { last_access: time(accessed), last_modification: time(modified) };
        fs::utimensat(&self.folder.handle, &self.name, &times, AtFlags::SYMLINK_NOFOLLOW)
            .to("set the times of", &self.path)
    }
}
