//! The roster's hosts, as the minions of the mine.

use std::sync::Arc;

use hostctl_compiler::{Compile, Mine, Population, Site};

use crate::Conductor;

impl Conductor {
    /// The mine of a compile. `has_own` says whether that compile's minion publishes too.
    pub(crate) fn mine(&self, has_own: bool) -> Mine {
        if self.site.is_served() {
            return Mine::Unknown;
        }
        Mine::Of { population: Arc::new(self.clone()), has_own }
    }
}

impl Population for Conductor {
    fn ids(&self) -> Result<Vec<String>, String> {
        Ok(self.roster().map_err(|cause| cause.to_string())?.ids().map(String::from).collect())
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn visit(&self, site: &Site, id: &str, work: &mut dyn FnMut(Compile)) -> Result<(), String> {
        let mut visit = || {
            let Some(host) = self.roster()?.host(id)? else { return Ok(()) };
            self.inspect(site, &host, |compile| {
                work(compile);
                Ok(())
            })
        };
        visit().map_err(|cause| cause.to_string())
    }
}
