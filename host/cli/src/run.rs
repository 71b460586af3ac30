//! The flags that say which machines an order is for, and the work of getting it to them.

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use hostctl_api::Operator;
use hostctl_compiler::{Delivery, Session, Setup};
use hostctl_conductor::{
    Batch, Conductor, HostReport, JobError, JobRequest, Local, Pace, Reply, max_hosts, names_group,
};
use hostctl_config::{Config, Role};
use hostctl_daemon::{Minion, Settings};
use hostctl_data::merge::{Strategy, merge};
use hostctl_value::Map;

use crate::minion::MinionOptions;
use crate::site::SiteOptions;
use crate::terminal::Terminal;
use crate::worker;

#[derive(Args, Clone)]
pub struct RunOptions {
    #[command(flatten, next_help_heading = "Site")]
    pub site: SiteOptions,
    #[command(flatten, next_help_heading = "Minion")]
    pub minion: MinionOptions,
    /// salt-ssh's roster [default: `roster` in the config directory]
    #[arg(long, alias = "roster-file", value_name = "FILE")]
    roster: Option<PathBuf>,
}

#[derive(Args)]
pub struct TargetOptions {
    /// Another machine: chroot:DIR, docker:NAME, podman:NAME or ssh:HOST, where HOST may be a
    /// roster's id, a glob of them or a compound target; repeat it for several
    #[arg(long, value_name = "KIND:NAME")]
    pub target: Vec<String>,
    /// Work on only this many targets at a time. With failhard, a failure stops the rest from starting
    #[arg(long, alias = "batch-size", value_name = "N|P%", requires = "target")]
    batch: Option<Batch>,
    /// Pause before a target of a batch takes the place of one that has ended
    #[arg(long, value_name = "SECONDS", requires = "batch", default_value_t = 0)]
    batch_wait: u32,
}

/// What became of an order, with the settings that say how to show it.
pub struct Outcome {
    pub replies: Replies,
    pub opts: Map,
}

pub enum Replies {
    /// With the name of the machine.
    One(String, Result<Reply, JobError>),
    Many(Vec<HostReport>),
}

impl RunOptions {
    fn load(&self, role: Role) -> Result<Config> {
        let mut overrides = Map::new();
        if let Some(path) = &self.roster {
            ensure!(path.is_file(), "there is no file {}", path.display());
            overrides.insert("roster_file", &*path.to_string_lossy());
        }
        self.site.load_as(role, overrides)
    }

    /// `--pillar` goes under the order's own.
    fn conduct(
        self,
        setup: Setup,
        mut order: JobRequest,
        work: impl FnOnce(&RunOptions, &Conductor, JobRequest) -> Result<Replies> + Send + 'static,
    ) -> Result<Outcome> {
        let own = std::mem::replace(&mut order.pillar, self.minion.pillar()?);
        merge(&mut order.pillar, own, Strategy::Recurse);
        let opts = setup.config().opts.clone();
        worker::run(setup, self.site.rev.clone(), move |site| {
            let terminal = Arc::new(Terminal::new());
            // The process is about to end, which frees the sandbox faster than dropping it would.
            let conductor = ManuallyDrop::new(Conductor::new(site, terminal.clone()));
            let replies = work(&self, &conductor, order)?;
            terminal.sum_up();
            Ok(Outcome { replies, opts })
        })
    }

    pub fn run_job(
        self,
        TargetOptions { target, batch, batch_wait }: TargetOptions,
        order: JobRequest,
    ) -> Result<Outcome> {
        let config = self.load(Role::Minion)?;
        let is_many = target.len() > 1 || target.iter().any(|name| names_group(name));
        let fails_hard = batch.is_some() && order.settings.flag("failhard");
        let pace = Pace { batch, wait: Duration::from_secs(batch_wait.into()), fails_hard };
        let threads = if is_many { max_hosts(&config) } else { 1 };
        self.conduct(Setup::new(config, threads, None)?, order, move |options, conductor, order| {
            let (mut hosts, mut unasked) = (Vec::new(), Vec::new());
            for name in &target {
                let (matching, failures) = conductor.hosts_named(name)?;
                hosts.extend(matching);
                unasked.extend(failures);
            }
            let mut seen = std::collections::HashSet::new();
            hosts.retain(|host| seen.insert(host.name.clone()));
            if is_many {
                ensure!(!options.minion.names_one(), "--id and --grains are for one target");
                unasked.retain(|(name, _)| seen.insert(name.clone()));
                unasked.extend(conductor.run_on_each(&hosts, &order, pace));
                return Ok(Replies::Many(unasked));
            }
            let Some(mut host) = hosts.pop() else { return options.run_here(conductor, order) };
            options.minion.impose_on(&mut host)?;
            let reply = conductor.run_on(&host, order).map_err(|error| match error {
                JobError::Target(cause) => JobError::Other(format!("{}: {cause}", target[0])),
                other => other,
            });
            Ok(Replies::One(host.name, reply))
        })
    }

