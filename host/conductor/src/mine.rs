//! The minions of the mine: the roster's hosts, and in an orchestration those of the master too.

use std::sync::Arc;

use hostctl_api::{Datum, Invocation};
use hostctl_compiler::{Compile, Mine, MineQuery, Population, Site};
use hostctl_value::{Map, Value};

use crate::Conductor;

impl Conductor {
    /// The mine of a compile. `has_own` says whether that compile's minion publishes too.
    pub(crate) fn mine(&self, has_own: bool) -> Mine {
        if self.is_confined {
            let conductor = self.clone();
            return Mine::Stored(Arc::new(move |query: &MineQuery| {
                Ok(conductor.stored(query)?.unwrap_or_default().into())
            }));
        }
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

    fn stored(&self, query: &MineQuery) -> Result<Option<Map>, String> {
        let Some(operator) = &self.operator else { return Ok(None) };
        let names = &query.functions;
        let wanted: Value =
            if query.is_by_function { names.clone().into() } else { names[0].as_str().into() };
        let arguments =
            [query.target.clone(), wanted, query.kind.as_str().into()].map(Datum).into();
        let call = Invocation { function: "mine.get".into(), arguments, ..Invocation::default() };
        let found = operator.runner(&call).map_err(|cause| cause.to_string())?;
        Ok(Some(found.as_map().cloned().unwrap_or_default()))
    }
}
