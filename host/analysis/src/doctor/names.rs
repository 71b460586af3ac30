//! Judges the names that a file uses: of functions, filters, states, runners and renderers.

use hostctl_compiler::grant_for;
use hostctl_compiler::renderer::Renderer;
use hostctl_config::Grant;
use hostctl_lowstate::Call;
use hostctl_modules::{Class, catalog, table};
use hostctl_roots::Kind;
use hostctl_sandbox::{Callable, Described, PYTHON};
use hostctl_store::Kind::Renderer as RendererPlugin;

use super::diagnosis::{Judgement, Verdict, WORKS, judge_plugin, judge_problem, judge_python};
use crate::salt_names;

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

/// The judgement on a name that nothing here has. `advice` says why not, if that is known.
fn judge_absent<K: Kind>(
    renderer: &Renderer<K>,
    kind: &str,
    name: &str,
    advice: Option<String>,
) -> Judgement {
    let has_python = judge_python(renderer.compile.site).0.works();
    let reason = advice
        .as_deref()
        .filter(|advice| advice.contains("does not load") || advice.contains("cannot import"));
    if salt_names::is_for_another_system(name) {
        return (Verdict::Unsupported, Some("it is not for Linux".into()));
    }
    match (reason, salt_names::package_for(kind, name)) {
        _ if !catalog::may_come_from_salt(name) => (Verdict::Unsupported, advice),
        // It asks for a program or a distribution, which only a minion can have.
        (Some(reason), _) if !reason.contains("import") => (Verdict::WorksInPlugin, advice),
        // It imports a part of Salt that Salt has dropped.
        (Some(reason), _) if reason.contains("from 'salt.") => (Verdict::Fails, advice),
        (Some(_), _) => (Verdict::Unsupported, advice),
        (None, Some(package)) => (
            Verdict::NeedsGrant,
            Some(format!("add it with `hostctl plugin build --python --with {package}`")),
        ),
        (None, None) if !has_python => judge_python(renderer.compile.site),
        (None, None) => (Verdict::Unsupported, advice),
    }
}

/// The judgement on a name that Salt has never had, and that no module of the tree defines.
fn judge_unknown<'a>(name: &str, ours: impl Iterator<Item = &'a str>) -> Judgement {
    let elsewhere = "Salt has no such name either; if a formula or an extension has it, add that";
    (Verdict::Fails, hostctl_data::suggestion(name, ours).or(Some(elsewhere.into())))
}

pub fn judge_renderer<K: Kind>(renderer: &Renderer<K>, name: &str) -> Judgement {
    let site = renderer.compile.site;
    if name == PYTHON || site.sandbox().has(RendererPlugin, name) {
        return judge_plugin(site, RendererPlugin, name);
    }
    judge_provider(renderer, Callable::Renderer, name).unwrap_or_else(|advice| {
        if salt_names::RENDERERS.contains(&name) {
            judge_absent(renderer, "renderer", name, advice)
        } else {
            judge_plugin(site, RendererPlugin, name)
        }
    })
}

/// The judgement on a function that a state calls, for which it needs no grant but `secrets`.
pub fn judge_function<K: Kind>(renderer: &Renderer<K>, name: &str) -> Judgement {
    judge_provider(renderer, Callable::Function, name).unwrap_or_else(
        |advice| match table::function(name) {
            Some(function) if function.class == Class::Secret => {
                judge_grant(renderer, name).unwrap_or(WORKS)
            }
            Some(_) => WORKS,
            None if advice.is_some()
                && !judge_python(renderer.compile.site).0.works()
                && !salt_names::may_have_function(name) =>
            {
                judge_unknown(name, table::function_names())
            }
            None if advice.is_some() || salt_names::may_have_function(name) => {
                judge_absent(renderer, "function", name, advice)
            }
            None => judge_unknown(name, table::function_names()),
        },
    )
}

/// The judgement on a function that a template calls.
pub fn judge_template_call<K: Kind>(renderer: &Renderer<K>, name: &str) -> Judgement {
    match judge_function(renderer, name) {
        (Verdict::Works, _) => judge_grant(renderer, name).unwrap_or(WORKS),
        other => other,
    }
}

pub fn judge_state<K: Kind>(renderer: &Renderer<K>, name: &str) -> Judgement {
    let (module, function) = name.split_once('.').unwrap_or_default();
    let has_python = judge_python(renderer.compile.site).0.works();
    match judge_provider(renderer, Callable::State, name) {
        Ok(judgement) => judgement,
        Err(_) if table::state(name).is_some() => WORKS,
        Err(advice)
            if salt_names::state_has(module, function) || (has_python && advice.is_some()) =>
        {
            judge_absent(renderer, "state", name, advice)
        }
        Err(_) => judge_unknown(name, table::states().map(|state| state.name)),
    }
}

pub fn judge_runner<K: Kind>(renderer: &Renderer<K>, name: &str) -> Judgement {
    judge_provider(renderer, Callable::Runner, name).unwrap_or_else(|_| {
        let is_masters = hostctl_api::RUNNERS.iter().any(|(known, _)| *known == name);
        match is_masters || table::runners().any(|runner| runner.name == name) {
            true => WORKS,
            false => (
                Verdict::Unsupported,
                Some("a runner must be native, or in the tree's _runners".into()),
            ),
        }
    })
}

/// Whether a function has the grant that it needs, or `None` if it is unknown or needs no grant.
pub fn judge_grant<K: Kind>(renderer: &Renderer<K>, name: &str) -> Option<Judgement> {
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
