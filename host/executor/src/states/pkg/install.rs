//! `pkg.installed`, `pkg.latest` and `pkg.held`.

use hostctl_value::Map;

use super::manager::{Family, Options};
use super::wanted::{Packages, Wanted};
use super::{listed, transaction};
use crate::arguments::{Argument, arguments, at_most_one};
use crate::context::Context;
use crate::disk::Staging;
use crate::failure::{Result, fail, failure};
use crate::plan::{Outcome, Plan, State, old_and_new};
use crate::sources::Source;

/// What all three states come to.
#[derive(Default)]
struct Order {
    wanted: Vec<Wanted>,
    /// The files that some of those come from, in a folder that lasts as long as this.
    files: Vec<String>,
    staging: Option<Staging>,
    refresh: Option<bool>,
    or_newer: bool,
    again: bool,
    hold: Option<bool>,
    update_holds: bool,
    /// Whether every other package loses its hold.
    sole_holds: bool,
}

impl Order {
    fn plan<'a>(self, context: &'a Context, options: &'a Options) -> Result<Plan<'a>> {
        let (cache, family) = (&context.machine.packages, Family::of(context)?);
        let database = cache.database(context)?;
        let mut refresh = self.refresh;
        let mut newer = Default::default();
        if self
            .wanted
            .iter()
            .any(|wanted| wanted.is_latest() && database.version(&wanted.name).is_some())
        {
            cache.refresh(context, refresh.replace(false), options)?;
            newer = family.manager().upgrades(context, options, true)?;
        }
        let (mut changes, mut targets, mut freed) = (Map::new(), Vec::new(), Vec::new());
        for (index, wanted) in self.wanted.iter().enumerate() {
            let (name, old) = (&wanted.name, database.version(&wanted.name));
            let newer = newer.get(name).filter(|_| wanted.is_latest());
            let is_held = database.held.contains(name);
            if self.again || newer.is_some() || !wanted.is_met(context, &database, self.or_newer)? {
                let new = newer.or(wanted.version.as_ref()).map_or("installed", String::as_str);
                changes.insert(name, old_and_new(old.map_or("", String::as_str), new));
                targets
                    .push(self.files.get(index).cloned().unwrap_or_else(|| wanted.target(family)));
                freed.extend((is_held && self.update_holds).then(|| name.clone()));
            } else if self.hold.is_some_and(|hold| hold != is_held) {
                changes.insert(
                    name,
                    if is_held {
                        old_and_new("hold", "install")
                    } else {
                        old_and_new("install", "hold")
                    },
                );
            }
        }
        let is_other = |name: &&String| {
            self.sole_holds && self.wanted.iter().all(|wanted| wanted.name != **name)
        };
        let others: Vec<_> = database.held.iter().filter(is_other).cloned().collect();
        changes.extend(others.iter().map(|name| (name, old_and_new("hold", "install"))));
        if changes.is_empty() {
            return Plan::settled("The packages are as wanted");
        }
        let done = if targets.is_empty() { "marked" } else { "installed" };
        Plan::change(listed(&changes), done, changes, move |outcome| {
            outcome.changes = Map::new();
            if !targets.is_empty() {
                cache.refresh(context, refresh, options)?;
                self.install(context, outcome, options, &targets, &freed)?;
            }
            if outcome.has_failed() { Ok(()) } else { self.mark(context, outcome, others) }
        })
    }

    /// `freed` lose their holds meanwhile.
    fn install(
        &self,
        context: &Context,
        outcome: &mut Outcome,
        options: &Options,
        targets: &[String],
        freed: &[String],
    ) -> Result {
        transaction(context, outcome, |manager| {
            let hold =
                |held| if freed.is_empty() { Ok(()) } else { manager.hold(context, freed, held) };
            hold(false)?;
            let installed = manager.install(context, targets, options, self.again);
            context.machine.packages.forget();
            installed.and(hold(true))
        })?;
        let database = context.machine.packages.database(context)?;
        for wanted in &self.wanted {
            if !outcome.has_failed() && !wanted.is_met(context, &database, self.or_newer)? {
                let found = database
                    .version(&wanted.name)
                    .map_or("no package of that name", String::as_str);
                outcome.spoil(format_args!(
                    "{} is not as wanted after the installation, which gave {found}",
                    wanted.name
                ));
            }
        }
        Ok(())
    }

