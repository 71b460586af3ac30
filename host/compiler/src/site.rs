//! A configuration with its trees open.

use std::path::Path;
use std::sync::Arc;

use hostctl_capabilities::{Capabilities, Keyring};
use hostctl_config::{Config, Source};
use hostctl_roots::{Commit, OpenError, Repository, Roots, View};
use hostctl_sandbox::{Memos, Sandbox, SandboxError};
use hostctl_value::Map;

use crate::Delivery;
use crate::git::Repositories;
use crate::layout::Planner;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SiteError {
    #[error(transparent)]
    Roots(#[from] OpenError),
    #[error(transparent)]
    Config(#[from] hostctl_config::ConfigError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("the setting 'file_ignore_regex' is wrong: {0}")]
    IgnorePattern(#[from] hostctl_data::regex::RegexError),
    #[error("{0}")]
    Git(String),
}

/// A site whose trees are not open yet.
#[derive(Clone)]
pub struct Setup {
    config: Arc<Config>,
    capabilities: Vec<Arc<Capabilities>>,
    lasting: Arc<Lasting>,
}

pub struct Site {
    pub(crate) config: Arc<Config>,
    pub(crate) roots: Roots,
    /// One for each of [`sources`], like the granted roots.
    pub(crate) capabilities: Vec<Arc<Capabilities>>,
    pub(crate) lasting: Arc<Lasting>,
    revision: Option<String>,
}

/// What a site keeps when its settings change.
pub(crate) struct Lasting {
    pub sandbox: Sandbox,
    pub for_states: Sandbox,
    pub memos: Memos,
    pub delivery: Option<Delivery>,
    pub repositories: Repositories,
    /// Whether those who write the trees may also be able to replace their directories.
    pub is_confined: bool,
    keyring: Arc<Keyring>,
}

pub fn sources(config: &Config) -> impl Iterator<Item = &Source> {
    config.external_pillars.iter().chain(&config.master_tops)
}

fn granted(sandbox: &Sandbox, config: &Config, keyring: &Arc<Keyring>) -> Sandbox {
    let renderers = config.grants.iter().map(|(name, grants)| {
        Capabilities::new(name, grants.clone(), &config.limits, keyring.clone())
    });
    sandbox.with_grants(renderers)
}

impl Lasting {
    fn new(config: &Config, shared: &Sandbox) -> Lasting {
        let keyring = Arc::new(Keyring::new(config.gpg_keydir.clone()));
        let sandbox =
            granted(&shared.for_site(config.limits, config.plugins.clone()), config, &keyring);
        Lasting {
            for_states: sandbox.clone(),
            sandbox,
            memos: Memos::new(config.limits.reuse),
            delivery: None,
            repositories: Repositories::new(config.limits.wait_time),
            is_confined: false,
            keyring,
        }
    }
}

impl Setup {
    /// `threads` is how many may compile at once. A `delivery` takes the place of the trees.
    pub fn new(
        config: Config,
        threads: usize,
        delivery: Option<Delivery>,
    ) -> Result<Setup, SiteError> {
        let lasting = Lasting::new(&config, &Sandbox::new(config.limits, threads)?);
        Ok(Setup::of(config, Lasting { delivery, ..lasting }.into()))
    }

    /// One of a server's tenants. It keeps `reuse` bytes of results for each kind of root, at most.
    pub fn of_tenant(config: Config, shared: &Sandbox, reuse: usize) -> Setup {
        let mut lasting = Lasting::new(&config, shared);
        // Any minion can ask for any SLS, which would give it every secret in the state root.
        lasting.for_states = granted(&lasting.sandbox, &config, &Keyring::withheld().into());
        lasting.memos = Memos::new(reuse.min(config.limits.reuse));
        lasting.is_confined = config.name("tenant").is_some();
        Setup::of(config, lasting.into())
    }

    fn of(config: Config, lasting: Arc<Lasting>) -> Setup {
        let granted = |source: &Source| {
            Capabilities::new(
                &source.name,
                source.grants.clone(),
                &config.limits,
                lasting.keyring.clone(),
            )
        };
        let capabilities = sources(&config).map(|source| granted(source).into()).collect();
        Setup { config: config.into(), capabilities, lasting }
    }

    /// `config` must be this one's, from [`Config::with`].
    pub fn with(&self, config: Config) -> Setup {
        Setup::of(config, self.lasting.clone())
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The trees as they are now. With a `revision`, the directories in a repository are as they
    /// were then. It must be used on a thread with a stack of [`Site::stack_size`].
    pub fn open(&self, revision: Option<String>) -> Result<Site, SiteError> {
        let Setup { config, capabilities, lasting } = self.clone();
        let commit =
            revision.as_ref().map(|revision| commit_named(&config, revision)).transpose()?;
        let roots = Roots::open(&Planner::new(&config, &lasting, commit).layout()?)?;
        Ok(Site { roots, capabilities, config, lasting, revision })
    }

    /// Fetches each remote again. Sites that are open keep their commits.
    pub fn fetch(&self) {
        self.lasting.repositories.fetch_all();
    }

    /// About remotes that could not be fetched.
    pub fn take_warnings(&self) -> Vec<String> {
        self.lasting.repositories.take_warnings()
    }
}

impl Site {
    /// The trees as they are now, with some settings changed.
    pub fn reopen(&self, settings: Map) -> Result<Site, SiteError> {
        Setup::of(self.config.with(settings)?, self.lasting.clone()).open(self.revision.clone())
    }

    /// The same site at another revision. Renders that the two have in common can be reused.
    pub fn at(&self, revision: Option<String>) -> Result<Site, SiteError> {
        let (config, capabilities) = (self.config.clone(), self.capabilities.clone());
        Setup { config, capabilities, lasting: self.lasting.clone() }.open(revision)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// No other root is given out.
    pub fn state_root(&self) -> &View {
        self.roots.states.view()
    }

    pub fn stack_size(config: &Config) -> usize {
        Sandbox::stack_size(&config.limits)
    }
}

/// Of the repository that the current directory is in, or else the first root that is in one.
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
