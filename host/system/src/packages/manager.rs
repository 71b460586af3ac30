//! What each package manager must do.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hostctl_lowstate::Result;
use hostctl_value::Map;

use crate::files::{Content, Links, Place};

/// Versions, by package name.
pub type Versions = BTreeMap<String, String>;

/// What the package database says.
#[derive(Default)]
pub struct Database {
    /// The installed versions. Several of one package, such as the kernel, are joined by commas.
    pub installed: Versions,
    /// Maps a name with its architecture to the name that `installed` has for it.
    pub aliases: BTreeMap<String, String>,
    /// Packages of which only the configuration is left.
    pub remnants: BTreeSet<String>,
    pub held: BTreeSet<String>,
}

impl Database {
    /// The name by which this database knows a package, which may be given with its architecture.
    pub fn own_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.aliases.get(name).map_or(name, String::as_str)
    }

    pub fn version(&self, name: &str) -> Option<&String> {
        self.installed.get(self.own_name(name))
    }

    pub fn is_held(&self, name: &str) -> bool {
        self.held.contains(self.own_name(name))
    }
}

/// The options of an installation. A manager ignores those that it has no use for.
#[derive(Default)]
pub struct Options {
    pub fromrepo: Option<String>,
    pub enablerepo: Vec<String>,
    pub disablerepo: Vec<String>,
    pub skip_verify: bool,
    pub install_recommends: Option<bool>,
    pub force_conf_new: bool,
    pub env: Map,
}

/// The text of one of a manager's own files, if it exists.
pub(super) fn read_text(path: &Path) -> Result<Option<String>> {
    let place = Place::existing(path, Links::Follow)?;
    place.map(|place| Content::File(place.open()?).into_text(path)).transpose()
}

/// A package manager's commands.
pub trait Manager {
    /// Reads the package database.
    fn read(&self) -> Result<Database>;
    /// Fetches the lists of available packages.
    fn refresh(&self, options: &Options) -> Result;
    /// The target that tells `install` to take one version of a package.
    fn pin(&self, name: &str, version: &str) -> String;
    /// Installs, upgrades or downgrades packages, and with `again` reinstalls them. Each target is
    /// a name, a pin, or the path of a package.
    fn install(&self, targets: &[String], options: &Options, again: bool) -> Result;
    fn remove(&self, names: &[String], purge: bool) -> Result;
    /// The newer versions that the repositories have of installed packages. `whole` counts those
    /// that would add or remove others.
    fn upgrades(&self, options: &Options, whole: bool) -> Result<Versions>;
    /// The newer versions of these installed packages, which `install` would give them.
    fn newer(&self, _: &[&str], options: &Options) -> Result<Versions> {
        self.upgrades(options, true)
    }

    /// Every version of a package that the repositories have.
    fn available(&self, name: &str, options: &Options) -> Result<Vec<String>>;

    /// [`Manager::available`], from the newest and each once.
    fn newest_first(&self, name: &str, options: &Options) -> Result<Vec<String>> {
        let mut sorted = Vec::<String>::new();
        for version in self.available(name, options)? {
            let newer = sorted.iter().try_fold(0, |count, other| {
                Result::Ok(count + usize::from(self.compare(other, &version)?.is_gt()))
            })?;
            sorted.insert(newer, version);
        }
        sorted.dedup();
        Ok(sorted)
    }

    /// The version that `install` would give a package that is not installed.
    fn candidate(&self, name: &str, options: &Options) -> Result<Option<String>> {
        Ok(self.newest_first(name, options)?.into_iter().next())
    }

    fn upgrade(&self, options: &Options, whole: bool) -> Result;
    fn hold(&self, names: &[String], held: bool) -> Result;
    /// Compares two versions by this manager's rules.
    fn compare(&self, left: &str, right: &str) -> Result<Ordering>;
    /// The extension that a package file must have.
    fn extension(&self) -> &'static str;
    fn version_of_file(&self, file: &Path) -> Result<String>;
}
