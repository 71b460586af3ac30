//! The state top files, merged by `top_file_merging_strategy`.

use hostctl_config::TopMerging;
use hostctl_sandbox::Problem;
use hostctl_value::Value;
use indexmap::IndexMap;

use crate::merged_top::{MergedTop, MergedTops};
use crate::renderer::{RenderedSls, StateRenderer};
use crate::top::{self, Matches, Target, Top};

/// The SLS that the state top files give the minion, joined with `external` from `master_tops`.
pub fn matches(renderer: &StateRenderer, external: Matches) -> Result<Matches, Problem> {
    let config = renderer.config();
    let files = read_all(renderer)?;
    if files.values().all(Vec::is_empty) && config.master_tops.is_empty() && external.is_empty() {
        let path = config.name("state_top").unwrap_or("top.sls");
        let roots: Vec<_> = config
            .file_roots
            .iter()
            .flat_map(|(_, paths)| paths)
            .map(|layer| layer.directory().map_or("git".into(), |path| path.display().to_string()))
            .collect();
        let problem =
            Problem::new(format!("there is no {path} in the state root ({})", roots.join(", ")));
        return Err(problem.with_help(
            "name the SLS to render, or say where the tree is with -c or --file-root".to_owned(),
        ));
    }
    let all = files.values().flatten().cloned().collect();
    let merged = renderer.compile.site.data.get::<MergedTops>().of(all, || {
        let mut tops = IndexMap::new();
        for (environment, files) in &files {
            tops.insert(
                environment.clone(),
                files.iter().map(top::sections).collect::<Result<_, _>>()?,
            );
        }
        let mut merged =
            merge(&tops, config.top_merging, config.name("default_top").unwrap_or("base"));
        merged.retain(|environment, _| {
            config.name("saltenv").is_none_or(|chosen| chosen == environment)
        });
        Ok(MergedTop::new(merged, Default::default()))
    })?;
    let mut matches = Matches::new();
    for (environment, section) in &merged.sections {
        for (expression, target) in section.candidates(renderer) {
            add_if_selected(renderer, environment, expression, target, &mut matches)?;
        }
    }
    for (environment, mut later) in external {
        let earlier = matches.entry(environment).or_default();
        if config.opts.flag("master_tops_first") {
            std::mem::swap(earlier, &mut later);
        }
        later.retain(|(name, _)| earlier.iter().all(|(known, _)| known != name));
        earlier.extend(later);
    }
    Ok(matches)
}

fn read_all(renderer: &StateRenderer) -> Result<IndexMap<String, Vec<RenderedSls>>, Problem> {
    let config = renderer.config();
    let chooser = if config.name("saltenv").is_some() { "saltenv" } else { "state_top_saltenv" };
    let mut environments = top::environments(renderer, chooser)?;
    let mut order = config.list("env_order");
    if config.name(chooser).is_none() && !order.is_empty() {
        order.retain(|name| environments.contains(name));
        environments = order;
    }
    environments
        .into_iter()
        .map(|environment| top::read(renderer, &environment).map(|tops| (environment, tops)))
        .collect()
}

fn merge(tops: &IndexMap<String, Vec<Top>>, strategy: TopMerging, fallback: &str) -> Top {
    let mut merged = Top::new();
    let mut owners: Vec<_> = tops.iter().collect();
    owners.sort_by_key(|(owner, _)| strategy == TopMerging::Merge && *owner != "base");
    for (owner, mut files) in owners {
        if strategy == TopMerging::Same && files.iter().all(Top::is_empty) {
            files = tops.get(fallback).unwrap_or(files);
        }
        for (section, targets) in files.iter().flatten() {
            let counts = match strategy {
                TopMerging::Merge => {
                    owner == "base" || (owner == section && !merged.contains_key(section))
                }
                TopMerging::Same => owner == section,
                TopMerging::MergeAll => true,
            };
            for (expression, target) in targets.iter().filter(|_| counts) {
                let section = merged.entry(section.clone()).or_default();
                let earlier = section.get(expression).filter(|_| strategy == TopMerging::MergeAll);
                let target =
                    earlier.map_or_else(|| target.clone(), |earlier| join(earlier, target));
                section.insert(expression.clone(), target);
            }
        }
    }
    merged
}

fn join(earlier: &Target, later: &Target) -> Target {
    let option = earlier.items.iter().chain(&later.items).rfind(|item| item.as_map().is_some());
    let added = later.names().filter(|name| earlier.names().all(|known| known != *name));
    let items = option.cloned().into_iter().chain(earlier.names().chain(added).map(Value::from));
    Target { items: items.collect(), place: later.place.clone() }
}

fn add_if_selected(
    renderer: &StateRenderer,
    environment: &str,
    expression: &Value,
    target: &Target,
    matches: &mut Matches,
) -> Result<(), Problem> {
    if !target.selects(environment, expression, renderer)? {
        return Ok(());
    }
    matches.entry(environment.into()).or_default();
    for item in &target.items {
        let (environment, name) = match item.as_map().and_then(|options| options.iter().next_back())
        {
            None => (environment, item),
            Some((Value::Str(key), Value::Map(filters))) if key == "subfilter" => {
                for (expression, items) in filters {
                    let inner =
                        Target { items: items.one_or_many().into(), place: target.place.clone() };
                    add_if_selected(renderer, environment, expression, &inner, matches)?;
                }
                continue;
            }
            Some((Value::Str(other), name)) if renderer.view().has_environment(other) => {
                (other.as_str(), name)
            }
            Some(_) => continue,
        };
        let Some(name) = name.as_str().filter(|name| !name.is_empty()) else {
            let message = format!(
                "the target '{expression}' lists {} where an SLS name belongs",
                name.kind()
            );
            return Err(Problem::new(message).at([target.place.clone()]));
        };
        matches
            .entry(environment.into())
            .or_default()
            .push((name.into(), Some(target.place.clone())));
    }
    Ok(())
}
