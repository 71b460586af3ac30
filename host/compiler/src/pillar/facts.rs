//! Facts from trusted sources, which neither a minion's grains nor its `--pillar` can override.

use std::sync::Arc;

use hostctl_config::{Config, Trust};
use hostctl_data::merge::{Strategy, merge};
use hostctl_sandbox::{Grains, Minion, Problem};
use hostctl_value::{Map, Value};

use crate::trace::{Setter, Trace};
use crate::{Compile, Report, external};

/// What the trusted sources say about one minion.
pub struct Facts {
    data: Map,
    /// The trace's setters from the trusted sources, which ran first but come last.
    setters: Vec<Setter>,
    /// The minion's grains, with the facts over them.
    pub grains: Arc<Grains>,
    /// The command line's pillar, less what it may not set.
    pub overrides: Map,
}

impl Facts {
    /// Runs the trusted sources. They run before all others, which could otherwise be steered by a
    /// forged grain, and they never see `--pillar`.
    pub fn gather(compile: &Compile) -> Result<Facts, Report> {
        let sources = compile.site.config.external_pillars.iter().enumerate();
        let trusted: Vec<_> = sources
            .filter_map(|(index, source)| Some((index, source, source.trust.as_ref()?)))
            .collect();
        let listed = trusted.iter().flat_map(|(.., trust)| match trust {
            Trust::Keys(keys) => keys.clone(),
            Trust::Given => vec![],
        });
        let listed: Vec<_> = listed.collect();
        let mut facts = Facts {
            data: Map::new(),
            setters: vec![],
            grains: compile.grains()?,
            overrides: compile.overrides.clone(),
        };
        if !listed.is_empty() {
            facts.grains = facts.grains.overlaid(&listed, Map::new()).into();
        }
        for (index, source, trust) in trusted {
            let minion = Minion {
                grains: facts.grains.clone(),
                pillar: facts.data.clone().into(),
                opts: compile.minion.opts.clone(),
            };
            let data = external::pillar(compile, index, &minion)?.unwrap_or_default();
            if data.is_empty() && matches!(trust, Trust::Given) {
                let problem = Problem::new(format!(
                    "ext_pillar '{}' is trusted but gave no facts, so the minion's own would stand",
                    source.name
                ));
                let help = "to allow such minions, list the facts, as in `trusted: [role]`";
                return Err(Report::new(
                    problem.with_help(help.to_owned()),
                    &compile.site.roots.pillar,
                ));
            }
            merge(&mut facts.data, data, Strategy::Recurse);
            facts.grains = facts.grains.overlaid(&listed, facts.data.clone()).into();
        }
        compile.note(|trace| {
            facts.setters = std::mem::take(&mut trace.setters);
            trace.trusted = facts.data.keys().map(Value::to_string).chain(listed.clone()).collect();
        });
        for key in listed.iter().map(Value::from).chain(facts.data.keys().cloned()) {
            if facts.overrides.remove_key(&key).is_some() {
                let problem = Problem::new(format!(
                    "--pillar cannot set '{key}', which a trusted source decides"
                ));
                compile
                    .warnings
                    .borrow_mut()
                    .push(Report::new(problem, &compile.site.roots.pillar));
            }
        }
        Ok(facts)
    }

    pub fn note_setters(&self, trace: &mut Trace) {
        trace.note_setter("--pillar".into(), &self.overrides);
        trace.setters.extend_from_slice(&self.setters);
    }

    /// Merges the facts over `pillar`.
    pub fn enforce(&self, pillar: &mut Map) {
        merge(pillar, self.data.clone(), Strategy::Recurse);
    }

    /// Merges the command line's pillar over `pillar`, and then the facts over that.
    pub fn lay_over(&self, pillar: &mut Map, config: &Config) {
        merge(pillar, self.overrides.clone(), config.pillar_merging);
        self.enforce(pillar);
    }
}
