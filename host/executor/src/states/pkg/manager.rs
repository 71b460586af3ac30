//! What each package manager must do, and what is remembered of it during a run.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{self, AtomicBool};

use hostctl_value::Map;
use parking_lot::Mutex;

use super::{apk, apt, dnf};
use crate::arguments::{Word, arguments};
use crate::context::Context;
use crate::failure::{Result, fail};
use crate::program;

/// By package name.
pub type Versions = BTreeMap<String, String>;

#[derive(Default)]
pub struct Database {
    /// Several versions of one package, such as the kernel, are joined by commas.
    pub installed: Versions,
    /// A name with its architecture, and the name that `installed` has for it.
    pub aliases: BTreeMap<String, String>,
    /// Packages of which only the configuration is left.
    pub remnants: BTreeSet<String>,
    pub held: BTreeSet<String>,
}

impl Database {
    pub fn version(&self, name: &str) -> Option<&String> {
        self.installed.get(self.aliases.get(name).map_or(name, String::as_str))
    }
}

arguments! {
    /// A manager ignores those that it has no use for.
    #[derive(Default)]
    pub struct Options {
        fromrepo: Option<Word>,
        enablerepo: Vec<String>,
        disablerepo: Vec<String>,
        skip_verify: bool,
        install_recommends: Option<bool>,
        force_conf_new: bool,
        env: Map,
    }
    ignoring "cache_valid_time ignore_epoch normalize skip_suggestions watch_flags"
}

pub trait Manager {
    /// One query of the package database.
    fn read(&self, context: &Context) -> Result<Database>;
    fn refresh(&self, context: &Context, options: &Options) -> Result;
    /// How `install` is told of one version of a package.
    fn pin(&self, name: &str, version: &str) -> String;
    /// Also upgrades or downgrades. Each target is a name, a pin, or the path of a package.
    fn install(
        &self,
        context: &Context,
        targets: &[String],
        options: &Options,
        again: bool,
    ) -> Result;
    fn remove(&self, context: &Context, names: &[String], purge: bool) -> Result;
    /// The newer versions that the repositories have of installed packages. `whole` counts those
    /// that would add or remove others.
    fn upgrades(&self, context: &Context, options: &Options, whole: bool) -> Result<Versions>;
    fn upgrade(&self, context: &Context, options: &Options, whole: bool) -> Result;
    fn hold(&self, context: &Context, names: &[String], held: bool) -> Result;
    fn compare(&self, context: &Context, left: &str, right: &str) -> Result<Ordering>;
    /// The extension that a package file must have.
    fn extension(&self) -> &'static str;
    fn version_of_file(&self, context: &Context, file: &Path) -> Result<String>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Apt,
    Dnf,
    Apk,
}

impl Family {
    pub fn of(context: &Context) -> Result<Family> {
        Ok(match context.os_family()?.as_str() {
            "Debian" => Family::Apt,
            "RedHat" => Family::Dnf,
            "Alpine" => Family::Apk,
            _ if program::exists("apt-get") => Family::Apt,
            _ if program::exists("dnf") => Family::Dnf,
            _ if program::exists("apk") => Family::Apk,
            other => fail!(
                "only apt, dnf and apk are supported, and this '{other}' machine has none of them"
            ),
        })
    }

    pub fn manager(self) -> &'static dyn Manager {
        match self {
            Family::Apt => &apt::Apt,
            Family::Dnf => &dnf::Dnf,
            Family::Apk => &apk::Apk,
        }
    }
}

#[derive(Default)]
pub struct PackageCache {
    database: Mutex<Option<Arc<Database>>>,
    is_refreshed: AtomicBool,
    /// Held during a change, since a manager refuses to run twice at once.
    pub busy: Mutex<()>,
}

impl PackageCache {
    pub fn forget(&self) {
        *self.database.lock() = None;
    }

    pub fn database(&self, context: &Context) -> Result<Arc<Database>> {
        let mut known = self.database.lock();
        let database = match known.take() {
            Some(database) => database,
            None => Family::of(context)?.manager().read(context)?.into(),
        };
        Ok(known.insert(database).clone())
    }

    /// The repositories have changed.
    pub fn expire(&self) {
        self.is_refreshed.store(false, atomic::Ordering::Relaxed);
    }

    /// Unless `wanted` says otherwise, once in a run. A preview goes by the lists as they are.
    pub fn refresh(&self, context: &Context, wanted: Option<bool>, options: &Options) -> Result {
        if !context.is_preview
            && wanted.unwrap_or(!self.is_refreshed.load(atomic::Ordering::Relaxed))
        {
            let _busy = self.busy.lock();
            Family::of(context)?.manager().refresh(context, options)?;
            self.is_refreshed.store(true, atomic::Ordering::Relaxed);
        }
        Ok(())
    }
}

pub fn refresh_packages(context: &Context) -> Result {
    context.machine.packages.refresh(context, Some(true), &Options::default())
}
