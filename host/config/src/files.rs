//! Finding and reading the files of a configuration directory.

use std::fs;
use std::path::{Path, PathBuf};

use hostctl_data::merge::{Strategy, merge};
use hostctl_value::{DEFAULT_DEPTH, Map, Value, json};
use hostctl_yaml::{Bounds, LoadError};

use crate::{ConfigError, Role};

/// Each file that is read is added to `read`.
pub fn settings_in(
    directory: &Path,
    wanted: Role,
    read: &mut Vec<PathBuf>,
) -> Result<Map, ConfigError> {
    fs::read_dir(directory)
        .map_err(|cause| ConfigError::Unreadable { path: directory.into(), cause })?;
    let mut minion = role(directory, "minion", read)?;
    if wanted == Role::Master {
        let master = role(directory, "master", read)?;
        minion.remove("id");
        return Ok(if master.is_empty() { minion } else { master });
    }
    if wanted == Role::Daemon || has_own_trees(&minion) {
        return Ok(minion);
    }
    let mut master = role(directory, "master", read)?;
    if master.is_empty() {
        return Ok(minion);
    }
    master.extend(
        minion.into_iter().filter(|(key, _)| matches!(key.as_str(), Some("id" | "grains"))),
    );
    Ok(master)
}

fn has_own_trees(minion: &Map) -> bool {
    minion.contains("file_roots")
        || minion.contains("pillar_roots")
        || minion.text("file_client") == Some("local")
}

/// Whether a config is that of a minion with a master, and names no trees on this machine. If so,
/// it also says whether the config spells that out with `file_client: remote`.
pub fn names_master(directory: &Path) -> Result<Option<bool>, ConfigError> {
    let minion = role(directory, "minion", &mut vec![])?;
    let is_remote = minion.text("file_client") == Some("remote");
    let has_master = is_remote
        || minion.flag("master")
        || directory.join("pki/minion/minion_master.pub").exists();
    let is_masterless = has_own_trees(&minion)
        || minion.text("master_type") == Some("disable")
        || !(has_master && role(directory, "master", &mut vec![])?.is_empty());
    Ok((!is_masterless).then_some(is_remote))
}

fn role(directory: &Path, name: &str, read: &mut Vec<PathBuf>) -> Result<Map, ConfigError> {
    let path = directory.join(name);
    read.push(path.clone());
    let mut settings = if path.exists() { read_map(&path)? } else { Map::new() };
    let standard = settings
        .get("default_include")
        .cloned()
        .unwrap_or_else(|| format!("{name}.d/*.conf").into());
    for patterns in [standard, settings.get("include").cloned().unwrap_or_default()] {
        settings.extend(included(directory, &patterns, &mut vec![path.clone()], read)?);
    }
    Ok(settings)
}

/// Included files merge with each other at every depth, but replace the main file's keys whole.
fn included(
    directory: &Path,
    patterns: &Value,
    open: &mut Vec<PathBuf>,
    read: &mut Vec<PathBuf>,
) -> Result<Map, ConfigError> {
    let mut merged = Map::new();
    let escaped = PathBuf::from(glob::Pattern::escape(&directory.to_string_lossy()));
    for path in
        patterns.one_or_many().iter().flat_map(|pattern| expand(&escaped.join(pattern.to_string())))
    {
        let real = path.canonicalize().ok();
        if open.iter().any(|other| other.canonicalize().ok() == real) {
            continue;
        }
        let mut settings = read_map(&path)?;
        let further = settings.get("include").cloned().unwrap_or_default();
        open.push(path.clone());
        read.push(path.clone());
        settings.extend(included(path.parent().unwrap_or(directory), &further, open, read)?);
        open.pop();
        merge(&mut merged, settings, Strategy::RecurseJoiningLists);
    }
    Ok(merged)
}

/// The existing paths that a pattern matches, in order.
pub fn expand(pattern: &Path) -> Vec<PathBuf> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    glob::glob_with(&pattern.to_string_lossy(), options).into_iter().flatten().flatten().collect()
}

pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    let bytes =
        fs::read(path).map_err(|cause| ConfigError::Unreadable { path: path.into(), cause })?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if is_damaged {
        return Err(ConfigError::Malformed {
            source_name: path.display().to_string(),
            line: 1 + text.lines().take_while(|line| !line.contains('\u{fffd}')).count(),
            problem: "the file is not UTF-8 text".into(),
        });
    }
    Ok(text.into())
}

/// A file of YAML or JSON that holds a map, or nothing.
pub fn read_map(path: &Path) -> Result<Map, ConfigError> {
    parse_map(&read_text(path)?, &path.display().to_string())
}

pub fn parse_map(text: &str, source: &str) -> Result<Map, ConfigError> {
    parse_with(hostctl_yaml::load, text, source)
}

/// A map whose keys are ids, which stay as they are written: `007` is not 7, nor `no` false.
pub fn parse_by_id(text: &str, source: &str) -> Result<Map, ConfigError> {
    parse_with(hostctl_yaml::load_by_id, text, source)
}

fn parse_with(
    load: fn(&str, Bounds) -> Result<Value, LoadError>,
    text: &str,
    source: &str,
) -> Result<Map, ConfigError> {
    let malformed =
        |line, problem| ConfigError::Malformed { source_name: source.into(), line, problem };
    // JSON is tried first: YAML 1.1 reads `1e3` and escaped surrogate pairs differently.
    let data = json::parse(text, DEFAULT_DEPTH).or_else(|_| {
        // Only aliases can give more values than the text has bytes.
        let usual = Bounds::default();
        load(text, Bounds { values: usual.values.max(text.len()), ..usual })
    });
    match data.map_err(|error| {
        malformed(error.line_in(text), format!("invalid YAML or JSON: {}", error.problem))
    })? {
        Value::Map(map) => Ok(map),
        Value::Null => Ok(Map::new()),
        other => Err(malformed(
            1,
            format!("expected a map of names to values, but found {}", other.kind()),
        )),
    }
}
