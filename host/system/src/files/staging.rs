//! A private folder in which something new is made whole, before it takes the old one's place in
//! one step. Nobody else can open what is in it, whatever its mode.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostctl_lowstate::{PathContext, Result, fail};
use rustix::fs::{self, XattrFlags};
use rustix::io::Errno;

use super::attributes::Attributes;
use super::content::Content;
use super::file_system::Files;
use super::journal::STAGING_PREFIX;
use super::place::{Links, Place};

/// The kernel's limit on an extended attribute's value, and on the list of their names.
const MAX_XATTR: usize = 1 << 16;

/// A private staging folder, which is removed with its contents when this is dropped.
pub struct Staging(Place);

impl Staging {
    /// Makes a staging folder beside `target`, and so on the same file system.
    pub fn beside(files: &Files, target: &Place) -> Result<Staging> {
        let place = target.sibling(format!("{STAGING_PREFIX}{:016x}", fastrand::u64(..)))?;
        files.journal.note(place.path.as_os_str());
        fs::mkdirat(&place.folder.handle, &place.name, fs::Mode::RWXU)
            .or_cannot("write", &target.path)?;
        let place = place.refreshed()?;
        // Whoever owns the parent could have swapped it for a folder of their own.
        let made = &place.node()?.metadata;
        if !made.is_dir() || made.uid() != rustix::process::geteuid().as_raw() {
            fail!("cannot make a private folder beside {}", target.path.display());
        }
        Ok(Staging(place))
    }

    /// Makes a staging folder in the system's temporary directory.
    pub fn temporary(files: &Files) -> Result<Staging> {
        let path = std::env::temp_dir().join("scratch");
        Staging::beside(files, &files.with_parents(&path, Links::Keep, None)?)
    }

    /// Makes a file with no name, for content of any size. /tmp is often in memory, so it is the
    /// last choice.
    pub fn unnamed_file(files: &Files) -> Result<File> {
        let on_disk = || {
            let place = files.find("/var/tmp/scratch".as_ref(), Links::Keep).ok()??;
            Staging::beside(files, &place).ok()
        };
        let staging = std::env::var_os("TMPDIR").is_none().then(on_disk).flatten();
        staging.map_or_else(|| Staging::temporary(files), Ok)?.place("content")?.create()
    }

    /// Copies a prepared file directly into `folder`, for a checker that reads the files beside it.
    pub fn expose(files: &Files, new: &Place, folder: &Path) -> Result<Staging> {
        let staging =
            Staging::beside(files, &files.with_parents(&folder.join("x"), Links::Keep, None)?)?;
        let copy =
            staging.prepare(files, new, "", &Content::File(new.open()?), Attributes::default())?;
        let mut name = staging.0.name.clone();
        name.push(&new.name);
        let exposed = staging.0.sibling(name)?;
        files.journal.note(exposed.path.as_os_str());
        staging.commit(&copy, &exposed)?;
        exposed.refreshed().map(Staging)
    }

    pub fn folder(&self) -> &Place {
        &self.0
    }

    pub fn place(&self, name: impl AsRef<OsStr>) -> Result<Place> {
        self.0.child(name)
    }

    /// Writes a file into the staging folder for a program to read, and gives its path.
    pub fn put(&self, name: impl AsRef<OsStr>, content: &Content) -> Result<PathBuf> {
        let place = self.place(name)?;
        io::copy(&mut content.reader().or_cannot("read", &place.path)?, &mut place.create()?)
            .or_cannot("write", &place.path)?;
        Ok(place.path)
    }

    /// Writes a new version of `target` in the staging folder. It has the old one's owner, mode and
    /// extended attributes, except where `wanted` says otherwise.
    pub fn prepare(
        &self,
        files: &Files,
        target: &Place,
        suffix: &str,
        content: &Content,
        wanted: Attributes,
    ) -> Result<Place> {
        let new = self.place(format!("new{suffix}"))?;
        let mut file = new.create()?;
        content
            .reader()
            .and_then(|mut reader| io::copy(&mut reader, &mut file))
            .or_cannot("write", &target.path)?;
        let old = target.metadata().filter(|old| old.is_file());
        let fresh = Attributes { mode: Some(0o666 & !files.umask), ..Attributes::default() };
        let wanted = wanted.or(old.map_or(fresh, Attributes::of));
        new.refreshed()?.set(Attributes { mode: None, ..wanted })?;
        if old.is_some() {
            copy_extended_attributes(&target.open()?, &file)
                .or_cannot("keep the attributes of", &target.path)?;
        }
        new.refreshed()?.set(wanted)?;
        file.sync_all().or_cannot("write", &target.path)?;
        new.refreshed()
    }

    /// Moves `new` to `target`. Whatever was there, even a folder, is gone afterwards.
    pub fn commit(self, new: &Place, target: &Place) -> Result {
        match new.rename(target) {
            // In a container, /etc/hosts and its kin are mount points, which cannot be replaced.
            Err(Errno::BUSY) if target.is_file() && new.is_file() => overwrite(new, target),
            Err(Errno::ISDIR | Errno::NOTDIR | Errno::NOTEMPTY | Errno::EXIST) => {
                let old = self.place("old")?;
                target.rename(&old).or_cannot("replace", &target.path)?;
                new.rename(target)
                    .inspect_err(|_| _ = old.rename(target))
                    .or_cannot("replace", &target.path)
            }
            renamed => renamed.or_cannot("replace", &target.path),
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        _ = self.0.remove();
    }
}

fn overwrite(new: &Place, target: &Place) -> Result {
    let made = &new.node()?.metadata;
    target.set(Attributes::of(made))?;
    let flags = fs::OFlags::WRONLY | fs::OFlags::NOFOLLOW | fs::OFlags::CLOEXEC;
    let mut file = File::from(
        fs::openat(&target.folder.handle, &target.name, flags, fs::Mode::empty())
            .or_cannot("write", &target.path)?,
    );
    io::copy(&mut new.open()?, &mut file)
        .and_then(|size| file.set_len(size))
        .or_cannot("write", &target.path)
}

fn copy_extended_attributes(old: &File, new: &File) -> rustix::io::Result<()> {
    let (mut names, mut value) = (vec![0u8; MAX_XATTR], vec![0u8; MAX_XATTR]);
    let length = match fs::flistxattr(old, &mut names[..]) {
        Err(Errno::NOTSUP) => return Ok(()),
        listed => listed?,
    };
    // The folder's default ACL must not open the file to more users than the old one had.
    _ = fs::fremovexattr(new, "system.posix_acl_access");
    // The last two sign the old content.
    let is_kept = |name: &&[u8]| !matches!(*name, b"" | b"security.ima" | b"security.evm");
    for name in names[..length].split(|byte| *byte == 0).filter(is_kept) {
        let size = fs::fgetxattr(old, name, &mut value[..])?;
        fs::fsetxattr(new, name, &value[..size], XattrFlags::empty())?;
    }
    Ok(())
}