    fn mark(&self, context: &Context, outcome: &mut Outcome, others: Vec<String>) -> Result {
        let database = context.machine.packages.database(context)?;
        let own = self.hold.map(|hold| {
            let names = self.wanted.iter().map(|wanted| wanted.name.clone());
            (names.filter(|name| database.held.contains(name) != hold).collect(), hold)
        });
        let mut steps =
            own.into_iter().chain([(others, false)]).filter(|(names, _)| !names.is_empty());
        steps.try_for_each(|(names, hold)| {
            transaction(context, outcome, |manager| manager.hold(context, &names, hold))
        })
    }
}

arguments! {
    pub struct Installed {
        sources: Map,
        refresh: Option<bool>,
        allow_updates: bool,
        reinstall: bool,
        hold: Option<bool>,
        update_holds: bool,
    }
    with { packages: Packages, options: Options }
}

impl Installed {
    /// Each of `sources` is wanted in the version that its file has.
    fn fetch(&self, context: &Context, order: &mut Order) -> Result {
        let manager = Family::of(context)?.manager();
        let staging = order.staging.insert(Staging::temporary(context)?);
        for (index, (name, url)) in self.sources.iter().enumerate() {
            let content = Source::at(&url.to_string())?.fetch(context)?;
            let file = staging.put(format!("{index}.{}", manager.extension()), &content)?;
            let wanted = Wanted::read(name)
                .ok_or_else(|| failure!("'sources' must pair package names with URLs"))?;
            order
                .wanted
                .push(Wanted { version: Some(manager.version_of_file(context, &file)?), ..wanted });
            order.files.push(file.display().to_string());
        }
        Ok(())
    }
}

impl State for Installed {
    fn validate(&self, _: &Context) -> Result {
        if self.sources.is_empty() {
            return self.packages.list().map(drop);
        }
        at_most_one(&[("sources", true), ("pkgs", self.packages.pkgs.is_some())])
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let mut order = Order {
            refresh: self.refresh,
            or_newer: self.allow_updates,
            again: self.reinstall,
            hold: self.hold,
            update_holds: self.update_holds,
            ..Order::default()
        };
        if self.sources.is_empty() {
            order.wanted = self.packages.list()?;
        } else {
            self.fetch(context, &mut order)?;
        }
        order.plan(context, &self.options)
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.check(context)
    }
}

arguments! {
    pub struct Latest { refresh: Option<bool> } with { packages: Packages, options: Options }
}

impl State for Latest {
    fn validate(&self, _: &Context) -> Result {
        if self.packages.list()?.iter().any(|wanted| wanted.version.is_some()) {
            fail!("it takes no versions; pkg.installed does");
        }
        Ok(())
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let wanted = self
            .packages
            .list()?
            .into_iter()
            .map(|wanted| Wanted { version: Some("latest".into()), ..wanted });
        Order { wanted: wanted.collect(), refresh: self.refresh, ..Order::default() }
            .plan(context, &self.options)
    }

    fn react<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        self.check(context)
    }
}

arguments! {
    pub struct Held { replace: bool } with { packages: Packages, options: Options }
}

impl State for Held {
    fn validate(&self, _: &Context) -> Result {
        self.packages.list().map(drop)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let wanted = self.packages.list()?;
        let order = Order {
            wanted,
            hold: Some(true),
            update_holds: true,
            sole_holds: self.replace,
            ..Order::default()
        };
        order.plan(context, &self.options)
    }
}
