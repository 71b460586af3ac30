//! `pkg.removed` and `pkg.purged`.

use hostctl_data::glob;
use hostctl_lowstate::Result;
use hostctl_system::packages::Versions;
use hostctl_value::Map;

use super::transaction::{listed, transaction};
use super::wanted::{self, Packages};
use crate::arguments::same_arguments;
use crate::context::Context;
use crate::plan::{Plan, old_and_new};
use crate::state::{Reaction, State};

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
                if PURGE && !outcome.changes.is_empty() {
                    // Salt groups a purge's changes by what each package was before it.
                    let changes = outcome.changes.clone().into_iter();
                    let (removed, installed): (Map, Map) = changes.partition(|(name, _)| {
                        database.remnants.iter().any(|remnant| name.as_str() == Some(remnant))
                    });
                    outcome.changes.extend([("installed", installed), ("removed", removed)]);
                }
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
