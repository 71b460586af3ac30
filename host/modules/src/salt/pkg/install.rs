//! `pkg.installed`, `pkg.latest` and `pkg.held`.

use hostctl_lowstate::{Outcome, Result, fail, failure};
use hostctl_system::files::Staging;
use hostctl_system::packages::{Family, Options, Versions};
use hostctl_value::{Map, Value};

use super::options::refresh_lists;
use super::transaction::{listed, transaction};
use super::wanted::{Packages, Wanted};
use crate::arguments::{Argument, arguments, at_most_one};
use crate::context::Context;
use crate::plan::{Plan, old_and_new};
use crate::sources::Source;
use crate::state::{Reaction, State};

/// The packages to install and to hold, which is what all three states come to.
#[derive(Default)]
struct Installation {
    wanted: Vec<Wanted>,
    /// The package files from `sources`, in the order of `wanted`. They are in `staging`, which
    /// lasts as long as this value.
    files: Vec<String>,
    staging: Option<Staging>,
    refresh: Option<bool>,
    sysupgrade: Option<bool>,
    or_newer: bool,
    again: bool,
    hold: Option<bool>,
    update_holds: bool,
    /// Whether the packages are only held, and none is installed.
    only_holds: bool,
    /// Whether every other package loses its hold.
    sole_holds: bool,
}

