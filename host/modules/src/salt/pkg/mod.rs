//! The `pkg` module. The package managers themselves are part of `System`.

mod functions;
mod install;
pub mod options;
mod transaction;
mod wanted;

use hostctl_data::glob;
use hostctl_lowstate::Result;
use hostctl_system::packages::{Options, Versions};
use hostctl_value::Map;
use options::refresh_lists;
use transaction::{listed, transaction};
use wanted::Packages;

use crate::arguments::{Word, arguments, same_arguments};
use crate::ask::Ask;
use crate::context::Context;
use crate::function::{command, probe};
use crate::module::Module;
use crate::plan::{Plan, old_and_new};
use crate::state::{Reaction, State, state};

pub const MODULE: Module = Module {
    functions: &[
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

/// The state `pkg.removed`, or with `PURGE` the state `pkg.purged`.
pub struct Removal<const PURGE: bool>(Packages);
/// The state `pkg.removed`.
pub type Removed = Removal<false>;
/// The state `pkg.purged`.
pub type Purged = Removal<true>;

same_arguments!([const PURGE: bool] Removal<PURGE>, Packages);

impl<const PURGE: bool> State for Removal<PURGE> {
    fn validate(&self, _: &Context) -> Result {
        self.0.list().map(drop)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let database = context.packages()?.database()?;
        let (mut to_remove, mut targets) = (Versions::new(), Vec::new());
        // As in Salt, no installed version counts as `latest` here.
        for wanted in self.0.list()?.into_iter().filter(|wanted| !wanted.is_latest()) {
            let pattern = database.own_name(&wanted.name);
            for (name, version) in
                database.installed.iter().filter(|(name, _)| glob::matches(pattern, name))
            {
                if (wanted::Wanted { name: name.clone(), ..wanted.clone() })
                    .is_met(context, &database, false)?
                {
                    to_remove.insert(name.clone(), version.clone());
                    // Without its architecture, dnf would take a name for all of them.
                    targets.push(if name == pattern { &wanted.name } else { name }.clone());
                }
            }
            let remnants =
                database.remnants.iter().filter(|name| PURGE && glob::matches(pattern, name));
            targets.extend(remnants.clone().cloned());
            to_remove.extend(remnants.map(|name| (name.clone(), "configuration".into())));
        }
        if to_remove.is_empty() {
            return Plan::unchanged("None of these packages is installed");
        }
        let changes: Map =
            to_remove.iter().map(|(name, version)| (name, old_and_new(version, ""))).collect();
        Plan::change(
            listed(&changes),
            if PURGE { "purged" } else { "removed" },
            changes,
            move |outcome| {
                outcome.changes = Map::new();
                transaction(context, outcome, |manager| manager.remove(&targets, PURGE))?;
                // apk reports success when it keeps a package that another needs.
                let after = context.packages()?.database()?;
                let kept = to_remove.iter().find(|(name, old)| after.version(name) == Some(old));
                if let Some((name, _)) = kept.filter(|_| !outcome.has_failed()) {
                    outcome.mark_failed(format_args!(
                        "{name} is still installed; does another package need it?"
                    ));
                }
                Ok(())
            },
        )
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(Self::check);
}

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
