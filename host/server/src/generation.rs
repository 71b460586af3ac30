//! All that one reading of the config gives.

use std::collections::HashMap;
use std::sync::Arc;

use hostctl_compiler::Setup;
use hostctl_config::{Config, Serve};
use hostctl_sandbox::Sandbox;
use tokio_rustls::TlsAcceptor;

use crate::places::Places;
use crate::tenant::Tenant;
use crate::{Options, ServerError, listener};

/// How many tenants' remotes are fetched at once, at a start or a reload.
const OPENED_AT_ONCE: usize = 16;

pub struct Generation {
    pub settings: Serve,
    pub tenants: HashMap<String, Arc<Tenant>>,
    pub tls: Option<TlsAcceptor>,
    /// What the process was sized or bound by, with the setting of each.
    fixed: [(&'static str, String); 9],
}

impl Generation {
    pub fn new(
        config: &Config,
        options: &Options,
        sandbox: &Sandbox,
        last: Option<&Generation>,
    ) -> Result<Generation, ServerError> {
        let settings = config.serve(options.flags.clone())?;
        let fixed = [
            ("serve:listen", settings.listen.clone()),
            ("serve:metrics_listen", format!("{:?}", settings.metrics_listen)),
            ("serve:tls_cert", settings.tls_cert.is_some().to_string()),
            ("serve:database", format!("{:?}", settings.database)),
            ("serve:workers", settings.workers.to_string()),
            ("serve:memory_mb", settings.memory_mb.to_string()),
            ("serve:connections", settings.connections.to_string()),
            ("limits:nesting", config.limits.nesting.to_string()),
            ("limits:include_depth", config.limits.include_depth.to_string()),
        ];
        let earlier = last.into_iter().flat_map(|last| &last.fixed);
        if let Some(((key, _), _)) = earlier.zip(&fixed).find(|(old, new)| old != new) {
            return Err(ServerError::Setting(format!("a change of '{key}' needs a restart")));
        }
        for key in config.misplaced() {
            (options.say)("warning", format!("'{key}' is outside 'tenants', so no tenant gets it"));
        }
        let mut next =
            Generation { tls: listener::tls(&settings)?, settings, tenants: HashMap::new(), fixed };
        next.add_tenants(config, sandbox)?;
        next.open_trees(options, last)?;
        Ok(next)
    }

    pub fn memory(&self) -> usize {
        (self.settings.memory_mb.get() as usize) << 20
    }

    fn add_tenants(&mut self, config: &Config, sandbox: &Sandbox) -> Result<(), ServerError> {
        let named = |name: String| config.tenant(&name).map(|own| (name, own));
        let configs =
            config.tenant_names()?.into_iter().map(named).collect::<Result<Vec<_>, _>>()?;
        let mut places = Places::of_server(config, &self.settings);
        for (name, own) in &configs {
            places.add(name, own).map_err(ServerError::Setting)?;
        }
        // A quarter of the memory is for reuse, in three kinds of root.
        let (places, reuse) = (Arc::new(places), self.memory() / 12 / configs.len().max(1));
        for (name, own) in configs {
            if own.limits.nesting > config.limits.nesting
                || own.limits.include_depth > config.limits.include_depth
            {
                return Err(ServerError::Setting(format!(
                    "in the tenant '{name}': limits.nesting and limits.include_depth cannot be above the server's"
                )));
            }
            let tenant = Tenant::new(&name, Setup::of_tenant(own, sandbox, reuse), places.clone())?;
            self.tenants.insert(name, tenant.into());
        }
        Ok(())
    }

    /// A tenant can break its own trees, which must not keep the server from starting or reloading.
    /// So that is an error only where a reload has changed the tenant's config.
    fn open_trees(&self, options: &Options, last: Option<&Generation>) -> Result<(), ServerError> {
        let all: Vec<_> = self.tenants.values().collect();
        for some in all.chunks(OPENED_AT_ONCE) {
            let opened: Vec<_> = std::thread::scope(|scope| {
                let threads: Vec<_> = some
                    .iter()
                    .map(|tenant| scope.spawn(|| tenant.setup().open(None).map(drop)))
                    .collect();
                threads
                    .into_iter()
                    .map(|thread| thread.join().expect("opening does not panic"))
                    .collect()
            });
            for (tenant, opened) in some.iter().zip(opened) {
                let about = |cause| format!("in the tenant '{}': {cause}", tenant.name);
                let digest = |tenant: &Arc<Tenant>| tenant.setup().config().digest.clone();
                let has_changed = last.is_some_and(|last| {
                    last.tenants.get(&tenant.name).map(digest) != Some(digest(tenant))
                });
                let warnings = match opened {
                    Err(cause) if has_changed => {
                        return Err(ServerError::Setting(about(cause.to_string())));
                    }
                    Err(cause) => vec![cause.to_string()],
                    Ok(()) => tenant.setup().take_warnings(),
                };
                warnings.into_iter().for_each(|warning| (options.say)("warning", about(warning)));
            }
        }
        Ok(())
    }
}
