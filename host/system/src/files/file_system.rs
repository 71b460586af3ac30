//! Finds files by path.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostctl_lowstate::{PathContext, Result, Settings, fail, failure};

use super::attributes::Attributes;
use super::content::Content;
use super::journal::Journal;
use super::place::{Links, Place};
use super::{kernel, text};
use crate::accounts::Accounts;

/// The machine's file system.
///
/// A change starts from a [`Place`], whose lookup refuses planted links. The methods that take a
/// plain path only answer questions, and follow links as any program would.
#[derive(Clone)]
pub struct Files {
    pub(crate) umask: u32,
    pub(crate) accounts: Arc<Accounts>,
    pub(super) journal: Arc<Journal>,
}

impl Files {
    pub(crate) fn new(accounts: Arc<Accounts>, umask: u32) -> Files {
        Files { umask, accounts, journal: Arc::default() }
    }

    /// The umask of new files.
    pub fn umask(&self) -> u32 {
        self.umask
    }

    /// Takes the lock that lets one run go at a time, until the last clone of this value is
    /// dropped. It does nothing if the lock is held already.
    pub fn lock_for_run(&self, settings: &Settings) -> Result {
        self.journal.begin(settings)
    }

    /// The place of `path`, whether or not a file is there. `None` if a folder above it is missing.
    pub fn find(&self, path: &Path, links: Links) -> Result<Option<Place>> {
        Place::find(path, links)
    }

    /// The place of `path`, if a file is there.
    pub fn existing(&self, path: &Path, links: Links) -> Result<Option<Place>> {
        Place::existing(path, links)
    }

    /// The place of `path`, once the folders above it exist. With `make`, those that are missing
    /// are made with these attributes.
    pub fn with_parents(
        &self,
        path: &Path,
        links: Links,
        make: Option<Attributes>,
    ) -> Result<Place> {
        if let Some(place) = Place::find(path, links)? {
            return Ok(place);
        }
        let parent = path.parent().unwrap_or(path);
        let missing =
            || failure!("there is no directory to hold {}; is 'makedirs' missing?", path.display());
        let attributes = make.ok_or_else(missing)?;
        self.make_folder(&self.with_parents(parent, Links::Follow, make)?, attributes)?;
        Place::find(path, links)?
            .ok_or_else(|| failure!("{} leads to a directory that does not exist", path.display()))
    }

    /// Makes a folder at `place`. One that is already there is left as it is.
    pub fn make_folder(&self, place: &Place, attributes: Attributes) -> Result<Place> {
        place.make_folder(attributes, self.umask)
    }

    /// The bytes of a regular file, or `None` if there is no such file.
    pub fn read_regular(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let Some(place) = Place::existing(path, Links::Follow)? else { return Ok(None) };
        Content::File(place.open()?).bytes().or_cannot("read", path).map(Some)
    }

    /// The text of a file, or `None` if there is no such file. Stray bytes are kept, as
    /// [`text::to_text`] says.
    pub fn read_text(&self, path: &Path) -> Result<Option<String>> {
        let Some(bytes) = self.read_regular(path)? else { return Ok(None) };
        // A line that is added to UTF-16 would spoil the rest.
        if bytes.contains(&0) && str::from_utf8(&bytes).is_err() {
            fail!("{} is not text", path.display());
        }
        Ok(Some(text::to_text(&bytes)))
    }

    /// Writes to a file of the kernel, such as one in `/proc/sys`, which cannot be replaced.
    pub fn write_in_place(&self, path: &Path, text: &str) -> io::Result<()> {
        fs::write(path, text)
    }

    /// Waits until all that was written to the file system of `place` is on its disk.
    pub fn sync(&self, place: &Place) -> Result {
        kernel::sync_file_system(place.open()?).or_cannot("write", &place.path)
    }

    /// Opens a regular file for reading. Opening a pipe or a device could wait for ever.
    pub fn open(&self, path: &Path) -> Result<File> {
        if !path.metadata()?.is_file() {
            fail!("that is not a regular file");
        }
        Ok(File::open(path)?)
    }

    pub fn read(&self, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    pub fn metadata(&self, path: &Path, links: Links) -> io::Result<Metadata> {
        if links == Links::Follow { path.metadata() } else { path.symlink_metadata() }
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().exists()
    }

    pub fn is_file(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().is_file()
    }

    pub fn is_dir(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().is_dir()
    }

    pub fn is_link(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().is_symlink()
    }

    pub fn read_link(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        path.as_ref().read_link()
    }

    pub fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        path.canonicalize()
    }

    /// The paths that match a glob, in order. A wildcard does not match a leading dot.
    pub fn glob(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let found = glob::glob_with(pattern, options);
        Ok(found.map_err(|cause| failure!("the glob is not valid: {cause}"))?.flatten().collect())
    }

    /// The sizes and counts of the file system that holds `path`.
    pub fn statistics(&self, path: &Path) -> Result<rustix::fs::StatVfs> {
        rustix::fs::statvfs(path).or_cannot("look at", path)
    }

    /// Whether this process may use `path` in all these ways.
    pub fn permits(&self, path: &Path, ways: rustix::fs::Access) -> bool {
        rustix::fs::access(path, ways).is_ok()
    }

    /// The names in a directory, in the kernel's order.
    pub fn names_in(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).collect()
    }
}
