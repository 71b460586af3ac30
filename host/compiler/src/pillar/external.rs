//! Runs the external pillars in order. Each sees the data of all before it.

use std::sync::Arc;

use hostctl_config::{Config, ExternalPillar};
use hostctl_data::merge::merge;
use hostctl_data::path;
use hostctl_roots::Environments;
use hostctl_sandbox::{Minion, Problem};
use hostctl_value::{Map, Value};

use crate::renderer::Renderer;
use crate::{Compile, Report};

/// The setting is the grant: `stack` may read the directory of each config file that it names.
pub fn granted_directories(external: &ExternalPillar, config: &Config) -> Environments {
    let mut files = Vec::new();
    if external.name == "stack" {
        collect_texts(&external.config, &mut files);
    }
    let environment = config.name("pillarenv").or(config.name("saltenv")).unwrap_or("base");
    let spellings =
        files.into_iter().flat_map(|file| [file.into(), file.replace("__env__", environment)]);
    let directories: indexmap::IndexSet<String> =
        spellings.map(|file| path::dirname(&file).into()).collect();
    directories.into_iter().map(|directory| (directory.clone(), vec![directory.into()])).collect()
}

fn collect_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::Map(map) => map.values().for_each(|value| collect_texts(value, texts)),
        Value::List(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        scalar => texts.extend(scalar.as_str()),
    }
}

pub fn add_all(compile: &Compile, pillar: Map) -> Result<Map, Report> {
    let config = &compile.site.config;
    let mut pillar = Arc::new(pillar);
    for (external, root) in config.external_pillars.iter().zip(&compile.site.roots.granted) {
        let renderer = Renderer {
            compile,
            root,
            minion: Minion { pillar: pillar.clone(), ..compile.minion.clone() },
        };
        let outcome = renderer.run(|render| {
            render.external_pillar(&external.name, renderer.matcher().id, &external.config)
        });
        let data = outcome.and_then(|outcome| match Value::from(outcome.output) {
            Value::Map(data) => Ok(data),
            other => Err(Problem::new(format!("it gave {}, not a map", other.kind()))),
        });
        let data = data.map_err(|problem| {
            renderer.report(Problem {
                message: format!("ext_pillar '{}' failed: {}", external.name, problem.message),
                ..problem
            })
        })?;
        drop(renderer);
        merge(Arc::make_mut(&mut pillar), data, config.pillar_merging);
    }
    Ok(Arc::unwrap_or_clone(pillar))
}
