//! The multi-tenant master. Tokio's threads only talk; whatever touches a tenant's trees runs on
//! the scheduler's.

mod access;
mod answers;
mod audit;
mod generation;
mod job;
mod listener;
mod metrics;
mod places;
mod refusal;
mod room;
mod routes;
mod scheduler;
mod tenant;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use audit::Audit;
use generation::Generation;
use hostctl_config::{Config, ConfigError};
use hostctl_records::{Records, RecordsError};
use hostctl_sandbox::{Compiler, Sandbox, SandboxError};
use hostctl_value::Map;
use metrics::Metrics;
use parking_lot::RwLock;
use room::Room;
use scheduler::Scheduler;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    #[error(transparent)]
    Config(#[from] ConfigError),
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

pub struct Options {
    /// Reads the config, at the start and at each reload.
    pub load: Box<dyn Fn() -> Result<Config, ConfigError> + Send + Sync>,
    /// These go over the `serve` setting.
    pub flags: Map,
    /// Is given a level and a message.
    pub say: fn(&str, String),
}

struct App {
    options: Options,
    current: RwLock<Arc<Generation>>,
    sandbox: Sandbox,
    records: Records,
    scheduler: Arc<Scheduler>,
    room: Arc<Room>,
    metrics: Metrics,
    audit: Audit,
    is_stopping: watch::Sender<bool>,
}

/// Returns after SIGTERM or SIGINT, once what was started is finished.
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
        records: Records::open(&settings.database).await?,
        scheduler: Scheduler::start(
            workers,
            hostctl_compiler::Site::stack_size(&config),
            first.memory(),
        )?,
        room: Room::new(first.memory() / 4, None),
        audit: Audit::open(settings.audit_log.clone(), options.say)?,
        current: Arc::new(first).into(),
        metrics: Metrics::new(),
        is_stopping: watch::Sender::new(false),
        sandbox,
        options,
    });
    let listening = listener::start(&app, &settings).await?;
    tokio::spawn(app.clone().keep_fetching());
    let reloader = app.clone();
    tokio::spawn(async move {
        while hang_up.recv().await.is_some() {
            let app = reloader.clone();
            _ = tokio::task::spawn_blocking(move || app.reload()).await;
        }
    });
    tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    app.say("info", "finishing the requests that have begun".into());
    app.is_stopping.send_replace(true);
    listening.join_all().await;
    app.audit.flush().await;
    Ok(())
}

impl App {
    fn current(&self) -> Arc<Generation> {
        self.current.read().clone()
    }

    fn say(&self, level: &str, message: String) {
        (self.options.say)(level, message);
    }

    /// Requests that have begun keep the generation that they began with.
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
                self.say("info", "the config is reloaded".into());
            }
            Err(cause) => {
                self.metrics.failed_reloads.inc();
                self.say(
                    "error",
                    format!("the old config stays, because the new one is wrong: {cause}"),
                );
            }
        }
    }

    async fn keep_fetching(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            for tenant in self.current().tenants.values().filter(|tenant| tenant.claim_fetch()) {
                let (app, tenant) = (self.clone(), tenant.clone());
                tokio::task::spawn_blocking(move || app.fetch(&tenant));
            }
        }
    }

    /// Says whether every remote answered.
    fn fetch(&self, tenant: &tenant::Tenant) -> bool {
        let warnings = tenant.fetch();
        for warning in &warnings {
            self.metrics.note_failed_fetch(&tenant.name);
            self.say("warning", format!("in the tenant '{}': {warning}", tenant.name));
        }
        warnings.is_empty()
    }
}
