//! A master for Salt's own minions. Each tenant has a [`Master`], with ports, keys and an event bus
//! of its own, so no message names a tenant. It knows nothing of HTTP.

mod autosign;
mod error;
mod events;
mod jobs;
mod keys;
mod mine;
mod minion;
mod orchestration;
mod peers;
mod pki;
mod ports;
mod reactor;
mod replicas;
mod requests;
mod returns;
mod runners;
mod sign_in;
mod subscribers;
mod targets;
mod waiting;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use error::MasterError;
use error::Result;
use hostctl_api::Event;
use hostctl_config::SaltMaster;
use hostctl_records::Records;
use hostctl_tenants::{ByteBudget, Job, Scheduler, Tenant};
pub use jobs::Sender;
use minion::Minion;
use parking_lot::{Mutex, RwLock};
pub use ports::Ports;
pub use replicas::follow_replicas;
use tokio::sync::{Semaphore, broadcast, mpsc, watch};
pub use waiting::Waiter;

/// How many events a reader may fall behind, and how many may wait for the reactor.
const EVENT_BACKLOG: usize = 8192;
/// How many of a tenant's orchestrations may run at once. Each has a thread of its own.
const MAX_ORCHESTRATIONS: usize = 8;

/// The server's audit log and metrics.
pub trait Observer: Send + Sync {
    /// Adds a line to the audit log, and says whether it could.
    fn audit(&self, tenant: &str, fields: serde_json::Value) -> bool;

    fn note_cpu(&self, tenant: &str, time: Duration);

    fn note_request(&self, tenant: &str, command: &str, is_answered: bool, elapsed: Duration);
}

/// What the masters of one server share.
pub struct Services {
    pub records: Arc<Records>,
    pub scheduler: Arc<Scheduler>,
    pub budget: Arc<ByteBudget>,
    pub observer: Box<dyn Observer>,
    /// Where the server takes operators' commands. Orchestrations send theirs there too.
    pub socket: PathBuf,
    pub is_stopping: watch::Receiver<bool>,
}

/// One tenant's master.
pub struct Master {
    name: String,
    services: Arc<Services>,
    tenant: RwLock<Arc<Tenant>>,
    pki: pki::Pki,
    publish_port: u16,
    /// Tells this replica's own notices from those of the others.
    replica: String,
    /// The minions whose keys are accepted.
    minions: RwLock<BTreeMap<String, Arc<Minion>>>,
    /// Held while `minions` is read from the database, so that an older reading never wins.
    refreshing: tokio::sync::Mutex<()>,
    /// Paces the sign-ins of keys that are not accepted.
    strangers: tokio::sync::Mutex<tokio::time::Interval>,
    subscribers: subscribers::Subscribers,
    bus: broadcast::Sender<Arc<Event>>,
    reactor: mpsc::Sender<Arc<Event>>,
    orchestrations: Arc<Semaphore>,
    last_job: Mutex<Instant>,
    /// The mine, as the templates that this master renders read it.
    mine: hostctl_compiler::Mine,
}

impl Master {
    /// Reads a tenant's keys, and serves its minions on `ports` until the server stops. The tenant
    /// must have settings for them.
    pub async fn start(
        services: Arc<Services>,
        tenant: Arc<Tenant>,
        ports: Ports,
    ) -> Result<Arc<Master>> {
        let (reactor, reactions) = mpsc::channel(EVENT_BACKLOG);
        let mut pace = tokio::time::interval(Duration::from_millis(1));
        pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let pki = pki::Pki::read(settings_of(&tenant), !services.records.is_shared())?;
        let master = Arc::new_cyclic(|own| Master {
            name: tenant.name.clone(),
            pki,
            mine: Master::mine_for_templates(own.clone()),
            publish_port: ports.publish_port(),
            replica: hostctl_store::sha256(hostctl_wire::SymmetricKey::random().text().as_bytes()),
            minions: RwLock::default(),
            refreshing: Default::default(),
            strangers: pace.into(),
            subscribers: Default::default(),
            bus: broadcast::Sender::new(EVENT_BACKLOG),
            orchestrations: Semaphore::new(MAX_ORCHESTRATIONS).into(),
            last_job: Instant::now().into(),
            tenant: tenant.clone().into(),
            reactor,
            services,
        });
        master.reload(tenant).await?;
        tokio::spawn(master.clone().keep_reacting(reactions));
        ports.serve(&master);
        Ok(master)
    }

    /// Takes a new reading of the config, and imports new keys. No connection is closed.
    pub async fn reload(&self, tenant: Arc<Tenant>) -> Result<()> {
        *self.tenant.write() = tenant;
        self.import_keys().await?;
        self.refresh_all().await
    }

    fn tenant(&self) -> Arc<Tenant> {
        self.tenant.read().clone()
    }

    fn settings(&self) -> Arc<SaltMaster> {
        settings_of(&self.tenant.read()).clone()
    }

    fn records(&self) -> &Records {
        &self.services.records
    }

    /// Does `work` on a worker, in the tenant's turn and under its share.
    async fn in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tenant, &Arc<Job>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (tenant, Services { scheduler, observer, .. }) = (self.tenant(), &*self.services);
        let share = tenant.share;
        let (result, time) =
            scheduler.run(&self.name, share, move |job| work(&tenant, job)).await?;
        observer.note_cpu(&self.name, time);
        result
    }

    fn audit(&self, fields: serde_json::Value) -> Result<()> {
        self.services.observer.audit(&self.name, fields).then_some(()).ok_or(MasterError::Audit)
    }

    fn warn(&self, message: impl std::fmt::Display) {
        tracing::warn!("in the tenant '{}': {message}", self.name);
    }
}

fn settings_of(tenant: &Tenant) -> &Arc<SaltMaster> {
    tenant.salt_master.as_ref().expect("a change of a tenant's ports needs a restart")
}
