//! `pkg.*`.

mod apk;
mod apt;
mod dnf;
mod install;
mod manager;
mod wanted;

use hostctl_data::glob;
use hostctl_value::Map;
pub use install::{Held, Installed, Latest};
pub use manager::{Family, PackageCache, refresh_packages};
use manager::{Manager, Options, Versions};
use wanted::Packages;

use super::same_arguments;
use crate::arguments::{Word, arguments};
use crate::context::Context;
use crate::failure::Result;
use crate::plan::{Outcome, Plan, State, old_and_new};

/// Reports what `work` did to the database, which it may have done even if it failed.
fn transaction(
    context: &Context,
    outcome: &mut Outcome,
    work: impl FnOnce(&dyn Manager) -> Result,
) -> Result {
    let (cache, manager) = (&context.machine.packages, Family::of(context)?.manager());
    let _busy = cache.busy.lock();
    let before = cache.database(context)?;
    work(manager).unwrap_or_else(|failure| outcome.spoil(failure));
    cache.forget();
    let after = cache.database(context)?;
    for name in before.installed.keys().chain(after.installed.keys()) {
        let [old, new] = [&before, &after]
            .map(|database| database.installed.get(name).map_or("", String::as_str));
        outcome.changes.extend((old != new).then(|| (name, old_and_new(old, new))));
    }
    let purged = before
        .remnants
        .difference(&after.remnants)
        .filter(|name| !after.installed.contains_key(*name));
    outcome.changes.extend(purged.map(|name| (name, old_and_new("configuration", ""))));
    for name in before.held.symmetric_difference(&after.held) {
        let [old, new] = [&before, &after]
            .map(|database| if database.held.contains(name) { "hold" } else { "install" });
        outcome.changes.or_insert(name, old_and_new(old, new));
    }
    Ok(())
}

fn listed(changes: &Map) -> String {
    changes.keys().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

pub struct Removal<const PURGE: bool>(Packages);
pub type Removed = Removal<false>;
pub type Purged = Removal<true>;

same_arguments!([const PURGE: bool] Removal<PURGE>, Packages);

impl<const PURGE: bool> State for Removal<PURGE> {
    fn validate(&self, _: &Context) -> Result {
        self.0.list().map(drop)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let database = context.machine.packages.database(context)?;
        let mut doomed = Versions::new();
        for wanted in self.0.list()? {
            let pattern = database.aliases.get(&wanted.name).unwrap_or(&wanted.name);
            for (name, version) in
                database.installed.iter().filter(|(name, _)| glob::matches(pattern, name))
            {
                if (wanted::Wanted { name: name.clone(), ..wanted.clone() })
                    .is_met(context, &database, false)?
                {
                    doomed.insert(name.clone(), version.clone());
                }
            }
            let remnants =
                database.remnants.iter().filter(|name| PURGE && glob::matches(pattern, name));
            doomed.extend(remnants.map(|name| (name.clone(), "configuration".into())));
        }
        if doomed.is_empty() {
            return Plan::settled("None of these packages is installed");
        }
        let changes: Map =
            doomed.iter().map(|(name, version)| (name, old_and_new(version, ""))).collect();
        Plan::change(
            listed(&changes),
            if PURGE { "purged" } else { "removed" },
            changes,
            move |outcome| {
                outcome.changes = Map::new();
                transaction(context, outcome, |manager| {
                    manager.remove(context, &doomed.into_keys().collect::<Vec<_>>(), PURGE)
                })
            },
        )
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.check(context)
    }
}

arguments! {
    pub struct Unheld {} with { packages: Packages }
}

impl State for Unheld {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let database = context.machine.packages.database(context)?;
        let mut held: Vec<_> =
            self.packages.list()?.into_iter().map(|wanted| wanted.name).collect();
        held.retain(|name| database.held.contains(name));
        if held.is_empty() {
            return Plan::settled("None of these packages is held");
        }
        let changes: Map = held.iter().map(|name| (name, old_and_new("hold", "install"))).collect();
        Plan::change(listed(&changes), "released", changes, move |outcome| {
            outcome.changes = Map::new();
            transaction(context, outcome, |manager| manager.hold(context, &held, false))
        })
    }
}

arguments! {
    pub struct UpToDate { refresh: bool, pkgs: Vec<Word>, dist_upgrade: bool }
    with { options: Options }
}

impl State for UpToDate {
    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let cache = &context.machine.packages;
        cache.refresh(context, Some(self.refresh), &self.options)?;
        let mut upgrades =
            Family::of(context)?.manager().upgrades(context, &self.options, self.dist_upgrade)?;
        upgrades.retain(|name, _| {
            self.pkgs.is_empty() || self.pkgs.iter().any(|wanted| **wanted == *name)
        });
        if upgrades.is_empty() {
            return Plan::settled("There is nothing to upgrade");
        }
        let database = cache.database(context)?;
        let changes = upgrades
            .iter()
            .map(|(name, new)| (name, old_and_new(database.version(name), new)))
            .collect();
        Plan::change("The machine", "upgraded", changes, move |outcome| {
            outcome.changes = Map::new();
            transaction(context, outcome, |manager| match self.pkgs.is_empty() {
                true => manager.upgrade(context, &self.options, self.dist_upgrade),
                false => manager.install(
                    context,
                    &upgrades.into_keys().collect::<Vec<_>>(),
                    &self.options,
                    false,
                ),
            })
        })
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.check(context)
    }
}
