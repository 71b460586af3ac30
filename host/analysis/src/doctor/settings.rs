//! Judges the settings, external sources and renderers that a config asks for.

use hostctl_compiler::Site;
use hostctl_compiler::renderer::StateRenderer;
use hostctl_config::{SourceKind, Survey};
use hostctl_modules::catalog::BEACONS;
use hostctl_modules::{MineEntry, Timing};
use hostctl_store::Kind;
use hostctl_value::Value;

use super::diagnosis::{Diagnosis, Verdict, WORKS, judge_plugin, judge_python};

const UNDERSTOOD: [&str; 16] = [
    "beacons",
    "decrypt_pillar",
    "file_roots",
    "fileserver_backend",
    "gitfs_remotes",
    "jinja_env",
    "jinja_sls_env",
    "mine_functions",
    "nodegroups",
    "peer",
    "peer_run",
    "pillar_roots",
    "pillar_source_merging_strategy",
    "reactor",
    "schedule",
    "startup_states",
];

/// Settings that hostctl passes over, and what to do about each group.
const PASSED_OVER: [(&str, &str); 8] = [
    (
        "engines event_return ext_job_cache external_auth master_job_cache mine_get \
         order_masters publisher_acl rest_cherrypy rest_tornado return \
         syndic_master",
        "it needs Salt's daemons; a Salt master can stay, and take its pillar from hostctl",
    ),
    (
        "grains_dirs module_dirs providers render_dirs returner_dirs runner_dirs states_dirs \
         utils_dirs",
        "put this code in the state root's own folders, such as _modules",
    ),
    (
        "disable_modules extmod_blacklist extmod_whitelist whitelist_modules whitelist_state_modules",
        "every module is there; a template needs a grant for those that reach the machine",
    ),
    ("global_state_conditions", "choose the states in the top file"),
    (
        "fileserver_ignoresymlinks grains_blacklist id_function lock_saltenv pass_to_ext_pillars",
        "it has no effect here, so results may differ from Salt's",
    ),
    ("snapper_states", "take the snapshots around `hostctl apply`"),
    ("top_file", "give the SLS names in `sls_list`"),
    ("state_aggregate", "each state runs by itself"),
];

/// Whether the external pillar at `index` is the site's own Python, or Salt's by the operator's choice.
fn is_python(site: &Site, index: usize, name: &str) -> bool {
    let has_code = || site.pillar_code(index).is_ok_and(|code| !code.is_empty());
    site.config().prefers_salt(name) || (!site.sandbox().has(Kind::ExtPillar, name) && has_code())
}

/// Judges each job of the schedule, and each beacon.
fn examine_daemon(
    renderer: &StateRenderer,
    place: &dyn Fn(&str) -> Option<(String, u32)>,
    diagnosis: &mut Diagnosis,
) {
    let entries =
        |key| renderer.config().opts.get(key).and_then(Value::as_map).into_iter().flatten();
    let is_masters = place("schedule")
        .is_some_and(|(file, _)| file.ends_with("/master") || file.contains("/master.d/"));
    for (name, job) in entries("schedule").filter_map(|(name, job)| Some((name, job.as_map()?))) {
        let refusal = match Timing::read(job) {
            _ if is_masters => {
                Some("a master has no schedule; run `hostctl runner` from a timer".into())
            }
            read => read.err().map(|cause| cause.to_string()),
        };
        if refusal.is_some() {
            diagnosis.add(
                "setting",
                &format!("schedule:{name}"),
                (Verdict::Unsupported, refusal),
                place("schedule"),
            );
        } else if let Some(function) = job.text("function") {
            diagnosis.add(
                "function",
                function,
                super::names::judge_function(renderer, function),
                place("schedule"),
            );
        }
    }
    for (name, config) in entries("beacons").filter(|(_, config)| !config.is_scalar()) {
        let module =
            config.one_or_many().iter().find_map(|each| each.get("beacon_module")).unwrap_or(name);
        if !BEACONS.contains(&&*module.to_string()) {
            let help = Some(format!("the only beacons are {}", BEACONS.join(", ")));
            diagnosis.add(
                "setting",
                &format!("beacons:{name}"),
                (Verdict::Unsupported, help),
                place("beacons"),
            );
        }
    }
}

pub fn examine(renderer: &StateRenderer, survey: &Survey, diagnosis: &mut Diagnosis) {
    let site = renderer.compile.site;
    let place =
        |key: &str| survey.place_of(key).map(|(file, line)| (file.display().to_string(), line));
    for (key, problem) in &survey.refused {
        let help = Some(format!("it {problem}"));
        diagnosis.add("setting", key, (Verdict::Unsupported, help), place(key));
    }
    for (keys, help) in PASSED_OVER {
        for key in keys.split(' ').filter(|key| survey.is_set(key)) {
            diagnosis.add("setting", key, (Verdict::Unsupported, Some(help.into())), place(key));
        }
    }
    for key in UNDERSTOOD.into_iter().filter(|key| survey.refused.iter().all(|(own, _)| own != key))
    {
        place(key).into_iter().for_each(|place| diagnosis.add("setting", key, WORKS, Some(place)));
    }
    let config = site.config();
    for (name, definition) in
        config.opts.get("mine_functions").and_then(Value::as_map).into_iter().flatten()
    {
        let function = MineEntry::read(&name.to_string(), definition).call.function;
        diagnosis.add(
            "function",
            &function,
            super::names::judge_function(renderer, &function),
            place("mine_functions"),
        );
    }
    examine_daemon(renderer, &place, diagnosis);
    for (key, sources) in
        [("ext_pillar", &config.external_pillars), ("master_tops", &config.master_tops)]
    {
        for (index, source) in sources.iter().enumerate() {
            let name = &source.name;
            let judgement = match source.kind {
                SourceKind::GitTrees => WORKS,
                SourceKind::Renderer => judge_plugin(site, Kind::Renderer, name),
                SourceKind::Plugin if key == "ext_pillar" && is_python(site, index, name) => {
                    judge_python(site)
                }
                SourceKind::Plugin => judge_plugin(site, Kind::ExtPillar, name),
            };
            diagnosis.add(key, name, judgement, place(&format!("{key}:{name}")));
        }
    }
    if let Some(place) = place("renderer") {
        for name in super::mentions::stages(config.name("renderer").unwrap_or_default()) {
            let judgement = super::names::judge_renderer(renderer, name);
            diagnosis.add("renderer", name, judgement, Some(place.clone()));
        }
    }
}