impl Installation {
    fn plan<'a>(self, context: &'a Context, options: &'a Options) -> Result<Plan<'a>> {
        let packages = context.packages()?;
        let database = packages.database()?;
        let mut refresh = self.refresh;
        let is_to_follow =
            |wanted: &&Wanted| wanted.is_latest() && database.version(&wanted.name).is_some();
        let followed: Vec<_> =
            self.wanted.iter().filter(is_to_follow).map(|wanted| &*wanted.name).collect();
        let mut newer = Versions::new();
        if !followed.is_empty() {
            refresh_lists(context, refresh.replace(false), options)?;
            newer = packages.manager.newer(&followed, options)?;
        }
        // With apt, Salt takes a held package to the version that a state asks for.
        let lifts_holds = self.update_holds || packages.family == Family::Apt;
        let (mut changes, mut targets, mut freed) = (Map::new(), Vec::new(), Vec::new());
        for (index, wanted) in self.wanted.iter().enumerate() {
            let (name, old) = (&wanted.name, database.version(&wanted.name));
            let newer = newer.get(database.own_name(name)).filter(|_| wanted.is_latest());
            let is_held = database.is_held(name);
            let is_met = wanted.is_met(context, &database, self.or_newer)?;
            if self.only_holds
                && !is_met
                && wanted.version.is_some()
                && packages.family != Family::Apt
            {
                fail!("{name} is not at that version; pkg.installed with 'hold' would install it");
            }
            if !self.only_holds && (self.again || newer.is_some() || !is_met) {
                let new = newer.or(wanted.version.as_ref()).map_or("installed", String::as_str);
                changes.insert(name, old_and_new(old.map_or("", String::as_str), new));
                targets.push((index, newer.cloned()));
                freed.extend((is_held && lifts_holds).then(|| name.clone()));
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
            self.sole_holds
                && self.wanted.iter().all(|wanted| database.own_name(&wanted.name) != *name)
        };
        let others: Vec<_> = database.held.iter().filter(is_other).cloned().collect();
        changes.extend(others.iter().map(|name| (name, old_and_new("hold", "install"))));
        if changes.is_empty() {
            return Plan::unchanged("The packages are as wanted");
        }
        let done = if targets.is_empty() { "marked" } else { "installed" };
        Plan::change(listed(&changes), done, changes, move |outcome| {
            outcome.changes = Map::new();
            if !targets.is_empty() {
                // Arch does not support new lists with old packages, and Salt upgrades it too.
                let upgrades =
                    self.sysupgrade.unwrap_or(refresh.unwrap_or(!packages.is_refreshed()));
                refresh_lists(context, refresh, options)?;
                if packages.family == Family::Pacman && upgrades && self.files.is_empty() {
                    transaction(context, outcome, |manager| manager.upgrade(options, false))?;
                }
                self.install(context, outcome, options, &targets, &freed)?;
            }
            if outcome.has_failed() { Ok(()) } else { self.mark(context, outcome, others) }
        })
    }

    /// Installs the packages that are `due`, and checks the result. Each is an index of `wanted`, and
    /// perhaps the version that it must reach. Those in `freed` lose their holds meanwhile.
    fn install(
        &self,
        context: &Context,
        outcome: &mut Outcome,
        options: &Options,
        due: &[(usize, Option<String>)],
        freed: &[String],
    ) -> Result {
        let target = |(index, _): &(usize, _)| match self.files.get(*index) {
            Some(file) => Ok(file.clone()),
            None => self.wanted[*index].target(context, options),
        };
        let targets = due.iter().map(target).collect::<Result<Vec<_>>>()?;
        transaction(context, outcome, |manager| {
            let hold = |held| if freed.is_empty() { Ok(()) } else { manager.hold(freed, held) };
            hold(false)?;
            let installed = manager.install(&targets, options, self.again);
            context.packages()?.invalidate();
            installed.and(hold(true))
        })?;
        let database = context.packages()?.database()?;
        for (index, newer) in due {
            let wanted = &self.wanted[*index];
            let wanted =
                Wanted { version: newer.clone().or(wanted.version.clone()), ..wanted.clone() };
            let or_newer = self.or_newer || newer.is_some();
            if let Some(version) =
                database.version(&wanted.name).filter(|_| self.again && !outcome.has_failed())
            {
                outcome.changes.or_insert(Value::from(&wanted.name), old_and_new(version, version));
            }
            if !outcome.has_failed() && !wanted.is_met(context, &database, or_newer)? {
                let found = database
                    .version(&wanted.name)
                    .map_or("no package of that name", String::as_str);
                outcome.mark_failed(format_args!(
                    "{} is not as wanted after the installation, which gave {found}",
                    wanted.name
                ));
            }
        }
        Ok(())
    }

    fn mark(&self, context: &Context, outcome: &mut Outcome, others: Vec<String>) -> Result {
        let database = context.packages()?.database()?;
        let own = self.hold.map(|hold| {
            let names = self.wanted.iter().map(|wanted| wanted.name.clone());
            (names.filter(|name| database.is_held(name) != hold).collect(), hold)
        });
        let mut steps =
            own.into_iter().chain([(others, false)]).filter(|(names, _)| !names.is_empty());
        steps.try_for_each(|(names, hold)| {
            transaction(context, outcome, |manager| manager.hold(&names, hold))
        })
    }
}

arguments! {
    /// The state `pkg.installed`.
    pub struct Installed {
        sources: Map,
        refresh: Option<bool>,
        sysupgrade: Option<bool>,
        allow_updates: bool,
        reinstall: bool,
        hold: Option<bool>,
        update_holds: bool,
    }
    with { packages: Packages, options: Options }
}

impl Installed {
    /// Fetches the packages of `sources`. Each is wanted in the version that its file has.
    fn fetch(&self, context: &Context, installation: &mut Installation) -> Result {
        let manager = context.packages()?.manager;
        let staging = installation.staging.insert(Staging::temporary(context.files())?);
        for (index, (name, url)) in self.sources.iter().enumerate() {
            let content = Source::at(&url.to_string())?.fetch(context);
            let content =
                content.map_err(|cause| cause.during(format_args!("cannot fetch {name}")))?;
            let file = staging.put(format!("{index}.{}", manager.extension()), &content)?;
            let wanted = Wanted::read(name)
                .ok_or_else(|| failure!("'sources' must pair package names with URLs"))?;
            installation
                .wanted
                .push(Wanted { version: Some(manager.version_of_file(&file)?), ..wanted });
            installation.files.push(file.display().to_string());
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
        let mut installation = Installation {
            refresh: self.refresh,
            sysupgrade: self.sysupgrade,
            or_newer: self.allow_updates,
            again: self.reinstall,
            // As in Salt, a null `hold` lifts the hold.
            hold: self.hold.or(context.given("hold").map(|_| false)),
            update_holds: self.update_holds,
            ..Installation::default()
        };
        if self.sources.is_empty() {
            installation.wanted = self.packages.list()?;
        } else {
            let is_remote =
                |url: &Value| Source::at(&url.to_string()).is_ok_and(|at| at.is_remote());
            match self.fetch(context, &mut installation) {
                Err(cause) if context.is_preview && self.sources.values().any(is_remote) => {
                    return Plan::unfetched(cause);
                }
                fetched => fetched?,
            }
        }
        installation.plan(context, &self.options)
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(Self::check);
}

arguments! {
    /// The state `pkg.latest`.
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
        Installation { wanted: wanted.collect(), refresh: self.refresh, ..Installation::default() }
            .plan(context, &self.options)
    }

    const ON_WATCH: Option<Reaction<Self>> = Some(Self::check);
}

arguments! {
    /// The state `pkg.held`.
    pub struct Held { replace: bool } with { packages: Packages, options: Options }
}

impl State for Held {
    fn validate(&self, _: &Context) -> Result {
        self.packages.list().map(drop)
    }

    fn check<'a>(&'a self, context: &'a Context) -> Result<Plan<'a>> {
        let (mut wanted, packages) = (self.packages.list()?, context.packages()?);
        let database = packages.database()?;
        // Only dnf and zypper can hold a package that is not installed.
        wanted.retain(|wanted| {
            packages.family.has_rpm()
                || database.version(&wanted.name).is_some()
                || database.is_held(&wanted.name)
        });
        let installation = Installation {
            wanted,
            hold: Some(true),
            only_holds: true,
            sole_holds: self.replace,
            ..Installation::default()
        };
        installation.plan(context, &self.options)
    }
}
