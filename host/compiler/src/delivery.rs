//! What takes the place of a site's roots and sources on a minion that has a server.

use hostctl_minion::MinionData;
use hostctl_roots::Environments;
use hostctl_value::Map;

/// Asks the server for the data of the minion that has these grains.
type FetchData = Box<dyn Fn(&Map) -> Result<MinionData, String> + Send + Sync>;

/// A server's state root and pillar, for a minion that renders its own states.
pub struct Delivery {
    pub states: Environments,
    /// What `master_tops` says, by environment.
    pub tops: Map,
    pub fetch: FetchData,
}
