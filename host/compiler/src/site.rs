//! A configuration with its trees open.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{io, thread};

use hostctl_capabilities::{Capabilities, KeyValues, Keyring};
use hostctl_config::{Config, Source};
use hostctl_roots::{Commit, Repository, Roots, View};
use hostctl_sandbox::{Memos, Problem, Sandbox};
use hostctl_value::Map;

use crate::caches::{SiteCaches, granted};
use crate::delivery::Delivery;
use crate::error::SiteError;
use crate::layout::Planner;
use crate::mine::cache::MineCache;
use crate::site_data::SiteData;

/// A site whose trees are not open yet.
#[derive(Clone)]
pub struct Setup {
    config: Arc<Config>,
    capabilities: Vec<Arc<Capabilities>>,
    /// The Vault that functions read, or why there is none.
    pub(crate) vault: Arc<Result<KeyValues, String>>,
    caches: Arc<SiteCaches>,
}

/// A config with its trees open, as they were at one moment.
pub struct Site {
    pub(crate) config: Arc<Config>,
    pub(crate) roots: Roots,
    /// The capabilities of each of [`Config::sources`], in the order of the granted roots.
    pub(crate) capabilities: Vec<Arc<Capabilities>>,
    pub(crate) caches: Arc<SiteCaches>,
    /// The site's own Python for each of [`Config::sources`], once it has been looked for.
    pub(crate) pillar_code: Vec<OnceLock<Result<Map, Problem>>>,
    pub(crate) mine: Arc<MineCache>,
    pub(crate) data: SiteData,
    revision: Option<String>,
}

impl Setup {
    /// Sets up a site with its own sandbox. `threads` is how many compiles may run at once. A
    /// `delivery` takes the place of the trees.
    pub fn new(
        config: Config,
        threads: usize,
        delivery: Option<Delivery>,
    ) -> Result<Setup, SiteError> {
        let caches = SiteCaches::new(&config, &Sandbox::new(config.limits, threads)?, delivery);
        Ok(Setup::of(config, caches.into()))
    }

    /// Sets up one of a server's tenants, which keeps at most `reuse` bytes of results for each
    /// kind of root.
    pub fn of_tenant(config: Config, shared: &Sandbox, reuse: usize) -> Setup {
        let mut caches = SiteCaches::new(&config, shared, None);
        // Any minion can ask for any SLS, which would give it every secret in the state root.
        caches.for_states = granted(&caches.sandbox, &config, &Keyring::withheld().into());
        caches.memos = Memos::new(reuse.min(config.limits.reuse));
        caches.is_confined = config.name("tenant").is_some();
        Setup::of(config, caches.into())
    }

    fn of(config: Config, caches: Arc<SiteCaches>) -> Setup {
        let granted = |source: &Source| {
            Capabilities::new(
                &source.name,
                source.grants.clone(),
                &config.limits,
                caches.keyring.clone(),
            )
        };
        let capabilities = config.sources().map(|source| granted(source).into()).collect();
        let vault = config.vault().map(|(url, grants)| {
            KeyValues::new(
                url,
                Capabilities::new("vault", grants, &config.limits, caches.keyring.clone()),
            )
        });
        Setup { config: config.into(), capabilities, vault: vault.into(), caches }
    }

    /// A setup with other settings and the same caches. `config` must be derived from this setup's,
    /// by [`Config::with`].
    pub fn with(&self, config: Config) -> Setup {
        Setup::of(config, self.caches.clone())
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Opens the trees as they are now. With a `revision`, the directories in a repository are as
    /// they were then. The site must be used on a thread with a stack of [`Site::stack_size`].
    pub fn open(&self, revision: Option<String>) -> Result<Site, SiteError> {
        let Setup { config, capabilities, caches, .. } = self.clone();
        let commit =
            revision.as_ref().map(|revision| commit_named(&config, revision)).transpose()?;
        let roots = Roots::open(&Planner::new(&config, &caches, commit).layout()?)?;
        let pillar_code = capabilities.iter().map(|_| OnceLock::new()).collect();
        let mine = MineCache::new(self.clone(), revision.clone()).into();
        let data = SiteData::default();
        Ok(Site { roots, capabilities, config, caches, pillar_code, mine, data, revision })
    }

    /// Fetches each remote again. Sites that are open keep their commits.
    pub fn fetch(&self) {
        self.caches.repositories.fetch_all();
    }

    /// Takes the warnings about remotes that could not be fetched.
    pub fn take_warnings(&self) -> Vec<String> {
        self.caches.repositories.take_warnings()
    }
}

impl Site {
    /// The trees as they are now, with some settings changed.
    pub fn reopen(&self, settings: Map) -> Result<Site, SiteError> {
        Setup::of(self.config.with(settings)?, self.caches.clone()).open(self.revision.clone())
    }

    /// The same site at another revision. Renders that the two have in common can be reused.
    pub fn at(&self, revision: Option<String>) -> Result<Site, SiteError> {
        let (config, capabilities) = (self.config.clone(), self.capabilities.clone());
        Setup {
            config,
            capabilities,
            vault: self.mine.setup.vault.clone(),
            caches: self.caches.clone(),
        }
        .open(revision)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Fetches each remote again, for the sites that are opened afterwards.
    pub fn fetch(&self) {
        self.caches.repositories.fetch_all();
    }

    /// Whether a server gives this site its trees and its pillar.
    pub fn is_served(&self) -> bool {
        self.caches.delivery.is_some()
    }

    pub fn roots(&self) -> &Roots {
        &self.roots
    }

    /// The sandbox that has this site's plugins.
    pub fn sandbox(&self) -> &Sandbox {
        &self.caches.sandbox
    }

    /// The files that a server may give to minions.
    pub fn state_root(&self) -> &View {
        self.roots.states.view()
    }

    /// The stack size that a thread needs to compile with this config.
    pub fn stack_size(config: &Config) -> usize {
        Sandbox::stack_size(&config.limits)
    }

    /// Gives `work` a thread that can compile, since the caller may be deep in a render, whose CPU time
    /// is limited.
    pub fn on_own_thread<T: Send>(
        config: &Config,
        work: impl FnOnce() -> T + Send,
    ) -> io::Result<T> {
        thread::scope(|scope| {
            let builder = thread::Builder::new().stack_size(Site::stack_size(config));
            let worker = builder.spawn_scoped(scope, work)?;
            Ok(worker.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)))
        })
    }
}

/// Finds a revision in the first repository that holds a root, looking around the current directory
/// and then around each root.
fn commit_named(config: &Config, revision: &str) -> Result<Commit, SiteError> {
    let layers =
        config.file_roots.iter().chain(&config.pillar_roots).flat_map(|(_, layers)| layers);
    let directories: Vec<_> = layers.filter_map(hostctl_config::Layer::directory).collect();
    for start in
        [Path::new(".")].into_iter().chain(directories.iter().copied()).filter(|path| path.exists())
    {
        let repository = Repository::around(start)?;
        if let Some(repository) =
            repository.filter(|found| directories.iter().any(|path| found.holds(path)))
        {
            let missing = || SiteError::Git(format!("the repository has no revision '{revision}'"));
            return repository.commit(revision).ok_or_else(missing);
        }
    }
    Err(SiteError::Git(format!(
        "'{revision}' is no revision, because no root is in a git repository"
    )))
}
