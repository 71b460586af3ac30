//! Starts a master for each tenant that has ports for Salt's minions, and keeps the history short.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hostctl_config::{SaltMaster, Serve};
use hostctl_master::{Master, Observer, Ports, Services};
use hostctl_records::{RecordsError, jid_at};
use hostctl_tenants::{Tenant, Tenants};
use jiff::Timestamp;

use crate::audit::Audit;
use crate::metrics::Metrics;
use crate::{App, ServerError, listener};

const SWEEP_PAUSE: Duration = Duration::from_secs(60);
/// A replica reads a long notice within moments, or not at all.
const NOTICE_SECONDS: i64 = 600;

struct Witness(Arc<Audit>, Arc<Metrics>);

impl Observer for Witness {
    fn audit(&self, tenant: &str, fields: serde_json::Value) -> bool {
        self.0.note(tenant, fields)
    }

    fn note_cpu(&self, tenant: &str, time: Duration) {
        self.1.note_cpu(tenant, time);
    }

    fn note_request(&self, tenant: &str, command: &str, is_answered: bool, elapsed: Duration) {
        self.1.note_request(tenant, command, if is_answered { 200 } else { 400 }, elapsed);
    }
}

fn served(tenants: &Tenants) -> impl Iterator<Item = (&Arc<Tenant>, &SaltMaster)> {
    tenants.iter().filter_map(|tenant| Some((tenant, &**tenant.salt_master.as_ref()?)))
}

/// What the masters are bound by, which a reload cannot change.
pub fn fixed_settings(tenants: &Tenants) -> String {
    let describe = |(tenant, own): (&Arc<Tenant>, &SaltMaster)| {
        let keys = (&own.pki_dir, own.master_sign_pubkey, &own.master_sign_key_name);
        format!("{:?}", (&tenant.name, &own.interface, own.ret_port, own.publish_port, keys))
    };
    served(tenants).map(describe).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

pub async fn start(
    app: &App,
    settings: &Serve,
) -> Result<HashMap<String, Arc<Master>>, ServerError> {
    let (current, mut masters) = (app.current(), HashMap::new());
    let services = Arc::new(Services {
        records: app.records.clone(),
        scheduler: app.scheduler.clone(),
        budget: app.budget.clone(),
        observer: Box::new(Witness(app.audit.clone(), app.metrics.clone())),
        socket: current.socket.clone(),
        is_stopping: app.is_stopping.subscribe(),
    });
    for (tenant, own) in served(&current.tenants) {
        let about = |cause: &dyn std::fmt::Display| {
            ServerError::Setting(format!("in the tenant '{}': {cause}", tenant.name))
        };
        let bind = async |port| {
            let host = if own.interface.contains(':') {
                format!("[{}]", own.interface)
            } else {
                own.interface.clone()
            };
            listener::bind(&format!("{host}:{port}")).await.map_err(|cause| about(&cause))
        };
        let ports = Ports {
            requests: bind(own.ret_port).await?,
            jobs: bind(own.publish_port).await?,
            connections: settings.minion_connections.get() as usize,
            message_bytes: usize::from(settings.minion_message_mb.get()) << 20,
        };
        let (requests, jobs) = (ports.requests.local_addr()?, ports.jobs.local_addr()?);
        let master = Master::start(services.clone(), tenant.clone(), ports).await;
        masters.insert(tenant.name.clone(), master.map_err(|cause| about(&cause))?);
        tracing::info!("the minions of '{}' ask at {requests} and get jobs at {jobs}", tenant.name);
    }
    if masters.is_empty() {
        return Err(ServerError::Setting("no tenant has a ret_port for its minions".into()));
    }
    tokio::spawn(hostctl_master::follow_replicas(services, masters.clone()));
    Ok(masters)
}

impl App {
    /// A tenant's master, if it has one.
    pub fn master(&self, tenant: &str) -> Option<&Arc<Master>> {
        self.masters.get()?.get(tenant)
    }

    pub async fn reload_masters(&self) {
        for (tenant, _) in served(&self.current().tenants) {
            if let Some(master) = self.master(&tenant.name)
                && let Err(cause) = master.reload(tenant.clone()).await
            {
                tracing::error!("in the tenant '{}': {cause}", tenant.name);
            }
        }
    }

    /// Brings the gauges of minions up to date, for one tenant or for all.
    pub async fn count_minions(&self, only: Option<&str>) {
        for Tenant { name, .. } in self
            .current()
            .tenants
            .iter()
            .map(|tenant| &**tenant)
            .filter(|tenant| only.is_none_or(|name| name == tenant.name))
        {
            let connected = self.master(name).map(|master| master.connected().len());
            // While the database is down, the other metrics are needed most.
            match self.records.all_runs(name).await {
                Ok(runs) => self.metrics.note_minions(name, connected, &runs),
                Err(cause) => return tracing::error!("{cause}"),
            }
        }
    }

    /// Deletes what has been kept for its time.
    async fn sweep(&self) -> Result<(), RecordsError> {
        let ago = |seconds| {
            Timestamp::from_second(Timestamp::now().as_second().saturating_sub(seconds).max(0))
                .unwrap_or_default()
        };
        let current = self.current();
        for tenant in current.tenants.iter() {
            if let Some(seconds) = tenant.history_seconds {
                self.records.forget_jobs(&tenant.name, "", &jid_at(ago(seconds))).await?;
            }
        }
        if let Some(seconds) =
            served(&current.tenants).map(|(_, own)| own.request_server_ttl.get()).max()
        {
            // A request's time may have been ahead of ours by as much as it may now be behind.
            self.records.forget_requests(ago(2 * i64::from(seconds) + 1)).await?;
            self.records.forget_notices(ago(NOTICE_SECONDS)).await?;
        }
        Ok(())
    }

    pub async fn keep_sweeping(self: Arc<Self>) {
        loop {
            self.sweep().await.unwrap_or_else(|cause| tracing::error!("{cause}"));
            tokio::time::sleep(SWEEP_PAUSE).await;
        }
    }
}
