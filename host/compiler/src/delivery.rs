//! What takes the place of a site's roots and sources on a minion that has a server.

use std::sync::Arc;

use hostctl_minion::MinionData;
use hostctl_roots::Environments;
use hostctl_store::PluginSource;
use hostctl_value::Map;
use parking_lot::Mutex;

/// Asks the server for the data of the minion that has these grains.
type FetchData = Box<dyn Fn(&Map) -> Result<MinionData, String> + Send + Sync>;

/// A server's state root and pillar, for a minion that renders its own states.
pub struct Delivery {
    pub states: Environments,
    /// What `master_tops` said with the last pillar, by environment.
    pub tops: Mutex<Map>,
    pub plugins: Arc<dyn PluginSource>,
    pub fetch: FetchData,
}
