//! What takes the place of a site's roots and sources on a minion that has a server.

use std::sync::Arc;

use hostctl_minion::MinionData;
use hostctl_roots::Environments;
use hostctl_store::PluginSource;
use hostctl_value::Map;
use parking_lot::Mutex;

/// What a minion's pillar is compiled from.
pub struct PillarInputs<'a> {
    pub grains: &'a Map,
    /// The pillar that the command line or the job gives.
    pub overrides: &'a Map,
    pub saltenv: Option<&'a str>,
    pub pillarenv: Option<&'a str>,
}

/// Asks the server for a minion's data.
type FetchData = Box<dyn Fn(PillarInputs) -> Result<MinionData, String> + Send + Sync>;

/// A server's state root and pillar, for a minion that renders its own states.
pub struct Delivery {
    pub states: Environments,
    /// What `master_tops` said with the last pillar, by environment.
    pub tops: Mutex<Map>,
    /// The server's renderers and modules. A master that speaks Salt's protocol has none to give.
    pub plugins: Option<Arc<dyn PluginSource>>,
    pub fetch: FetchData,
}
