//! The pillar top files. A later file's target replaces an earlier one's of the same expression.

use std::collections::HashSet;

use hostctl_config::SourceKind;
use hostctl_sandbox::Problem;
use indexmap::IndexMap;

use crate::renderer::PillarRenderer;
use crate::top::{self, Matches, Target, Top};

/// The SLS that the pillar top files give one minion.
#[derive(Default)]
pub struct Selection {
    pub matches: Matches,
    /// The environments and names under `ignore_missing`, in any target.
    pub optional: HashSet<(String, String)>,
}

pub fn select(renderer: &PillarRenderer) -> Result<Selection, Problem> {
    let config = renderer.config();
    let mut environments = match top::environments(renderer, "pillarenv") {
        // The chosen environment may be a branch that only the `git` source has.
        Err(_)
            if config.external_pillars.iter().any(|source| source.kind == SourceKind::GitTrees) =>
        {
            vec![]
        }
        found => found?,
    };
    if config.name("pillar_source_merging_strategy") == Some("none")
        && config.name("pillarenv").is_none()
    {
        environments.retain(|name| name == config.name("saltenv").unwrap_or("base"));
    }
    let mut selection = Selection::default();
    let mut merged = Top::new();
    for environment in environments {
        for (section, targets) in top::read(renderer, &environment)?.into_iter().flatten() {
            let optional = targets.values().filter(|target| {
                target.option("ignore_missing").is_some_and(|flag| flag.is_truthy())
            });
            selection.optional.extend(
                optional.flat_map(Target::names).map(|name| (section.clone(), name.into())),
            );
            merged.entry(section).or_default().extend(targets);
        }
    }
    merged.retain(|section, _| config.name("pillarenv").is_none_or(|chosen| chosen == section));
    for (section, mut targets) in merged {
        targets.sort_by_key(|_, target| rank(target));
        let mut names = None;
        for (expression, target) in &targets {
            if target.selects(&section, expression, renderer)? {
                let names = names.get_or_insert_with(IndexMap::new);
                target.names().for_each(|name| {
                    _ = names.entry(name.to_owned()).or_insert(Some(target.place.clone()))
                });
            }
        }
        selection.matches.extend(names.map(|names| (section, names.into_iter().collect())));
    }
    Ok(selection)
}

fn rank(target: &Target) -> i64 {
    let order = target.option("order");
    order
        .and_then(|order| {
            order
                .as_float()
                .map(|number| number as i64)
                .or_else(|| order.as_str()?.trim().parse().ok())
        })
        .unwrap_or(0)
}
