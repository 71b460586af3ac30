//! Compiles pillar: the top file, its SLS, the external pillars, and the command line's last word.

mod decrypt;
mod facts;
mod include;
mod top;

use std::sync::Arc;

use facts::Facts;
use hostctl_config::{Source, SourceKind};
use hostctl_data::merge::{Layers, merge};
use hostctl_roots::{Pillar, Root};
use hostctl_sandbox::{Grains, Minion, Problem};
use hostctl_value::Map;
use include::Includer;
use top::Selection;

use crate::renderer::{PillarRenderer, Renderer};
use crate::trace::PillarTop;
use crate::{Compile, Report, external, sls};

/// The result of compiling one minion's pillar.
#[derive(Default)]
pub struct Compiled {
    pub data: Map,
    /// Each SLS's text before it is parsed, by name. Only a `text_only` compile fills it.
    pub texts: Map,
    /// The minion's grains, with the trusted facts over them.
    pub grains: Arc<Grains>,
}

/// Compiles a minion's pillar. Any `names` take the place of the top file's. With `text_only`, each
/// SLS goes only as far as it must for the texts to be right.
pub fn compile(compile: &Compile, names: &[String], text_only: bool) -> Result<Compiled, Report> {
    let config = &compile.site.config;
    let (mut renderer, facts) = start(compile)?;
    let earlier = renderer.minion.pillar.clone();
    let mut compiled = from_files(&mut renderer, &facts.overrides, names, text_only)
        .map_err(|problem| renderer.report(problem))?;
    compiled.grains = facts.grains.clone();
    if text_only {
        return Ok(compiled);
    }
    let pillar = &mut compiled.data;
    if has_early_data(compile) {
        let from_files = std::mem::replace(pillar, Map::clone(&earlier));
        merge(pillar, from_files, config.pillar_merging);
    }
    if config.external_pillars.iter().any(|source| !source.first) {
        facts.lay_over(pillar, config);
        *pillar = add_sources(&renderer, std::mem::take(pillar), |source| !source.first)?;
    }
    if config.opts.flag("pillar_opts") {
        pillar.insert("master", Map::clone(&renderer.minion.opts));
    }
    facts.lay_over(pillar, config);
    compile.note(|trace| facts.note_setters(trace));
    decrypt::named_keys(&renderer, pillar).map_err(|problem| renderer.report(problem))?;
    Ok(compiled)
}

/// The SLS names that the pillar top files give the minion, by environment.
pub fn top_only(compile: &Compile) -> Result<Map, Report> {
    let (renderer, _) = start(compile)?;
    top::select(&renderer)
        .map(|selection| crate::top::shown(&selection.matches))
        .map_err(|problem| renderer.report(problem))
}

/// The pillar of one tree of the `git` external pillar.
pub fn of_git_tree(compile: &Compile, root: &Root<Pillar>, minion: &Minion) -> Result<Map, Report> {
    let mut opts = Map::clone(&minion.opts);
    opts.insert("minion_id", compile.id());
    let mut renderer =
        Renderer { compile, root, minion: Minion { opts: opts.into(), ..minion.clone() } };
    let compiled = from_files(&mut renderer, &Map::new(), &[], false);
    Ok(compiled.map_err(|problem| renderer.report(problem))?.data)
}

/// The data of each SLS that `patterns` name. Any that does not render is left out.
pub fn data_of(renderer: &PillarRenderer, environment: &str, patterns: &[String]) -> Vec<Map> {
    let optional = Default::default();
    let mut includer = Includer::new(environment, &optional);
    let names = patterns
        .iter()
        .flat_map(|pattern| sls::expand(renderer.view(), environment, pattern).unwrap_or_default());
    names.filter_map(|name| includer.render(renderer, &name, Map::new(), 0).ok()).collect()
}

fn has_early_data(compile: &Compile) -> bool {
    let config = &compile.site.config;
    config.opts.flag("ext_pillar_first")
        || config.external_pillars.iter().any(|source| source.first)
}

