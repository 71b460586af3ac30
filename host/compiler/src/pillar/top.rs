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
    let tops = environments.iter().map(|environment| top::read(renderer, environment));
    let tops: Vec<_> = tops.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
    warn_of_gaps(renderer, tops.is_empty() && !environments.is_empty());
    for (section, targets) in tops.into_iter().flatten() {
        let optional = targets
            .values()
            .filter(|target| target.option("ignore_missing").is_some_and(|flag| flag.is_truthy()));
        selection
            .optional
            .extend(optional.flat_map(Target::names).map(|name| (section.clone(), name.into())));
        merged.entry(section).or_default().extend(targets);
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

/// Warns if the pillar root or its top file has gone. Salt goes on with an empty pillar, and a state
/// with `clean` then deletes what pillar would have kept.
fn warn_of_gaps(renderer: &PillarRenderer, lacks_top: bool) {
    let (config, view) = (renderer.config(), renderer.view());
    let missing = if config.names_pillar_roots() { view.missing_directories() } else { &[] };
    for path in missing {
        renderer.warn(Problem::new(format!(
            "there is no directory {}, which pillar_roots names",
            path.display()
        )));
    }
    // External pillars often keep their own files in the root, and need no top file.
    let has_sls = |environment| {
        view.paths(environment, "")
            .is_ok_and(|paths| paths.iter().any(|path| path.ends_with(".sls")))
    };
    let is_expected = || {
        (config.names_pillar_roots() && config.external_pillars.is_empty())
            || view.environments().any(has_sls)
    };
    if lacks_top && missing.is_empty() && is_expected() {
        let name = config.name("state_top").unwrap_or("top.sls");
        renderer.warn(Problem::new(format!(
            "there is no {name} in the pillar root, so none of its SLS is used"
        )));
    }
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
