//! Everything that touches a machine. Functions and states reach it through one value, [`System`].
//!
//! A `System` is always the machine that this process runs on. A target is reached by running the
//! same modules inside the helper there, so no module knows where the controller is.

pub mod accounts;
mod digest;
pub mod files;
mod grains;
pub mod init;
pub mod network;
pub mod operations;
pub mod packages;
pub mod processes;

use std::sync::{Arc, LazyLock};

use accounts::Accounts;
pub use digest::Algorithm;
use files::Files;
pub use grains::{SALT_VERSION, SLOW_GRAINS, fqdn, quick_grains, slow_grains};
use hostctl_lowstate::{CommandLimits, Result};
use init::Init;
use packages::{Family, PackageCache, Packages};
use processes::Processes;

/// The process's umask. The only portable way to read it is to set it, which two threads must not
/// do at once.
static UMASK: LazyLock<u32> = LazyLock::new(|| {
    let umask = rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
    rustix::process::umask(umask);
    umask.as_raw_mode() as _
});

/// A machine's files, processes, accounts, packages and init system. Clones share their caches and
/// the run's journal, and each has its own `runas` and umask.
#[derive(Clone)]
pub struct System {
    pub files: Files,
    pub processes: Processes,
    pub accounts: Arc<Accounts>,
    package_cache: Arc<PackageCache>,
}

impl System {
    /// This machine, with empty caches. `limits` bound each program that it runs.
    pub fn local(limits: Option<CommandLimits>) -> System {
        let accounts = Arc::new(Accounts::new(limits.map(|limits| limits.time)));
        System {
            files: Files::new(accounts.clone(), *UMASK),
            processes: Processes { runas: None, umask: *UMASK, limits, accounts: accounts.clone() },
            accounts,
            package_cache: Arc::default(),
        }
    }

    /// Sets the umask of new files and programs. It is applied by hand, since parallel states share
    /// the process's.
    pub fn set_umask(&mut self, umask: u32) {
        (self.files.umask, self.processes.umask) = (umask, umask);
    }

    /// The package manager of a machine with this `os_family` grain.
    pub fn packages(&self, os_family: &str) -> Result<Packages<'_>> {
        Ok(Packages::new(Family::to_install(os_family)?, &self.processes, &self.package_cache))
    }

    /// Like [`System::packages`], for queries, which need only the package database's own program.
    pub fn installed_packages(&self, os_family: &str) -> Result<Packages<'_>> {
        Ok(Packages::new(Family::to_query(os_family)?, &self.processes, &self.package_cache))
    }

    pub fn init(&self) -> Init<'_> {
        Init::detect(&self.processes)
    }

    /// Drops what is cached of accounts and packages, after a change that may have touched them.
    pub fn invalidate_caches(&self) {
        self.accounts.invalidate();
        self.package_cache.invalidate();
    }
}