/// Runs the sources that come before any SLS. Their data is the renderer's pillar.
fn start<'a>(compile: &'a Compile) -> Result<(PillarRenderer<'a>, Facts), Report> {
    let facts = Facts::gather(compile)?;
    let mut opts = Map::clone(&compile.minion.opts);
    opts.insert("minion_id", opts.get("id").cloned());
    let minion =
        Minion { grains: facts.grains.clone(), pillar: Arc::default(), opts: Arc::new(opts) };
    let mut renderer = Renderer { compile, root: &compile.site.roots.pillar, minion };
    if has_early_data(compile) {
        let mut pillar = facts.overrides.clone();
        facts.enforce(&mut pillar);
        pillar = add_sources(&renderer, pillar, |source| source.first && source.trust.is_none())?;
        facts.enforce(&mut pillar);
        renderer.minion.pillar = Arc::new(pillar);
    }
    Ok((renderer, facts))
}

/// Merges in each external pillar that `is_due` selects. Each sees the data of all before it.
fn add_sources(
    renderer: &PillarRenderer,
    pillar: Map,
    is_due: fn(&Source) -> bool,
) -> Result<Map, Report> {
    let config = renderer.config();
    let mut minion = Minion {
        pillar: Arc::new(pillar),
        opts: renderer.compile.minion.opts.clone(),
        ..renderer.minion.clone()
    };
    for (index, source) in
        config.external_pillars.iter().enumerate().filter(|(_, source)| is_due(source))
    {
        // Salt offers the renderer as a source too, to decrypt all the pillar so far.
        if source.kind == SourceKind::Renderer {
            let pillar = Arc::make_mut(&mut minion.pillar);
            decrypt::everything(renderer, &source.name, pillar)
                .map_err(|problem| renderer.report(problem))?;
        } else if let Some(data) = external::pillar(renderer.compile, index, &minion)? {
            merge(Arc::make_mut(&mut minion.pillar), data, config.pillar_merging);
        }
    }
    Ok(Arc::unwrap_or_clone(minion.pillar))
}

fn from_files(
    renderer: &mut PillarRenderer,
    overrides: &Map,
    names: &[String],
    text_only: bool,
) -> Result<Compiled, Problem> {
    let config = renderer.compile.site.config.clone();
    let compile = renderer.compile;
    let (first_render, first_entry) =
        compile.note(|trace| (trace.renders.len(), trace.entries.len())).unwrap_or_default();
    let Selection { mut matches, optional } = match names {
        [] => top::select(renderer)?,
        _ => Selection {
            matches: crate::top::named(config.name("pillarenv").unwrap_or("base"), names),
            ..Selection::default()
        },
    };
    compile.note(|trace| {
        let (renders, entries) =
            (first_render..trace.renders.len(), first_entry..trace.entries.len());
        trace.pillar_tops.push(PillarTop {
            root: renderer.root.clone(),
            minion: renderer.minion.clone(),
            renders,
            entries,
        });
    });
    let order = config.list("env_order");
    matches.sort_by_key(|environment, _| {
        order.iter().position(|name| name == environment).unwrap_or(order.len())
    });

    let sees_earlier = config.opts.flag("pillar_sees_earlier");
    let (mut layers, mut texts) =
        (Layers::new(overrides.clone(), config.pillar_merging), Map::new());
    for (environment, patterns) in &matches {
        let mut includer = Includer::new(environment, &optional);
        for (pattern, place) in patterns {
            let placed = |problem: Problem| problem.at(place.clone());
            for name in sls::expand(renderer.view(), environment, pattern).map_err(placed)? {
                if text_only && let Some(sls) = includer.find(renderer, &name).map_err(placed)? {
                    texts.insert(&name, renderer.text(&sls)?);
                }
                if text_only && !sees_earlier {
                    continue;
                }
                let first_setter = compile.note(|trace| trace.setters.len()).unwrap_or_default();
                let data = includer
                    .render(renderer, &name, Map::new(), 0)
                    .or_else(|problem| renderer.tolerate(placed(problem)).map(|()| Map::new()))?;
                compile.note(|trace| {
                    if trace.setters.len() == first_setter {
                        return;
                    }
                    let entry = trace.entries[first_entry..]
                        .iter()
                        .find(|entry| entry.gives(environment, &name));
                    trace.setters[first_setter..]
                        .iter_mut()
                        .for_each(|setter| setter.entry = entry.cloned());
                });
                if sees_earlier {
                    merge(
                        Arc::make_mut(&mut renderer.minion.pillar),
                        data.clone(),
                        config.pillar_merging,
                    );
                }
                layers.add(data);
            }
        }
    }
    Ok(Compiled { data: layers.finish(), texts, ..Compiled::default() })
}
