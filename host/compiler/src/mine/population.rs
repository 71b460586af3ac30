//! Who is in the mine.

use std::sync::Arc;

use hostctl_modules::MineQuery;
use hostctl_value::{Map, Value};

use crate::{Compile, Site};

/// The minions of a site. All the compiles of one [`Site`] must have the same.
pub trait Population: Send + Sync {
    fn ids(&self) -> Result<Vec<String>, String>;

    /// Whether a visit connects to another machine.
    fn is_remote(&self) -> bool;

    /// Gives `work` a compile of one minion.
    fn visit(&self, site: &Site, id: &str, work: &mut dyn FnMut(Compile)) -> Result<(), String>;

    /// What the minions of a running master have sent to it, if those count too.
    fn stored(&self, _query: &MineQuery) -> Result<Option<Map>, String> {
        Ok(None)
    }
}

pub type StoredMine = dyn Fn(&MineQuery) -> Result<Value, String> + Send + Sync;

/// Whose data a compile finds in the mine.
#[derive(Clone)]
pub enum Mine {
    /// It is not known, so asking is an error.
    Unknown,
    Empty,
    /// What the minions have sent to their master, which answers the query.
    Stored(Arc<StoredMine>),
    /// That of these minions, and that of the compile's own, unless it stands for the master.
    Of {
        population: Arc<dyn Population>,
        has_own: bool,
    },
}
