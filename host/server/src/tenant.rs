//! One tenant's trees, caches and share of the server.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use hostctl_compiler::{Setup, Site};
use hostctl_config::{ConfigError, Share};
use hostctl_roots::Digests;
use parking_lot::Mutex;

use crate::places::{Places, without_roots};
use crate::refusal::Refused;
use crate::room::Room;

const MAX_VARIANTS: usize = 16;

/// A saltenv and a pillarenv.
pub type Environments = [Option<String>; 2];

pub struct Tenant {
    pub name: String,
    pub share: Share,
    pub digests: Digests,
    room: OnceLock<Arc<Room>>,
    usual: Arc<Variant>,
    chosen: Mutex<HashMap<Environments, Arc<Variant>>>,
    places: Arc<Places>,
    /// When the last fetch ended. Nothing, while the next is under way.
    fetched: Mutex<Option<Instant>>,
}

struct Variant {
    setup: Setup,
    /// With the time when it was opened.
    latest: Mutex<Option<(Instant, Arc<Site>)>>,
}

impl Tenant {
    pub fn new(name: &str, setup: Setup, places: Arc<Places>) -> Result<Tenant, ConfigError> {
        let wrong = |cause: ConfigError| ConfigError::Tenant {
            name: name.into(),
            problem: cause.to_string(),
        };
        Ok(Tenant {
            name: name.into(),
            share: setup.config().share().map_err(wrong)?,
            digests: Digests::default(),
            room: OnceLock::new(),
            usual: Variant { setup, latest: Mutex::default() }.into(),
            chosen: Mutex::default(),
            places,
            fetched: Some(Instant::now()).into(),
        })
    }

    pub fn setup(&self) -> &Setup {
        &self.usual.setup
    }

    /// A quarter of the server's.
    pub fn room(&self, of_server: &Arc<Room>) -> &Arc<Room> {
        self.room.get_or_init(|| Room::new(of_server.size / 4, Some(of_server.clone())))
    }

    /// The trees, no older than the request. Those that came in one burst share a reading of them.
    pub fn site(&self, environments: &Environments, asked: Instant) -> Result<Arc<Site>, Refused> {
        let variant = self.variant(environments)?;
        let mut latest = variant.latest.lock();
        if let Some((_, site)) = latest.as_ref().filter(|(opened, _)| *opened > asked) {
            return Ok(site.clone());
        }
        let now = Instant::now();
        let site = variant.setup.open(None).map_err(|cause| {
            let cause = without_roots(&cause.to_string(), variant.setup.config());
            Refused::of_tree("the tenant's trees cannot be opened", cause)
        })?;
        Ok(latest.insert((now, site.into())).1.clone())
    }

    fn variant(&self, environments: &Environments) -> Result<Arc<Variant>, Refused> {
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
            .map_err(Refused::malformed)?;
        // The reason would name another tenant.
        let foreign =
            |_| Refused::new(StatusCode::FORBIDDEN, "that environment is not this tenant's");
        self.places.check(&self.name, &config).map_err(foreign)?;
        let variant =
            Arc::new(Variant { setup: self.setup().with(config), latest: Mutex::default() });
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

    /// Gives what went wrong.
    pub fn fetch(&self) -> Vec<String> {
        self.setup().fetch();
        *self.fetched.lock() = Some(Instant::now());
        self.setup().take_warnings()
    }
}
