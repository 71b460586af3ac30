//! What a server compiles for a minion that renders its own states.

use std::sync::Arc;

use hostctl_roots::Environments;
use hostctl_sandbox::{Minion, Problem};
use hostctl_value::{Map, Value};

use crate::top::Matches;
use crate::{Compile, Report, external};

#[derive(Clone)]
pub struct Allotment {
    pub pillar: Map,
    /// The minion's, with the trusted facts over them.
    pub grains: Map,
    /// What `master_tops` says, by environment.
    pub tops: Map,
}

/// Is given the minion's grains.
type Allot = Box<dyn Fn(&Map) -> Result<Allotment, String> + Send + Sync>;

/// On the minion, this takes the place of all roots and sources.
pub struct Delivery {
    pub states: Environments,
    pub tops: Map,
    pub allot: Allot,
}

impl Compile<'_> {
    pub fn allotment(&self) -> Result<Allotment, Report> {
        let minion = self.with_pillar()?;
        let tops = crate::top::shown(&external::master_tops(self, &minion)?);
        Ok(Allotment {
            pillar: Map::clone(&minion.pillar),
            grains: minion.grains.all().clone(),
            tops,
        })
    }
}

impl Delivery {
    pub(crate) fn minion(&self, compile: &Compile) -> Result<Minion, Report> {
        let Allotment { pillar, grains, .. } = (self.allot)(compile.minion.grains.all())
            .map_err(|cause| Report::new(Problem::new(cause), &compile.site.roots.pillar))?;
        Ok(Minion {
            grains: Arc::new(grains.into()),
            pillar: pillar.into(),
            opts: compile.minion.opts.clone(),
        })
    }

    pub(crate) fn matches(&self) -> Matches {
        let listed = |(environment, names): (&Value, &Value)| {
            let names = names.one_or_many().iter().map(|name| (name.to_string(), None));
            (environment.to_string(), names.collect())
        };
        self.tops.iter().map(listed).collect()
    }
}
