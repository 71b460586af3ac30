//! What a site keeps of its mine.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use hostctl_modules::MineEntry;
use hostctl_sandbox::Problem;
use hostctl_value::Value;
use indexmap::IndexSet;
use parking_lot::Mutex;

use crate::{Setup, Site};

/// What one minion publishes under one name.
pub struct Published {
    pub id: String,
    pub name: String,
    pub entry: MineEntry,
    pub value: Value,
}

/// How many minions a query selects, and what they publish.
pub type Found = Result<Arc<(usize, Vec<Published>)>, Problem>;

/// The answers that a site's mine has given.
pub struct MineCache {
    pub setup: Setup,
    revision: Option<String>,
    /// A render cannot borrow its site, so the other minions are compiled on a second one.
    twin: OnceLock<Result<Site, Problem>>,
    pub ids: OnceLock<Result<IndexSet<String>, String>>,
    /// What each minion has sent or withdrawn, in order. No name stands for all.
    pub sent: Mutex<Vec<(String, Option<String>, Value)>>,
    pub found: Mutex<HashMap<String, Arc<OnceLock<Found>>>>,
}

impl MineCache {
    pub fn new(setup: Setup, revision: Option<String>) -> MineCache {
        MineCache {
            setup,
            revision,
            twin: OnceLock::new(),
            ids: OnceLock::new(),
            found: Mutex::default(),
            sent: Mutex::default(),
        }
    }

    pub fn twin(&self) -> Result<&Site, Problem> {
        let open = || self.setup.open(self.revision.clone()).map_err(Problem::new);
        self.twin.get_or_init(open).as_ref().map_err(Clone::clone)
    }
}
