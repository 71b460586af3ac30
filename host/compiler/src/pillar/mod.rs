//! Compiles pillar: the top file, its SLS, the external pillars, and the command line's last word.

mod external;
mod include;
mod top;

use std::sync::Arc;

pub use external::granted_directories;
use hostctl_data::merge::merge;
use hostctl_roots::Pillar;
use hostctl_sandbox::{Minion, Problem};
use hostctl_value::Map;
use include::Includer;
use top::Selection;

use crate::renderer::Renderer;
use crate::{Compile, Report, sls};

type PillarRenderer<'a> = Renderer<'a, Pillar>;

#[derive(Default)]
pub struct Compiled {
    pub data: Map,
    pub texts: Map,
}

/// With `text_only`, each SLS goes only as far as it must for the texts to be right.
pub fn compile(compile: &Compile, names: &[String], text_only: bool) -> Result<Compiled, Report> {
    let config = &compile.site.config;
    let mut renderer = renderer(compile)?;
    let earlier = renderer.minion.pillar.clone();
    let mut compiled =
        from_files(&mut renderer, names, text_only).map_err(|problem| renderer.report(problem))?;
    if text_only {
        return Ok(compiled);
    }
    if config.opts.flag("ext_pillar_first") {
        let from_files = std::mem::replace(&mut compiled.data, Map::clone(&earlier));
        merge(&mut compiled.data, from_files, config.pillar_merging);
    } else if !config.external_pillars.is_empty() {
        merge(&mut compiled.data, compile.overrides.clone(), config.pillar_merging);
        compiled.data = external::add_all(compile, compiled.data)?;
    }
    if config.opts.flag("pillar_opts") {
        compiled.data.insert("master", Map::clone(&renderer.minion.opts));
    }
    merge(&mut compiled.data, compile.overrides.clone(), config.pillar_merging);
    Ok(compiled)
}

pub fn top_only(compile: &Compile) -> Result<Map, Report> {
    let renderer = renderer(compile)?;
    top::select(&renderer)
        .map(|selection| crate::top::shown(&selection.matches))
        .map_err(|problem| renderer.report(problem))
}

/// Its minion's pillar is what comes before any SLS.
fn renderer<'a>(compile: &'a Compile) -> Result<PillarRenderer<'a>, Report> {
    let first = compile.site.config.opts.flag("ext_pillar_first");
    let pillar =
        if first { external::add_all(compile, compile.overrides.clone())? } else { Map::new() };
    let mut opts = Map::clone(&compile.minion.opts);
    opts.insert("minion_id", opts.get("id").cloned());
    let minion = Minion {
        grains: compile.minion.grains.clone(),
        pillar: Arc::new(pillar),
        opts: Arc::new(opts),
    };
    Ok(Renderer { compile, root: &compile.site.roots.pillar, minion })
}

fn from_files(
    renderer: &mut PillarRenderer,
    names: &[String],
    text_only: bool,
) -> Result<Compiled, Problem> {
    let config = renderer.compile.site.config.clone();
    let Selection { mut matches, optional } = match names {
        [] => top::select(renderer)?,
        _ => Selection {
            matches: crate::top::named(config.name("pillarenv").unwrap_or("base"), names),
            ..Selection::default()
        },
    };
    let order = config.list("env_order");
    matches.sort_by_key(|environment, _| {
        order.iter().position(|name| name == environment).unwrap_or(order.len())
    });

    let sees_earlier = config.opts.flag("pillar_sees_earlier");
    let mut compiled = Compiled { data: renderer.compile.overrides.clone(), ..Compiled::default() };
    for (environment, patterns) in &matches {
        let mut includer = Includer::new(environment, &optional);
        for (pattern, place) in patterns {
            let placed = |problem: Problem| problem.at(place.clone());
            for name in sls::expand(renderer.view(), environment, pattern).map_err(placed)? {
                if text_only && let Some(sls) = includer.find(renderer, &name).map_err(placed)? {
                    compiled.texts.insert(&name, renderer.text(&sls)?);
                }
                if text_only && !sees_earlier {
                    continue;
                }
                let data = includer.render(renderer, &name, Map::new(), 0).map_err(placed)?;
                if sees_earlier {
                    merge(
                        Arc::make_mut(&mut renderer.minion.pillar),
                        data.clone(),
                        config.pillar_merging,
                    );
                }
                merge(&mut compiled.data, data, config.pillar_merging);
            }
        }
    }
    Ok(compiled)
}
