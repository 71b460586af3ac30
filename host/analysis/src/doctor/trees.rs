//! Judges the functions, filters, states, renderers and Python folders that a root's files use.

use std::collections::HashMap;

use hostctl_compiler::renderer::Renderer;
use hostctl_compiler::{Compile, grant_for};
use hostctl_config::Grant;
use hostctl_lowstate::Call;
use hostctl_modules::{catalog, table};
use hostctl_roots::{Kind, Root};
use hostctl_sandbox::{Callable, Described, Location, PYTHON, Problem};
use hostctl_store::Kind::Renderer as RendererPlugin;

use super::diagnosis::{
    Diagnosis, Judgement, Verdict, WORKS, judge_plugin, judge_problem, judge_python,
};
use super::mentions::{self, Mention};
use crate::salt_names;

const NETWORK_FILTERS: [&str; 2] = ["dns_check", "http_query"];
const PROSE: [&str; 3] = [".md", ".rst", ".adoc"];
/// The folders of the state root whose Python the plugin loads.
const LOADED: [&str; 7] =
    ["_grains", "_modules", "_pillar", "_renderers", "_runners", "_states", "_utils"];
/// Only Salt loads Python from these.
const LEFT_TO_SALT: &str = "\
    _beacons _clouds _engines _executors _matchers _output _proxy _returners _roster _sdb \
    _serializers _thorium _tops";

pub fn examine<K: Kind>(compile: &Compile, root: &Root<K>, diagnosis: &mut Diagnosis) {
    let renderer = Renderer { compile, root, minion: compile.minion.clone() };
    let (view, mut judged) = (root.view(), HashMap::new());
    let mut seen = std::collections::HashSet::new();
    for environment in view.environments() {
        let paths = view.paths(environment, "").unwrap_or_else(|cause| {
            diagnosis.add("root", K::NAME, (Verdict::Fails, Some(cause.to_string())), None);
            vec![]
        });
        for path in paths.iter().filter(|path| !is_passed_over(path)) {
            let Ok(Some(file)) = view.read_once(environment, path) else { continue };
            // One directory may serve several environments.
            if !seen.insert(file.location.clone()) {
                continue;
            }
            let whole = renderer.report(Problem::default().at([Location::file(environment, path)]));
            let place = |line| whole.place().map(|(file, _)| (file.into(), line));
            let folder = path.split('/').next().filter(|_| path.ends_with(".py"));
            if let Some(folder) = folder
                && let Some(judgement) = judge_folder(&renderer, folder)
            {
                diagnosis.add("folder", folder, judgement, place(0));
                continue;
            }
            let text = str::from_utf8(&file.content).unwrap_or_default();
            for (kind, name, line) in mentions::find(text, path.ends_with(".sls")) {
                let known = judged.entry((kind, name.clone()));
                if let Some((kind, judgement)) =
                    known.or_insert_with(|| judge(&renderer, kind, &name))
                {
                    diagnosis.add(kind, &name, judgement.clone(), place(line));
                }
            }
        }
    }
}

fn is_passed_over(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.')) || PROSE.iter().any(|end| path.ends_with(end))
}

fn judge_folder<K: Kind>(renderer: &Renderer<K>, folder: &str) -> Option<Judgement> {
    if LOADED.contains(&folder) {
        return Some(judge_python(renderer.compile.site));
    }
    let is_known = LEFT_TO_SALT.split(' ').any(|known| known == folder);
    is_known.then(|| (Verdict::Unsupported, Some("only Salt loads these".into())))
}

/// The judgement on a name that a plugin has or may have, or else advice on getting it.
fn judge_provider<K: Kind>(
    renderer: &Renderer<K>,
    kind: Callable,
    name: &str,
) -> Result<Judgement, Option<String>> {
    match renderer.describe(renderer.environment(), kind, &Call::of(name)) {
        Ok(Described::Present { .. }) => Ok((Verdict::WorksInPlugin, None)),
        Ok(Described::Absent(advice)) => Err(advice),
        Err(problem) => Ok(judge_problem(problem)),
    }
}

/// The judgement on a name that Salt has, and that nothing here does.
fn judge_absent<K: Kind>(renderer: &Renderer<K>, name: &str, advice: Option<String>) -> Judgement {
    let is_one_step = catalog::may_come_from_salt(name)
        && (catalog::how_to_get(name).is_some() || !judge_python(renderer.compile.site).0.works());
    (if is_one_step { Verdict::NeedsGrant } else { Verdict::Unsupported }, advice)
}

pub fn judge_renderer<K: Kind>(renderer: &Renderer<K>, name: &str) -> Judgement {
    let site = renderer.compile.site;
    if name == PYTHON || site.sandbox().has(RendererPlugin, name) {
        return judge_plugin(site, RendererPlugin, name);
    }
    judge_provider(renderer, Callable::Renderer, name).unwrap_or_else(|advice| {
        if salt_names::RENDERERS.contains(&name) {
            judge_absent(renderer, name, advice)
        } else {
            judge_plugin(site, RendererPlugin, name)
        }
    })
}

/// A mention's kind and judgement, or `None` if the name only looks like one of its kind, or is not
/// worth a line.
fn judge<K: Kind>(
    renderer: &Renderer<K>,
    kind: Mention,
    name: &str,
) -> Option<(&'static str, Judgement)> {
    let unsupported = (Verdict::Unsupported, None);
    Some(match kind {
        Mention::Renderer => ("renderer", judge_renderer(renderer, name)),
        Mention::Filter if NETWORK_FILTERS.contains(&name) => ("filter", unsupported),
        Mention::Filter => ("filter", judge_grant(renderer, &format!("|{name}"))?),
        Mention::Function => {
            let own = |advice| match table::function(name) {
                Some(_) => judge_grant(renderer, name).unwrap_or(WORKS),
                None if salt_names::may_have_function(name)
                    || catalog::how_to_get(name).is_some() =>
                {
                    judge_absent(renderer, name, advice)
                }
                None => unsupported,
            };
            ("function", judge_provider(renderer, Callable::Function, name).unwrap_or_else(own))
        }
        Mention::State if K::SECRET => return None,
        Mention::State => {
            let (module, function) = name.split_once('.')?;
            let judgement = match judge_provider(renderer, Callable::State, name) {
                Ok(judgement) => judgement,
                Err(_) if table::state(name).is_some() => WORKS,
                Err(advice) if salt_names::state_has(module, function) => {
                    judge_absent(renderer, name, advice)
                }
                Err(_) => return None,
            };
            ("state", judgement)
        }
    })
}

/// Whether a function has the grant that it needs, or `None` if it is unknown or needs no grant.
fn judge_grant<K: Kind>(renderer: &Renderer<K>, name: &str) -> Option<Judgement> {
    let grant = grant_for(table::function(name)?.class)?;
    if renderer.config().allowed.contains(&grant) {
        return Some(WORKS);
    }
    let class = grant.name();
    let scope = match grant {
        Grant::Probes if !K::SECRET => "`apply` needs nothing; for `render`, ",
        _ => "",
    };
    let help = format!("{scope}pass `--allow {class}`, or put `allow: [{class}]` in the config");
    Some((Verdict::NeedsGrant, Some(help)))
}
