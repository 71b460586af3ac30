//! The work that a request does on a worker.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::StatusCode;
use hostctl_api::{Bundle, FILE_PIECE, Question, SHARED_SETTINGS};
use hostctl_compiler::{Compile, Machine, Report, Site, Stage};
use hostctl_config::Config;
use hostctl_roots::{ReadError, View, is_history};
use hostctl_store::{Installed, Kind, PluginDirectory, PluginSource};
use hostctl_tenants::Job;
use hostctl_value::{Value, json};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::access::{Caller, ForMinion};
use crate::refusal::Refused;

/// What a request wants compiled, and in which form.
#[derive(Clone, Copy)]
pub enum Wanted {
    Pillar,
    /// Pillar as YAML, which keeps bytes, and keys that are not text.
    PillarAsYaml,
    States,
    Bundle,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FileName {
    /// The default is `base`.
    environment: Option<String>,
    /// As after `salt://`.
    path: String,
    /// With it, any other content is refused with 409.
    sha256: Option<String>,
    /// With it, the answer is up to 16 MiB from that byte on, and the file may be of any size. The caller
    /// then checks `sha256` itself.
    offset: Option<u64>,
}

fn stage(named: hostctl_api::Stage) -> Stage {
    match named {
        hostctl_api::Stage::Text => Stage::Text,
        hostctl_api::Stage::Top => Stage::Top,
        hostctl_api::Stage::High => Stage::High,
        hostctl_api::Stage::Low => Stage::Low,
        hostctl_api::Stage::Files => Stage::Files,
    }
}

fn unwritable(cause: impl std::fmt::Display) -> Refused {
    Refused::of_tree("the answer cannot be written", cause)
}

fn as_json(data: Value) -> Result<Vec<u8>, Refused> {
    let style = json::Style { spell_out_bytes: true, ..json::Style::default() };
    json::write(&data, &style).map(String::into_bytes).map_err(unwritable)
}

/// Compiles what a request wants for its minion, in the tenant's turn.
pub async fn compiled(request: ForMinion, wanted: Wanted) -> Result<Bytes, Refused> {
    request.caller.clone().in_turn(move |job| compile(&request, wanted, job)).await
}

fn compile(request: &ForMinion, wanted: Wanted, job: &Arc<Job>) -> Result<Vec<u8>, Refused> {
    let ForMinion { caller, minion, .. } = request;
    let Question { mut grains, pillar, saltenv, pillarenv, sls, stage: named, only_files } =
        request.parse()?;
    for (key, chosen) in [("saltenv", &saltenv), ("pillarenv", &pillarenv)] {
        let fixed =
            caller.tenant.setup().config().name(key).filter(|_| caller.identity.minion.is_some());
        if fixed.zip(chosen.as_ref()).is_some_and(|(fixed, chosen)| fixed != chosen) {
            return Err(Refused::new(
                StatusCode::FORBIDDEN,
                format!("the tenant's config sets {key}, and a minion cannot choose another"),
            ));
        }
    }
    let site = caller.tenant.site(&[saltenv, pillarenv], caller.asked)?;
    grains.0.insert("id", minion);
    let mut compile = site.compile_for(minion, grains.0.into(), pillar.0).reusing(true);
    compile.machine = Machine::Absent;
    compile.supervisor = Some(job.clone());
    let failed = |report: Report| Refused::of_compile(&report, site.config());
    let answer = match wanted {
        Wanted::Pillar => as_json(compile.pillar(&[]).map_err(failed)?.into()),
        Wanted::PillarAsYaml => {
            let style =
                hostctl_yaml::Style { flow: Some(true), width: Some(-1), ..Default::default() };
            let text = hostctl_yaml::dump(&compile.pillar(&[]).map_err(failed)?.into(), &style);
            text.map(String::into_bytes).map_err(unwritable)
        }
        Wanted::States => as_json(compile.states(&sls, stage(named)).map_err(failed)?),
        Wanted::Bundle => bundle(caller, &site, &compile, only_files),
    };
    caller.notes.edit().warnings = compile.take_warnings().len();
    answer
}

fn bundle(
    caller: &Caller,
    site: &Site,
    compile: &Compile,
    only_files: bool,
) -> Result<Vec<u8>, Refused> {
    let data = if only_files { Ok(Default::default()) } else { compile.minion_data() };
    let data = data.map_err(|report| Refused::of_compile(&report, site.config()))?;
    let view = site.state_root();
    let listed = |name: &str| Ok((name.into(), view.summary(name, &caller.tenant.digests)?));
    let files = view.environments().map(listed).collect::<Result<_, ReadError>>();
    let files =
        files.map_err(|cause| Refused::of_tree("the state root cannot be listed", cause))?;
    let set =
        |key| Some((key, site.config().opts.get(key).filter(|value| !value.is_null())?.clone()));
    let plugins =
        plugins_of(site.config()).into_iter().map(|(name, (_, pin))| (name, pin)).collect();
    Ok(Bundle {
        data,
        plugins,
        settings: SHARED_SETTINGS.into_iter().filter_map(set).collect(),
        files,
    }
    .encode())
}

/// The plugins that a tenant's minions may have. An external pillar stays on the server.
fn plugins_of(config: &Config) -> BTreeMap<String, (PluginDirectory, Installed)> {
    let mut all = BTreeMap::new();
    for directory in PluginDirectory::of_package().into_iter().chain([config.plugins.clone()]) {
        for name in directory.names().unwrap_or_default() {
            let pin =
                directory.find(&name).ok().flatten().filter(|pin| pin.kind != Kind::ExtPillar);
            all.extend(pin.map(|pin| (name, (directory.clone(), pin))));
        }
    }
    all
}

/// A piece of one of those plugins.
pub async fn plugin(caller: Caller, name: String, offset: u64) -> Result<Bytes, Refused> {
    caller.notes.edit().subject = Some(name.clone());
    let tenant = caller.tenant.clone();
    let piece = move |_: &Arc<Job>| {
        let missing = || {
            Refused::new(StatusCode::NOT_FOUND, "the tenant has no such plugin, or it has changed")
        };
        let (directory, pin) =
            plugins_of(tenant.setup().config()).remove(&name).ok_or_else(missing)?;
        directory.piece(&name, &pin, offset, FILE_PIECE).map_err(|_| missing())
    };
    caller.in_turn(piece).await
}

/// The content of one file of the tenant's state root.
pub async fn file(caller: Caller, name: FileName) -> Result<Bytes, Refused> {
    let environment = name.environment.clone().unwrap_or("base".into());
    caller.notes.edit().subject = Some(format!("{environment}:{}", name.path));
    caller
        .clone()
        .in_turn(move |_| {
            let root = state_root(&caller, &environment)?.filter(|_| !is_history(&name.path));
            if let Some(offset) = name.offset {
                let piece = |root: &View| {
                    root.open(&environment, &name.path).ok()??.piece(offset, FILE_PIECE).ok()
                };
                if let Some(piece) = root.as_ref().and_then(piece) {
                    return Ok(piece);
                }
            }
            // What cannot be read looks missing, so that nothing is learnt of what is outside the root.
            let found = root.and_then(|root| root.read_once(&environment, &name.path).ok()?);
            match (found, name.sha256) {
                (found, Some(wanted))
                    if found.as_ref().is_none_or(|file| hex::encode(file.digest()) != wanted) =>
                {
                    Err(Refused::new(
                        StatusCode::CONFLICT,
                        "the state root has no such content at that path any more",
                    ))
                }
                (Some(file), _) => {
                    Ok(Arc::into_inner(file).map(|file| file.content).unwrap_or_default())
                }
                (None, _) => {
                    Err(Refused::new(StatusCode::NOT_FOUND, "the state root has no such file"))
                }
            }
        })
        .await
}

/// The state root that may have this environment.
fn state_root(caller: &Caller, environment: &str) -> Result<Option<View>, Refused> {
    let mut site = caller.tenant.site(&[None, None], caller.asked)?;
    if !site.state_root().has_environment(environment) {
        // The environment may be one that exists only when it is asked for.
        let Ok(chosen) = caller.tenant.site(&[Some(environment.into()), None], caller.asked) else {
            return Ok(None);
        };
        site = chosen;
    }
    Ok(Some(site.state_root().clone()))
}
