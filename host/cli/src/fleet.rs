//! The flags that say which minions of an inventory are compiled, and what the commands that take
//! them share.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use hostctl_compiler::{Machine, Secrets, Setup, Site};
use hostctl_config::{Config, Role};
use hostctl_fleet::{Fleet, Inventory};
use hostctl_value::{Map, Value};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::minion::MinionOptions;
use crate::site::SiteOptions;
use crate::{output, worker};

/// How many minions are named before "and N more".
const NAMED: usize = 5;

#[derive(Args)]
pub struct FleetOptions {
    /// A JSON or YAML map from minion id to grains, or a Salt master's cache folder. `@master` is the
    /// minions that the master of -c knows
    #[arg(long, value_name = "FILE", conflicts_with = "grains")]
    pub inventory: Option<PathBuf>,
    /// Only the minions that this compound target selects
    #[arg(long, value_name = "TARGET", requires = "inventory")]
    limit: Option<String>,
    /// Run every render, even one that would read just what an earlier one did
    #[arg(long)]
    no_reuse: bool,
    /// Use made-up words for encrypted values and Vault's, so that no key or token is needed, as in CI
    #[arg(long)]
    pub stand_in_secrets: bool,
}

impl FleetOptions {
    /// Without an inventory, the fleet is the one minion that the other flags describe.
    pub fn with_fleet<T: Send + 'static>(
        self,
        site: &SiteOptions,
        minion: &MinionOptions,
        work: impl FnOnce(&Site, Fleet, &ProgressBar) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_config(site, site.load_as(Role::Minion, Map::new())?, minion, work)
    }

    pub fn with_config<T: Send + 'static>(
        self,
        site: &SiteOptions,
        config: Config,
        minion: &MinionOptions,
        work: impl FnOnce(&Site, Fleet, &ProgressBar) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let read = |path: &PathBuf| match path.to_str() {
            Some("@master") => known_minions(site),
            _ => Ok(Inventory::read(path)?),
        };
        let inventory = match (&self.inventory, &minion.id) {
            (Some(path), None) => read(path)?,
            (Some(path), Some(id)) => read(path)?.only(id)?,
            (None, _) => {
                let (id, grains) = minion.resolve(&config, Role::Minion)?;
                Inventory::of_one(id, grains.all().clone())
            }
        };
        let threads = hostctl_fleet::threads().min(inventory.len()) + 1;
        if self.stand_in_secrets {
            say_what_stands_in(&config);
        }
        let fleet = Fleet {
            secrets: if self.stand_in_secrets { Secrets::Absent } else { Secrets::Real },
            inventory,
            limit: self.limit,
            pillar: minion.pillar()?,
            reuses: !self.no_reuse,
            machine: Machine::Absent,
        };
        worker::run(Setup::new(config, threads, None)?, site.rev.clone(), move |site| {
            // The process is about to end, which frees all this faster than dropping it would.
            let site = ManuallyDrop::new(site);
            let style = ProgressStyle::with_template("{bar:40} {pos}/{len} minions, {eta} left")?;
            let bar = ProgressBar::new(fleet.inventory.len() as u64).with_style(style);
            work(&site, fleet, &bar.with_finish(ProgressFinish::AndClear))
        })
    }
}

fn say_what_stands_in(config: &Config) {
    let masked =
        config.external_pillars.iter().filter(|source| source.masked && source.git.is_empty());
    let left_out = masked.map(|source| format!("; the ext_pillar '{}' is left out", source.name));
    let note = format!("made-up words stand in for all secrets{}", left_out.collect::<String>());
    output::say("note", output::harmless(&note));
}

/// The minions whose grains are in the database of the master that these flags name.
fn known_minions(site: &SiteOptions) -> Result<Inventory> {
    ensure!(site.config_dir.is_some(), "--inventory @master needs the master's -c");
    let config = Config::load(site.config_dir.as_deref(), Role::Master, Map::new())?;
    let tenant = crate::records::named(&config, site.tenant.clone())?;
    let all = crate::records::with_records(&config, false, async |_, records| {
        Ok(records.minions(&tenant).await?)
    })?;
    let mut known = Vec::new();
    for record in all.into_iter().filter(|record| record.state == hostctl_api::KeyState::Accepted) {
        match record.grains {
            Some(grains) => known.push((record.id, grains.value()?)),
            None => tracing::warn!("'{}' is left out, since it has sent no grains yet", record.id),
        }
    }
    ensure!(!known.is_empty(), "the master knows no minion's grains");
    Ok(Inventory::of_known(known))
}

/// The flags of a command that looks at a whole fleet, or at one minion.
#[derive(Args)]
pub struct Scope {
    #[command(flatten, next_help_heading = "Fleet")]
    pub fleet: FleetOptions,
    #[command(flatten, next_help_heading = "Site")]
    pub site: SiteOptions,
    #[command(flatten, next_help_heading = "Minion")]
    pub minion: MinionOptions,
}

impl Scope {
    /// Without an inventory, what the site allows templates is asked of this machine.
    pub fn with_fleet<T: Send + 'static>(
        self,
        work: impl FnOnce(&Site, Fleet, &ProgressBar) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let is_one = self.fleet.inventory.is_none();
        self.fleet.with_fleet(&self.site, &self.minion, move |site, mut fleet, bar| {
            if is_one && !site.config().allowed.is_empty() {
                fleet.machine = Machine::Here;
            }
            work(site, fleet, bar)
        })
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as "7 minions: a, b, c, d, e and 2 more".
pub fn some_of(inventory: &Inventory, minions: &[usize]) -> String {
    let named: Vec<_> = minions.iter().take(NAMED).map(|index| inventory.id(*index)).collect();
    let more = if minions.len() > NAMED {
        format!(" and {} more", minions.len() - NAMED)
    } else {
        String::new()
    };
    output::harmless(&format!("{}: {}{more}", counted(minions.len(), "minion"), named.join(", ")))
}

pub fn ids(inventory: &Inventory, minions: &[usize]) -> Value {
    minions.iter().map(|index| inventory.id(*index)).collect()
}

/// An empty choice is a slip, and must not look like success.
pub fn require_some(count: usize) -> Result<()> {
    ensure!(count > 0, "--limit selects no minion of the inventory");
    Ok(())
}
