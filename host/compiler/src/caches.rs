//! What a site keeps for as long as its process runs.

use std::sync::Arc;

use hostctl_capabilities::{Capabilities, Keyring};
use hostctl_config::Config;
use hostctl_sandbox::{Memos, Sandbox};

use crate::delivery::Delivery;
use crate::git::Repositories;

/// The loaded plugins, reusable results, repositories and keys of a site. They outlast a change of
/// its settings or of its revision.
pub(crate) struct SiteCaches {
    pub sandbox: Sandbox,
    pub for_states: Sandbox,
    pub memos: Memos,
    pub delivery: Option<Delivery>,
    pub repositories: Repositories,
    /// Whether those who write the trees may also be able to replace their directories.
    pub is_confined: bool,
    pub keyring: Arc<Keyring>,
}

/// The sandbox, with the grants that the config gives to renderers.
pub fn granted(sandbox: &Sandbox, config: &Config, keyring: &Arc<Keyring>) -> Sandbox {
    let renderers = config.grants.iter().map(|(name, grants)| {
        Capabilities::new(name, grants.clone(), &config.limits, keyring.clone())
    });
    sandbox.with_grants(renderers)
}

impl SiteCaches {
    pub fn new(config: &Config, shared: &Sandbox, delivery: Option<Delivery>) -> SiteCaches {
        let keyring = Arc::new(Keyring::new(config.gpg_keydir.clone()));
        let server = delivery.as_ref().and_then(|delivery| delivery.plugins.clone());
        let own = shared.for_site(config.limits, config.plugins.clone()).with_server(server);
        let sandbox = granted(&own, config, &keyring);
        SiteCaches {
            for_states: sandbox.clone(),
            sandbox,
            memos: Memos::new(config.limits.reuse),
            delivery,
            repositories: Repositories::new(config.limits.wait_time),
            is_confined: false,
            keyring,
        }
    }
}
