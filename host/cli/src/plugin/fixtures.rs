//! `plugin test`. Each fixture becomes a small site, which is compiled as any other.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hostctl_config::{Config, read_map};
use hostctl_store::{Kind, PluginDirectory};
use hostctl_value::{Map, Value, map};

use hostctl_sandbox::Sandbox;

use super::component::Component;
use super::scaffold::put;
use crate::output::Format;
use crate::worker;

/// The name that a plugin is tested under if its folder's cannot be used.
const UNNAMED: &str = "plugin";
const KEYS: [&str; 9] =
    ["answers", "config", "error", "files", "grains", "id", "input", "pillar", "want"];

pub fn run_all(folder: &Path, component: &Component) -> Result<String> {
    let entries = fs::read_dir(folder.join("tests")).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|found| found == "yaml" || found == "yml"));
    files.sort();
    ensure!(!files.is_empty(), "{} has no .yaml fixtures", folder.join("tests").display());
    let installed = tempfile::tempdir()?;
    // A module's name is the first part of its functions' names.
    let name = match super::name_of(folder) {
        name if component.kind == Kind::Module => name?,
        Ok(name) if !Sandbox::is_embedded(component.kind, &name) => name,
        _ => UNNAMED.into(),
    };
    PluginDirectory(installed.path().into()).install(&name, component.kind, &component.wasm)?;
    let (mut report, mut failures) = (String::new(), 0);
    for file in &files {
        report += &match check(file, &name, component.kind, installed.path()) {
            Ok(()) => format!("ok      {}\n", file.display()),
            Err(fault) => {
                failures += 1;
                format!("FAILED  {}: {fault:#}\n", file.display())
            }
        };
    }
    ensure!(failures == 0, "{failures} of {} fixtures failed\n{}", files.len(), report.trim_end());
    Ok(format!("{report}{} passed\n", files.len()))
}

fn check(file: &Path, name: &str, kind: Kind, plugins: &Path) -> Result<()> {
    if kind == Kind::Module {
        return super::module_fixtures::check(file, plugins);
    }
    let fixture = read_map(file)?;
    if let Some(key) = fixture.keys().find(|key| !KEYS.contains(&key.to_string().as_str())) {
        bail!("'{key}' is not one of {}", KEYS.join(", "));
    }
    ensure!(
        fixture.contains("want") != fixture.contains("error"),
        "it must have either want or error"
    );
    let shown = |data: &Value| Format::Yaml.write(data.clone());
    match (
        compile(&fixture, name.into(), kind, plugins)?,
        fixture.get("want"),
        fixture.get("error"),
    ) {
        (Ok(got), Some(want), _) if got == *want => Ok(()),
        (Ok(got), Some(want), _) => {
            bail!("it should give\n{}but gave\n{}", shown(want)?, shown(&got)?)
        }
        (Ok(got), ..) => bail!("it should fail, but gave\n{}", shown(&got)?),
        (Err(error), _, Some(words)) if error.contains(&words.to_string()) => Ok(()),
        (Err(error), ..) => bail!(error),
    }
}

/// What the plugin gave, or how it failed.
fn compile(
    fixture: &Map,
    name: String,
    kind: Kind,
    plugins: &Path,
) -> Result<Result<Value, String>> {
    let section = |key| match fixture.get(key) {
        None | Some(Value::Null) => Ok(Map::new()),
        Some(given) => given.as_map().cloned().with_context(|| format!("{key} must be a map")),
    };
    let root = tempfile::tempdir()?;
    for (path, content) in &section("files")? {
        let path = path.to_string();
        ensure!(
            path.split('/').all(|name| !["", ".."].contains(&name)),
            "'{path}' is not a relative path"
        );
        put(&root.path().join(path), content.to_string())?;
    }
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut settings = map! {
        "file_roots" => Map::new(),
        "pillar_roots" => map! { "base" => text(root.path()) },
        "plugin_dir" => text(plugins),
        "grants" => map! { &name => map! { "files" => vec![text(root.path())] } },
    };
    let input = if kind == Kind::Renderer {
        Some(fixture.get("input").context("a renderer's fixture needs input")?.clone())
    } else {
        let config = fixture.get("config").cloned().unwrap_or_else(|| Map::new().into());
        settings.insert("ext_pillar", vec![map! { &name => config }]);
        None
    };
    let mut config = Config::load(None, hostctl_config::Role::Minion, settings)?;
    let of_sources = config.external_pillars.iter_mut().map(|source| &mut source.grants);
    for grants in of_sources.chain(config.grants.values_mut()) {
        grants.answers = Some(section("answers")?);
    }
    let id = fixture.get("id").map_or("minion".into(), Value::to_string);
    let (mut grains, pillar) = (section("grains")?, section("pillar")?);
    grains.or_insert("id", &id);
    worker::run(hostctl_compiler::Setup::new(config, 1, None)?, None, move |site| {
        let compile = site.compile_for(&id, grains.into(), Map::new());
        Ok(compile.plugin_alone(&name, pillar, input).map_err(|report| report.to_string()))
    })
}
