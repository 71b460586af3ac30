//! The `pkg` module. The package managers themselves are part of `System`.

mod functions;
mod install;
pub mod options;
mod removal;
mod transaction;
mod wanted;

use hostctl_lowstate::Result;
use hostctl_system::packages::Options;
use hostctl_value::Map;
use options::refresh_lists;
use removal::{Purged, Removed};
use transaction::{listed, transaction};
use wanted::Packages;

use crate::arguments::{Word, arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::function::{command, probe};

use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::state::{Reaction, State, apply_now, state};

pub const MODULE: Module = Module {
    functions: &[
command("pkg.available_version", "*names, refresh=True, fromrepo=None", functions::latest_version),
command("pkg.hold", NAMED, |context, arguments| functions::hold(context, arguments, true)),
command(
    "pkg.install",
    "name=None, refresh=False, fromrepo=None, skip_verify=False, *, pkgs=None, sources=None, version=None, \
     reinstall=False, install_recommends=None, force_conf_new=False, enablerepo=None, disablerepo=None, env=None",
    functions::install,
).asking(&[Ask::FilesInCall]),
command("pkg.latest_version", "*names, refresh=True, fromrepo=None", functions::latest_version),
probe("pkg.list_pkgs", "versions_as_list=False", functions::list_pkgs),
probe("pkg.list_repo_pkgs", "name, *names", functions::list_repo_pkgs),
command("pkg.list_upgrades", "refresh=True, dist_upgrade=True, *, fromrepo=None", functions::list_upgrades),
command("pkg.purge", NAMED, functions::remove::<true>),
command("pkg.remove", NAMED, functions::remove::<false>),
command("pkg.unhold", NAMED, |context, arguments| functions::hold(context, arguments, false)),
command(
    "pkg.upgrade",
    "refresh=True, dist_upgrade=False, *, fromrepo=None, skip_verify=False, force_conf_new=False, env=None",
    |context, arguments| Ok(apply_now::<UpToDate>(context, arguments.renamed(&[]))?.into()),
),
probe("pkg.upgrade_available", "name", |context, arguments| {
    let name = arguments.get::<Word>("name")?;
    Ok(functions::newest(context, &name, &Options::default())?.is_some().into())
}),

        command(
            "pkg.refresh_db",
            "cache_valid_time=0, failhard=False, **kwargs",
            functions::refresh_db,
        ),
        probe("pkg.version", "*names", functions::version),
        probe("pkg.version_cmp", "pkg1, pkg2, ignore_epoch=False", functions::version_cmp),
    ],
    states: &[
        state::<install::Held>("pkg.held").concurrent().warning_about("refresh_db"),
        state::<install::Installed>("pkg.installed")
            .concurrent()
            .asking(&[Ask::Files(&["sources"])])
            .warning_about("refresh_db"),
        state::<install::Latest>("pkg.latest").concurrent().warning_about("refresh_db"),
        state::<Purged>("pkg.purged").concurrent().warning_about("refresh_db"),
        state::<Removed>("pkg.removed").concurrent().warning_about("refresh_db"),
        state::<Unheld>("pkg.unheld").concurrent().warning_about("refresh_db"),
        state::<UpToDate>("pkg.uptodate").concurrent().warning_about("refresh_db"),
    ],
    ..Module::EMPTY
};

const NAMED: &str = "name=None, pkgs=None";

arguments! {
    /// The state `pkg.unheld`.
    pub struct Unheld {} with { packages: Packages }
}

impl State for Unheld {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let database = context.packages()?.database()?;
        let mut held: Vec<_> =
            self.packages.list()?.into_iter().map(|wanted| wanted.name).collect();
        held.retain(|name| database.is_held(name));
        if held.is_empty() {
            return Plan::unchanged("None of these packages is held");
        }
        let changes: Map = held.iter().map(|name| (name, old_and_new("hold", "install"))).collect();
        Plan::change(listed(&changes), "released", changes, move |outcome| {
            outcome.changes = Map::new();
            transaction(context, outcome, |manager| manager.hold(&held, false))
        })
    }
}

arguments! {
    /// The state `pkg.uptodate`.
    pub struct UpToDate { refresh: bool, pkgs: Vec<Word>, dist_upgrade: bool }
    with { options: Options }
}

impl State for UpToDate {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let packages = context.packages()?;
        refresh_lists(context, Some(self.refresh), &self.options)?;
        let mut upgrades = packages.manager.upgrades(&self.options, self.dist_upgrade)?;
        upgrades.retain(|name, _| {
            self.pkgs.is_empty() || self.pkgs.iter().any(|wanted| **wanted == *name)
        });
        if upgrades.is_empty() {
            return Plan::unchanged("There is nothing to upgrade");
        }
        let database = packages.database()?;
        let changes = upgrades
            .iter()
            .map(|(name, new)| (name, old_and_new(database.version(name), new)))
            .collect();
        Plan::change("The machine", "upgraded", changes, move |outcome| {
            outcome.changes = Map::new();
            transaction(context, outcome, |manager| match self.pkgs.is_empty() {
                true => manager.upgrade(&self.options, self.dist_upgrade),
                false => {
                    manager.install(&upgrades.into_keys().collect::<Vec<_>>(), &self.options, false)
                }
            })
        })
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(Self::check);
}