    pub fn run_job_delivered(
        self,
        config: Config,
        delivery: Delivery,
        order: JobRequest,
    ) -> Result<Outcome> {
        self.conduct(Setup::new(config, 1, Some(delivery))?, order, RunOptions::run_here)
    }

    fn run_here(&self, conductor: &Conductor, order: JobRequest) -> Result<Replies> {
        let config = conductor.site().config();
        let local = self.minion.local(&self.site, config, Role::Minion)?;
        let daemon = Minion::new(Settings::masterless(config, &local.id)?, config, None)?;
        Ok(Replies::One("local".into(), conductor.with_daemon(daemon).run_here(&local, order)))
    }

    /// The site of a minion, which has its master's trees unless its config says otherwise.
    fn setup_of(
        config: &Config,
        minion: &Arc<Minion>,
        function: &str,
        saltenv: Option<&str>,
    ) -> Result<Setup> {
        Ok(match minion.delivery(function, saltenv)? {
            Some((delivery, settings)) => {
                Setup::new(config.without_sources(settings)?, 1, Some(delivery))?
            }
            None => Setup::new(config.clone(), 1, None)?,
        })
    }

    /// Carries out a call of `function` as a minion that may have a master.
    pub fn run_as(
        self,
        config: &Config,
        minion: &Arc<Minion>,
        function: &str,
        order: JobRequest,
    ) -> Result<Outcome> {
        let setup = RunOptions::setup_of(config, minion, function, order.settings.text("saltenv"))?;
        let minion = minion.clone();
        self.conduct(setup, order, |options, conductor, order| {
            let local =
                options.minion.local(&options.site, conductor.site().config(), Role::Daemon)?;
            Ok(Replies::One("local".into(), conductor.with_daemon(minion).run_here(&local, order)))
        })
    }

    /// A minion's grains, those of the tree's `_grains` included, and if wanted its pillar.
    pub fn data_of(
        &self,
        config: &Config,
        minion: &Arc<Minion>,
        with_pillar: bool,
    ) -> Result<hostctl_minion::Minion> {
        let (id, grains) = self.minion.resolve(config, Role::Daemon)?;
        worker::run(RunOptions::setup_of(config, minion, "", None)?, None, move |site| {
            let mut session = Session::new(
                site.compile_for(&id, grains, Map::new()),
                Box::new(|| Ok(Map::new().into())),
            );
            Ok(session.minion_data(with_pillar)?)
        })
    }

    /// `--saltenv` and `--pillarenv` are for the orchestration, and not for the hosts that it reaches.
    pub fn orchestrate(mut self, mut order: JobRequest) -> Result<Outcome> {
        order.settings.extend(self.site.take_environments());
        self.on_master(order, |conductor, master, order| {
            Ok(Replies::One(master.id.clone(), conductor.orchestrate(master, order)))
        })
    }

    /// The options of a command that has no flags but these two.
    pub fn of_master(config_dir: Option<PathBuf>, tenant: Option<String>) -> Result<RunOptions> {
        let no_flags =
            RunOptions::augment_args(clap::Command::new("")).try_get_matches_from([""])?;
        let mut options = <RunOptions as clap::FromArgMatches>::from_arg_matches(&no_flags)?;
        (options.site.config_dir, options.site.tenant) = (config_dir, tenant);
        Ok(options)
    }

    /// Calls a runner on this machine, and gives its value and the site's settings.
    pub fn call_runner(self, call: hostctl_lowstate::Call) -> Result<(hostctl_value::Value, Map)> {
        let work = |conductor: &Conductor, master: &Local, _| {
            let value = conductor.call_runner(master, call)?;
            Ok(Replies::One(master.id.clone(), Ok(value.into())))
        };
        match self.on_master(hostctl_conductor::Job::ListSls.into(), work)? {
            Outcome { replies: Replies::One(_, reply), opts } => Ok((reply?.into(), opts)),
            Outcome { replies: Replies::Many(_), .. } => unreachable!("a master is one machine"),
        }
    }

    /// The master that is running on this machine with the same config, if there is one.
    fn running_master(&self) -> Result<Option<Operator>> {
        let Some(directory) = &self.site.config_dir else { return Ok(None) };
        let config = Config::load(Some(directory), Role::Master, Map::new())?;
        let found = crate::operator::local(&config, self.site.tenant.clone()).ok();
        Ok(found.filter(Operator::serves_minions))
    }

    fn on_master(
        self,
        order: JobRequest,
        work: impl FnOnce(&Conductor, &Local, JobRequest) -> Result<Replies> + Send + 'static,
    ) -> Result<Outcome> {
        let (config, operator) = (self.load(Role::Master)?, self.running_master()?);
        let threads = max_hosts(&config);
        self.conduct(Setup::new(config, threads, None)?, order, |options, conductor, order| {
            let master =
                options.minion.local(&options.site, conductor.site().config(), Role::Master)?;
            let conductor = operator.into_iter().fold(conductor.clone(), Conductor::reaching);
            work(&conductor, &master, order)
        })
    }
}
