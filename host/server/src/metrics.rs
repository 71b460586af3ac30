//! The server's metrics, for Prometheus.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use hostctl_tenants::{Scheduler, process_memory};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

/// The server's counters, gauges and histograms.
pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<3>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    cpu: Family<Labels<1>, Counter<f64, AtomicU64>>,
    waiting: Family<Labels<1>, Gauge>,
    failed_fetches: Family<Labels<1>, Counter>,
    memory: Gauge,
    connected: Family<Labels<1>, Gauge>,
    failed_runs: Family<Labels<1>, Gauge>,
    drifted: Family<Labels<1>, Gauge>,
    pub failed_reloads: Counter,
}

fn of(tenant: &str) -> Labels<1> {
    [("tenant", tenant.into())]
}

impl Metrics {
    pub fn new() -> Metrics {
        let (requests, cpu, waiting, failed_fetches, memory, failed_reloads) = Default::default();
        let buckets: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 2.0, 16));
        let (registry, durations) =
            (Registry::with_prefix("hostctl"), Family::new_with_constructor(buckets));
        let mut all = Metrics {
            registry,
            requests,
            durations,
            cpu,
            waiting,
            failed_fetches,
            memory,
            failed_reloads,
            connected: Family::default(),
            failed_runs: Family::default(),
            drifted: Family::default(),
        };
        for (name, help, gauge) in [
            (
                "connected_minions",
                "Salt's minions that wait for jobs at this replica",
                &all.connected,
            ),
            ("failed_runs", "Minions whose last run failed", &all.failed_runs),
            (
                "drifted_minions",
                "Minions whose last run changed something, or would have",
                &all.drifted,
            ),
        ] {
            all.registry.register(name, help, gauge.clone());
        }
        all.registry.register("requests", "Requests that have ended", all.requests.clone());
        all.registry.register(
            "request_seconds",
            "From a request's head to its answer",
            all.durations.clone(),
        );
        all.registry.register("cpu_seconds", "CPU time on the workers", all.cpu.clone());
        all.registry.register(
            "waiting_requests",
            "Requests that wait for a worker",
            all.waiting.clone(),
        );
        all.registry.register(
            "failed_fetches",
            "Fetches of a git remote that failed",
            all.failed_fetches.clone(),
        );
        all.registry.register("memory_bytes", "What serve.memory_mb bounds", all.memory.clone());
        all.registry.register(
            "failed_reloads",
            "New configs that were refused",
            all.failed_reloads.clone(),
        );
        all
    }

    pub fn note_request(&self, tenant: &str, route: &str, status: u16, elapsed: Duration) {
        let labels =
            [("tenant", tenant.into()), ("route", route.into()), ("status", status.to_string())];
        self.requests.get_or_create(&labels).inc();
        self.durations.get_or_create(&of(tenant)).observe(elapsed.as_secs_f64());
    }

    pub fn note_cpu(&self, tenant: &str, time: Duration) {
        self.cpu.get_or_create(&of(tenant)).inc_by(time.as_secs_f64());
    }

    pub fn note_minions(
        &self,
        tenant: &str,
        connected: Option<usize>,
        runs: &[hostctl_api::LastRun],
    ) {
        let failed = runs.iter().filter(|last| !last.run.succeeded).count();
        let drifted = runs.iter().filter(|last| last.run.changed > 0).count();
        for (gauge, count) in [
            (&self.connected, connected),
            (&self.failed_runs, Some(failed)),
            (&self.drifted, Some(drifted)),
        ] {
            count.map(|count| gauge.get_or_create(&of(tenant)).set(count as i64));
        }
    }

    pub fn note_failed_fetch(&self, tenant: &str) {
        self.failed_fetches.get_or_create(&of(tenant)).inc();
    }

    /// The metrics in Prometheus's text format: all of them, or only those of one tenant.
    pub fn text(&self, scheduler: &Scheduler, tenant: Option<&str>) -> String {
        for (tenant, count) in scheduler.waiting() {
            self.waiting.get_or_create(&of(&tenant)).set(count as i64);
        }
        self.memory.set(process_memory().unwrap_or_default() as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a String takes any text");
        let Some(label) = tenant.map(|name| format!("tenant=\"{name}\"")) else { return text };
        text.split_inclusive('\n')
            .filter(|line| line.starts_with('#') || line.contains(&label))
            .collect()
    }
}
