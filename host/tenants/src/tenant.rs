//! One tenant's trees, caches and share of the server.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hostctl_compiler::{Setup, Site};
use hostctl_config::{ConfigError, SaltMaster, Share};
use hostctl_roots::Digests;
use parking_lot::Mutex;

use crate::budget::ByteBudget;
use crate::error::TenantError;
use crate::places::{Places, without_roots};

const MAX_VARIANTS: usize = 16;

/// A saltenv and a pillarenv.
pub type Environments = [Option<String>; 2];

/// One tenant of a server: its site, in each choice of environments, and its share.
pub struct Tenant {
    pub name: String,
    pub share: Share,
    pub digests: Digests,
    /// Its settings for Salt's minions, if it has ports for them.
    pub salt_master: Option<Arc<SaltMaster>>,
    /// How long its jobs and runs are kept, unless that is always.
    pub history_seconds: Option<i64>,
    budget: OnceLock<Arc<ByteBudget>>,
    usual: Arc<EnvironmentSetup>,
    chosen: Mutex<HashMap<Environments, Arc<EnvironmentSetup>>>,
    places: Arc<Places>,
    /// When the last fetch ended, or `None` while the next is under way.
    fetched: Mutex<Option<Instant>>,
}

struct EnvironmentSetup {
    setup: Setup,
    /// The site that was opened last, with the time when it was opened.
    latest: Mutex<Option<(Instant, Arc<Site>)>>,
}

impl Tenant {
    pub(crate) fn new(
        name: &str,
        setup: Setup,
        places: Arc<Places>,
    ) -> Result<Tenant, ConfigError> {
        let wrong = |cause: ConfigError| ConfigError::Tenant {
            name: name.into(),
            problem: cause.to_string(),
        };
        Ok(Tenant {
            name: name.into(),
            share: setup.config().share().map_err(wrong)?,
            digests: Digests::default(),
            salt_master: None,
            history_seconds: setup.config().history_seconds().map_err(wrong)?,
            budget: OnceLock::new(),
            usual: EnvironmentSetup { setup, latest: Mutex::default() }.into(),
            chosen: Mutex::default(),
            places,
            fetched: Some(Instant::now()).into(),
        })
    }

    pub fn setup(&self) -> &Setup {
        &self.usual.setup
    }

    /// The tenant's budget for requests and answers, which is a quarter of the server's.
    pub fn byte_budget(&self, of_server: &Arc<ByteBudget>) -> &Arc<ByteBudget> {
        self.budget.get_or_init(|| ByteBudget::new(of_server.size / 4, Some(of_server.clone())))
    }

    /// The tenant's trees, read no earlier than `asked`. Requests that came in one burst share a
    /// reading of them.
    pub fn site(
        &self,
        environments: &Environments,
        asked: Instant,
    ) -> Result<Arc<Site>, TenantError> {
        let variant = self.variant(environments)?;
        let mut latest = variant.latest.lock();
        if let Some((_, site)) = latest.as_ref().filter(|(opened, _)| *opened > asked) {
            return Ok(site.clone());
        }
        let now = Instant::now();
        let site = variant.setup.open(None).map_err(|cause| {
            TenantError::TreesUnreadable(without_roots(&cause.to_string(), variant.setup.config()))
        })?;
        Ok(latest.insert((now, site.into())).1.clone())
    }

    fn variant(&self, environments: &Environments) -> Result<Arc<EnvironmentSetup>, TenantError> {
        if let [None, None] = environments {
            return Ok(self.usual.clone());
        }
        if let Some(known) = self.chosen.lock().get(environments) {
            return Ok(known.clone());
        }
        let [saltenv, pillarenv] = environments.each_ref().map(Option::as_deref);
        let config = self
            .setup()
            .config()
            .in_environments(saltenv, pillarenv)
            .map_err(TenantError::WrongEnvironment)?;
        self.places.check(&self.name, &config).map_err(|_| TenantError::ForeignEnvironment)?;
        let variant = Arc::new(EnvironmentSetup {
            setup: self.setup().with(config),
            latest: Mutex::default(),
        });
        let mut chosen = self.chosen.lock();
        if chosen.len() >= MAX_VARIANTS {
            chosen.clear();
        }
        Ok(chosen.entry(environments.clone()).or_insert(variant).clone())
    }

    /// Whether a fetch is due, which the caller must then make.
    pub fn claim_fetch(&self) -> bool {
        let interval = Duration::from_secs(self.share.fetch_seconds.get().into());
        self.fetched.lock().take_if(|last| last.elapsed() >= interval).is_some()
    }

    /// Fetches the tenant's remotes, and gives a warning for each that failed.
    pub fn fetch(&self) -> Vec<String> {
        self.setup().fetch();
        *self.fetched.lock() = Some(Instant::now());
        self.setup().take_warnings()
    }
}
