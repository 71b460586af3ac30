//! The multi-tenant master. Tokio's threads only talk; whatever touches a tenant's trees runs on
//! the scheduler's.

mod access;
mod answers;
mod audit;
mod generation;
mod listener;
mod masters;
mod metrics;
mod operator_routes;
mod operators;
mod refusal;
mod routes;
mod socket;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use audit::Audit;
use generation::Generation;
use hostctl_config::{Config, ConfigError};
use hostctl_records::{Records, RecordsError};
use hostctl_sandbox::{Compiler, Sandbox, SandboxError};
use hostctl_tenants::{ByteBudget, Scheduler};
use hostctl_value::Map;
use metrics::Metrics;
use parking_lot::RwLock;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

/// Why the server cannot start, or cannot reload its config.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Tenants(#[from] hostctl_tenants::SetupError),
    #[error(transparent)]
    Records(#[from] RecordsError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("{0}")]
    Setting(String),
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
}

/// Where a server gets its settings.
pub struct Options {
    /// Reads the config, at the start and at each reload.
    pub load: Box<dyn Fn() -> Result<Config, ConfigError> + Send + Sync>,
    /// Settings from the command line, which go over the `serve` setting.
    pub flags: Map,
}

struct App {
    options: Options,
    current: RwLock<Arc<Generation>>,
    sandbox: Sandbox,
    records: Arc<Records>,
    scheduler: Arc<Scheduler>,
    budget: Arc<ByteBudget>,
    metrics: Arc<Metrics>,
    audit: Arc<Audit>,
    /// By tenant, once they have started. It is never set without `serve.salt_minions`.
    masters: OnceLock<HashMap<String, Arc<hostctl_master::Master>>>,
    is_stopping: watch::Sender<bool>,
}

/// Runs the server. It returns after SIGTERM or SIGINT, once the requests that have begun are
/// finished.
pub fn serve(options: Options, compiler: Compiler) -> Result<(), ServerError> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let served = runtime.block_on(run(options, compiler));
    // A fetch may be under way, and nobody needs it.
    runtime.shutdown_background();
    served
}

async fn run(options: Options, compiler: Compiler) -> Result<(), ServerError> {
    let [hang_up, terminate, interrupt] =
        [SignalKind::hangup(), SignalKind::terminate(), SignalKind::interrupt()].map(signal);
    let (mut hang_up, mut terminate, mut interrupt) = (hang_up?, terminate?, interrupt?);
    listener::allow_many_files();
    let config = (options.load)()?;
    let settings = config.serve(options.flags.clone())?;
    let workers = settings.workers.get().into();
    let sandbox = Sandbox::new(config.limits, workers)?.with_compiler(compiler);
    let first = Generation::new(&config, &options, &sandbox, None)?;
    let app = Arc::new(App {
        records: Records::open(&settings.database).await?.into(),
        scheduler: Scheduler::start(
            workers,
            hostctl_compiler::Site::stack_size(&config),
            first.settings.memory(),
        )?,
        budget: ByteBudget::new(first.settings.memory() / 4, None),
        audit: Audit::open(settings.audit_log.clone())?.into(),
        current: Arc::new(first).into(),
        metrics: Metrics::new().into(),
        masters: OnceLock::new(),
        is_stopping: watch::Sender::new(false),
        sandbox,
        options,
    });
    let socket_path = app.current().socket.clone();
    if settings.salt_minions {
        let socket = socket::bind(&socket_path).await?;
        _ = app.masters.set(masters::start(&app, &settings).await?);
        tokio::spawn(socket::accept(app.clone(), socket));
    }
    let listening = listener::start(&app, &settings).await?;
    tokio::spawn(app.clone().keep_sweeping());
    tokio::spawn(app.clone().keep_fetching());
    let reloader = app.clone();
    tokio::spawn(async move {
        while hang_up.recv().await.is_some() {
            let app = reloader.clone();
            _ = tokio::task::spawn_blocking(move || app.reload()).await;
            reloader.reload_masters().await;
        }
    });
    tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    tracing::info!("finishing the requests that have begun");
    app.is_stopping.send_replace(true);
    listening.join_all().await;
    if settings.salt_minions {
        _ = std::fs::remove_file(socket_path);
    }
    app.audit.flush().await;
    Ok(())
}

impl App {
    fn current(&self) -> Arc<Generation> {
        self.current.read().clone()
    }

    /// Reads the config again, and keeps the old one if that fails. Requests that have begun keep
    /// the generation that they began with.
    fn reload(&self) {
        let read = || {
            let config = (self.options.load)()?;
            let next =
                Generation::new(&config, &self.options, &self.sandbox, Some(&self.current()))?;
            self.audit.reopen(next.settings.audit_log.clone()).map(|()| next)
        };
        match read() {
            Ok(next) => {
                *self.current.write() = next.into();
                tracing::info!("the config is reloaded");
            }
            Err(cause) => {
                self.metrics.failed_reloads.inc();
                tracing::error!("the old config stays, because the new one is wrong: {cause}");
            }
        }
    }

    async fn keep_fetching(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            for tenant in self.current().tenants.iter().filter(|tenant| tenant.claim_fetch()) {
                let (app, tenant) = (self.clone(), tenant.clone());
                tokio::task::spawn_blocking(move || app.fetch(&tenant));
            }
        }
    }

    /// Fetches a tenant's remotes, and says whether every one answered.
    fn fetch(&self, tenant: &hostctl_tenants::Tenant) -> bool {
        let warnings = tenant.fetch();
        for warning in &warnings {
            self.metrics.note_failed_fetch(&tenant.name);
            tracing::warn!("in the tenant '{}': {warning}", tenant.name);
        }
        warnings.is_empty()
    }
}
