//! The machine's packages, through apt, dnf, zypper, pacman or apk.

mod apk;
mod apt;
mod dnf;
mod manager;
mod pacman;
mod rpm;
mod rpm_version;
mod zypper;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hostctl_lowstate::{Result, failure};
pub use manager::{Database, Manager, Options, Versions};
use parking_lot::{Mutex, MutexGuard};

use crate::processes::{Processes, find_program};

/// Which package manager a machine has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Apt,
    Dnf,
    Apk,
    Zypper,
    Pacman,
}

/// Each family's `os_family` grain, the program that installs, and the one that reads its database.
const FAMILIES: [(Family, &str, &str, &str); 5] = [
    (Family::Apt, "Debian", "apt-get", "dpkg-query"),
    (Family::Dnf, "RedHat", "dnf", "rpm"),
    (Family::Apk, "Alpine", "apk", "apk"),
    (Family::Zypper, "Suse", "zypper", "rpm"),
    (Family::Pacman, "Arch", "pacman", "pacman"),
];

/// The first release of Red Hat's family that has dnf.
const FIRST_WITH_DNF: i64 = 8;

/// Whether the grains `os_family` and `osmajorrelease` name a machine whose package manager hostctl
/// drives itself.
pub fn is_native(os_family: &str, major_release: Option<i64>) -> bool {
    let has_yum =
        os_family == "RedHat" && major_release.is_some_and(|major| major < FIRST_WITH_DNF);
    !has_yum && FAMILIES.iter().any(|(_, grain, ..)| *grain == os_family)
}

impl Family {
    pub fn has_rpm(self) -> bool {
        matches!(self, Family::Dnf | Family::Zypper)
    }

    /// The family that the `os_family` grain names, or else the first whose installer is here.
    pub(crate) fn to_install(os_family: &str) -> Result<Family> {
        let named = FAMILIES.iter().find(|(_, grain, ..)| *grain == os_family);
        let found =
            || FAMILIES.iter().find(|(_, _, installer, _)| find_program(installer).is_some());
        named.or_else(found).map(|(family, ..)| *family).ok_or_else(|| {
failure!(
                "only apt, dnf, zypper, pacman and apk are built in, and this '{os_family}' machine has none of them; \
                 `hostctl plugin build --python` brings Salt's other package managers"
            )
})
    }

    /// The family whose database is to be read. The grain may describe another machine, so a family
    /// counts only if its program is here.
    pub(crate) fn to_query(os_family: &str) -> Result<Family> {
        let present = FAMILIES.iter().filter(|(.., reader)| find_program(reader).is_some());
        let best = present.min_by_key(|(_, grain, ..)| *grain != os_family);
        best.map(|(family, ..)| *family)
            .ok_or_else(|| failure!("it supports only machines with dpkg, rpm, pacman or apk"))
    }
}

/// What is remembered of the packages during one run.
#[derive(Default)]
pub(crate) struct PackageCache {
    database: Mutex<Option<Arc<Database>>>,
    is_refreshed: AtomicBool,
    busy: Mutex<()>,
}

impl PackageCache {
    pub fn invalidate(&self) {
        *self.database.lock() = None;
    }
}

/// The machine's package manager, with the run's cache of its database.
pub struct Packages<'a> {
    pub family: Family,
    pub manager: Box<dyn Manager + 'a>,
    cache: &'a PackageCache,
}

impl<'a> Packages<'a> {
    pub(crate) fn new(family: Family, processes: &'a Processes, cache: &'a PackageCache) -> Self {
        let manager: Box<dyn Manager> = match family {
            Family::Apt => Box::new(apt::Apt(processes)),
            Family::Dnf => Box::new(dnf::Dnf(processes)),
            Family::Zypper => Box::new(zypper::Zypper(processes)),
            Family::Pacman => Box::new(pacman::Pacman(processes)),
            Family::Apk => Box::new(apk::Apk(processes)),
        };
        Packages { family, manager, cache }
    }

    /// The installed packages, which are read once until [`Packages::invalidate`].
    pub fn database(&self) -> Result<Arc<Database>> {
        let mut known = self.cache.database.lock();
        let database = match known.take() {
            Some(database) => database,
            None => self.manager.read()?.into(),
        };
        Ok(known.insert(database).clone())
    }

    /// Drops the cached database, after a change of packages.
    pub fn invalidate(&self) {
        self.cache.invalidate();
    }

    /// Waits for other changes of packages to end, since a manager refuses to run twice at once.
    pub fn lock(&self) -> MutexGuard<'a, ()> {
        self.cache.busy.lock()
    }

    /// Marks the lists of available packages as stale, after a change of repositories.
    pub fn expire_lists(&self) {
        self.cache.is_refreshed.store(false, Ordering::Relaxed);
    }

    /// Whether the lists of available packages have been fetched in this run.
    pub fn is_refreshed(&self) -> bool {
        self.cache.is_refreshed.load(Ordering::Relaxed)
    }

    /// Fetches the lists of available packages. Unless `wanted` says otherwise, that is done once
    /// in a run.
    pub fn refresh(&self, wanted: Option<bool>, options: &Options) -> Result {
        if wanted.unwrap_or(!self.is_refreshed()) {
            let _busy = self.lock();
            self.manager.refresh(options)?;
            self.cache.is_refreshed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}
