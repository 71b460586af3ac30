//! Judges the functions, filters, states, renderers and Python folders that a root's files use.

use std::collections::HashMap;

use hostctl_compiler::renderer::Renderer;
use hostctl_compiler::{Compile, grant_for};
use hostctl_config::Grant;
use hostctl_modules::table;
use hostctl_roots::{Kind, Root};
use hostctl_sandbox::{Location, PYTHON, Problem, ProblemKind};
use hostctl_store::Kind::Renderer as RendererPlugin;

use super::diagnosis::{Diagnosis, Judgement, Verdict, WORKS, judge_plugin};
use super::mentions::{self, Mention};
use crate::salt_names;

const NETWORK_FILTERS: [&str; 2] = ["dns_check", "http_query"];
const PROSE: [&str; 3] = [".md", ".rst", ".adoc"];
/// Salt loads Python from each of these folders of the state root.
const EXTENSIONS: &str = "\
    _beacons _clouds _engines _executors _grains _matchers _output _pillar _proxy _renderers \
    _returners _roster _runners _sdb _serializers _states _thorium _tops _utils";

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
    let help = match folder {
        "_modules" => return Some(judge_plugin(renderer.compile.site, RendererPlugin, PYTHON)),
        "_pillar" | "_renderers" => "`hostctl plugin build` makes a plugin of such a module",
        "_grains" => "set these grains in the config, or take them from a trusted source",
        _ if EXTENSIONS.split(' ').any(|known| known == folder) => "only Salt loads these",
        _ => return None,
    };
    Some((Verdict::Unsupported, Some(help.into())))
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
        Mention::Renderer => {
            ("renderer", judge_plugin(renderer.compile.site, RendererPlugin, name))
        }
        Mention::Filter if NETWORK_FILTERS.contains(&name) => ("filter", unsupported),
        Mention::Filter => ("filter", judge_grant(renderer, &format!("|{name}"))?),
        Mention::Function => {
            let judged = judge_grant(renderer, name);
            let offered = || match renderer.has_function(name) {
                Ok(true) => WORKS,
                Err(Problem { kind: ProblemKind::PluginNotBuilt, help, .. }) => {
                    (Verdict::NeedsGrant, help)
                }
                _ => unsupported,
            };
            ("function", judged.unwrap_or_else(offered))
        }
        Mention::State if K::SECRET => return None,
        Mention::State if table::state(name).is_some() => ("state", WORKS),
        Mention::State => {
            let (module, function) = name.split_once('.')?;
            ("state", salt_names::state_has(module, function).then_some(unsupported)?)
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
