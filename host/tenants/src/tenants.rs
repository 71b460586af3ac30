//! All the tenants that one reading of the config gives.

use std::collections::HashMap;
use std::sync::Arc;

use hostctl_compiler::Setup;
use hostctl_config::{Config, Serve};
use hostctl_sandbox::Sandbox;

use crate::error::SetupError;
use crate::places::Places;
use crate::tenant::Tenant;

/// How many tenants' remotes are fetched at once, at a start or a reload.
const OPENED_AT_ONCE: usize = 16;

/// A master's tenants, by name.
pub struct Tenants(HashMap<String, Arc<Tenant>>);

impl Tenants {
    /// Sets up each tenant, and opens its trees once. `last` is what a reload replaces.
    pub fn load(
        config: &Config,
        settings: &Serve,
        sandbox: &Sandbox,
        last: Option<&Tenants>,
    ) -> Result<Tenants, SetupError> {
        for key in config.misplaced() {
            tracing::warn!("'{key}' is outside 'tenants', so no tenant gets it");
        }
        let mut tenants = Tenants(HashMap::new());
        tenants.add_tenants(config, settings, sandbox)?;
        tenants.open_trees(last)?;
        Ok(tenants)
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Tenant>> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Tenant>> {
        self.0.values()
    }

    fn add_tenants(
        &mut self,
        config: &Config,
        settings: &Serve,
        sandbox: &Sandbox,
    ) -> Result<(), SetupError> {
        let named = |name: String| config.tenant(&name).map(|own| (name, own));
        let configs =
            config.tenant_names()?.into_iter().map(named).collect::<Result<Vec<_>, _>>()?;
        let mut places = Places::of_server(config, settings);
        for (name, own) in &configs {
            places.add(name, own).map_err(SetupError::Setting)?;
        }
        let mut for_minions = HashMap::new();
        for (name, _) in configs.iter().filter(|_| settings.salt_minions) {
            if let Some(own) = config.salt_master(name)? {
                places.add_for_minions(name, &own).map_err(SetupError::Setting)?;
                for_minions.insert(name.clone(), own);
            }
        }
        // A quarter of the memory is for reuse, in three kinds of root.
        let (places, reuse) = (Arc::new(places), settings.memory() / 12 / configs.len().max(1));
        for (name, own) in configs {
            if own.limits.nesting > config.limits.nesting
                || own.limits.include_depth > config.limits.include_depth
            {
                return Err(SetupError::Setting(format!(
                    "in the tenant '{name}': limits.nesting and limits.include_depth cannot be above the server's"
                )));
            }
            let mut tenant =
                Tenant::new(&name, Setup::of_tenant(own, sandbox, reuse), places.clone())?;
            tenant.salt_master = for_minions.remove(&name).map(Arc::new);
            self.0.insert(name, tenant.into());
        }
        Ok(())
    }

    /// A tenant can break its own trees, which must not keep the server from starting or reloading.
    /// So that is an error only where a reload has changed the tenant's config.
    fn open_trees(&self, last: Option<&Tenants>) -> Result<(), SetupError> {
        let all: Vec<_> = self.0.values().collect();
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
                    last.0.get(&tenant.name).map(digest) != Some(digest(tenant))
                });
                let warnings = match opened {
                    Err(cause) if has_changed => {
                        return Err(SetupError::Setting(about(cause.to_string())));
                    }
                    Err(cause) => vec![cause.to_string()],
                    Ok(()) => tenant.setup().take_warnings(),
                };
                warnings.into_iter().for_each(|warning| tracing::warn!("{}", about(warning)));
            }
        }
        Ok(())
    }
}
