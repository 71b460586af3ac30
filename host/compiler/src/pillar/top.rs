//! The pillar top files. A later file's target replaces an earlier one's of the same expression.

use std::collections::HashSet;
use std::sync::Arc;

use hostctl_config::{Config, SourceKind};
use hostctl_sandbox::Problem;
use indexmap::IndexMap;

use crate::merged_top::{MergedTop, MergedTops};
use crate::renderer::{PillarRenderer, RenderedSls};
use crate::top::{self, Matches, Target, Top};

/// The SLS that the pillar top files give one minion.
#[derive(Default)]
pub struct Selection {
    pub matches: Matches,
    /// The environments and names under `ignore_missing`, in any target.
    pub optional: Arc<HashSet<(String, String)>>,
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
    let files = environments.iter().map(|environment| top::read(renderer, environment));
    let files = files.collect::<Result<Vec<_>, _>>()?.concat();
    warn_of_gaps(renderer, files.is_empty() && !environments.is_empty());
    let merged = renderer
        .compile
        .site
        .data
        .get::<MergedTops>()
        .of(files.clone(), || merge(config, &files))?;
    let mut matches = Matches::new();
    for (environment, section) in &merged.sections {
        let mut names = None;
        for (expression, target) in section.candidates(renderer) {
            if target.selects(environment, expression, renderer)? {
                let names = names.get_or_insert_with(IndexMap::new);
                target.names().for_each(|name| {
                    _ = names.entry(name.to_owned()).or_insert(Some(target.place.clone()))
                });
            }
        }
        matches.extend(names.map(|names| (environment.clone(), names.into_iter().collect())));
    }
    Ok(Selection { matches, optional: merged.optional.clone() })
}

fn merge(config: &Config, files: &[RenderedSls]) -> Result<MergedTop, Problem> {
    let (mut merged, mut optional) = (Top::new(), HashSet::new());
    for file in files {
        for (section, targets) in top::sections(file)? {
            let may_miss = targets.values().filter(|target| {
                target.option("ignore_missing").is_some_and(|flag| flag.is_truthy())
            });
            optional.extend(
                may_miss.flat_map(Target::names).map(|name| (section.clone(), name.into())),
            );
            merged.entry(section).or_default().extend(targets);
        }
    }
    merged.retain(|section, _| config.name("pillarenv").is_none_or(|chosen| chosen == section));
    merged.values_mut().for_each(|targets| targets.sort_by_key(|_, target| rank(target)));
    Ok(MergedTop::new(merged, optional))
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
