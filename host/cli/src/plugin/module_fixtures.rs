//! `plugin test` for a module. Each fixture's states are previewed, applied, and applied again, in a
//! scratch folder.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use hostctl_config::{parse_map, read_text};
use hostctl_value::{DEFAULT_DEPTH, Map, Value, json, map};

use super::scaffold::put;

const KEYS: [&str; 8] = ["changes", "error", "files", "grains", "id", "pillar", "states", "want"];

/// Stands for the scratch folder, anywhere in a fixture.
const SCRATCH: &str = "@SCRATCH@";

pub fn check(file: &Path, plugins: &Path) -> Result<()> {
    let site = tempfile::tempdir()?;
    let (site, scratch) = (site.path(), site.path().join("scratch"));
    let text = read_text(file)?.replace(SCRATCH, &scratch.to_string_lossy());
    let fixture = parse_map(&text, &file.to_string_lossy())?;
    if let Some(key) = fixture.keys().find(|key| !KEYS.contains(&key.to_string().as_str())) {
        bail!("'{key}' is not one of {}", KEYS.join(", "));
    }
    lay_out(&fixture, site, plugins)?;
    let before = files_in(&scratch)?;
    let preview = apply(site, true);
    ensure!(files_in(&scratch)? == before, "the preview changed the files");
    let (preview, run) = match (preview, apply(site, false), fixture.get("error")) {
        (_, Err(error), Some(words)) if error.to_string().contains(&words.to_string()) => {
            return Ok(());
        }
        (_, Ok(_), Some(_)) => bail!("it should fail, but succeeded"),
        (preview, run, _) => (preview.context("in the preview")?, run?),
    };
    let wanted = fixture.get("changes").context("it must have either changes or error")?;
    let wanted: Vec<_> = wanted.one_or_many().iter().map(Value::to_string).collect();
    ensure!(run == wanted, "these states should change: {wanted:?}, but these did: {run:?}");
    ensure!(
        preview == wanted,
        "these states should change: {wanted:?}, but the preview named {preview:?}"
    );
    let (want, got) = (fixture.get("want").cloned(), Value::from(files_in(&scratch)?));
    ensure!(
        want.as_ref().is_none_or(|want| *want == got),
        "the files should be {}, but are {got}",
        want.unwrap_or_default()
    );
    let again = apply(site, false).context("in the second run")?;
    ensure!(again.is_empty(), "a second run changed these states again: {again:?}");
    Ok(())
}

fn lay_out(fixture: &Map, site: &Path, plugins: &Path) -> Result<()> {
    let section = |key| fixture.get(key).cloned().unwrap_or(Map::new().into());
    let write = |path: &str, data: Value| {
        put(&site.join(path), json::write(&data, &json::Style::default())?)
    };
    let at = |name: &str| site.join(name).to_string_lossy().into_owned();
    fs::create_dir(site.join("scratch"))?;
    for (path, content) in section("files").as_map().context("files must be a map")? {
        let path = path.to_string();
        ensure!(
            path.split('/').all(|name| !["", ".."].contains(&name)),
            "'{path}' is not a relative path"
        );
        put(&site.join("scratch").join(path), content.to_string())?;
    }
    write(
        "states/test.sls",
        fixture.get("states").context("a module's fixture needs states")?.clone(),
    )?;
    write("pillar/top.sls", map! { "base" => map! { "*" => vec!["test"] } }.into())?;
    write("pillar/test.sls", section("pillar"))?;
    let config = map! {
        "id" => fixture.get("id").cloned().unwrap_or("minion".into()),
        "grains" => section("grains"),
        "root_dir" => at("root"),
        "file_roots" => map! { "base" => vec![at("states")] },
        "pillar_roots" => map! { "base" => vec![at("pillar")] },
        "plugin_dir" => &*plugins.to_string_lossy(),
    };
    write("conf/minion", config.into())
}

/// The IDs of the states that changed, or that would. A state that fails is an error.
fn apply(site: &Path, is_preview: bool) -> Result<Vec<String>> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["apply", "test", "--out", "json", "-c"]).arg(site.join("conf"));
    let output = command.args(is_preview.then_some("--test")).output()?;
    let Ok(Value::Map(states)) =
        json::parse(&String::from_utf8_lossy(&output.stdout), DEFAULT_DEPTH)
    else {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
    };
    let mut changed = Vec::new();
    for state in states.values() {
        let [id, result, comment, changes] = ["__id__", "result", "comment", "changes"]
            .map(|key| state.get(key).cloned().unwrap_or_default());
        ensure!(result != Value::Bool(false), "the state '{id}' failed: {comment}");
        changed.extend((result.is_null() || changes.is_truthy()).then(|| id.to_string()));
    }
    Ok(changed)
}

/// The text of each file under a folder, by its path.
fn files_in(folder: &Path) -> Result<Map> {
    let (mut files, mut waiting) = (Map::new(), vec![folder.to_owned()]);
    while let Some(path) = waiting.pop() {
        if path.symlink_metadata()?.is_dir() {
            waiting.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
        } else if path.is_file() {
            let name = path.strip_prefix(folder)?.to_string_lossy();
            files.insert(&*name, &*String::from_utf8_lossy(&fs::read(&path)?));
        }
    }
    Ok(files)
}
