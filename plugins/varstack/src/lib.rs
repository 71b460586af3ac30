//! The `varstack` external pillar and master top.
//!
//! A config file lists the paths of YAML files, in which `%{NAME}` stands for a grain. The files that
//! exist are merged in that order. The host shows the config file's directory as an environment.

mod merge;

use hostctl_data::path;
use hostctl_sdk::{
    Diagnostic, Host, Map, PillarRequest, Place, Rendered, Result, Table, Value, map,
};

hostctl_sdk::export_pillar!(compile);

pub fn compile(request: PillarRequest, host: &'static dyn Host) -> Result<Rendered> {
    let config_file = request.config.to_string();
    let (directory, name) = path::split(&config_file);
    let config =
        read(host, directory, name)?.ok_or_else(|| format!("there is no {config_file}"))?;
    let folder = match config.text("datadir").map(path::normalize) {
        None => "stack".into(),
        Some(own) => {
            let inside = format!("{own}/").strip_prefix(&format!("{directory}/")).map(String::from);
            inside.ok_or("'datadir' must be inside the directory of the config file")?
        }
    };
    let mut data = Value::from(Map::new());
    for pattern in config.get("stack").ok_or("the config file has no 'stack'")?.one_or_many() {
        for name in expand(host, &pattern.to_string())? {
            let file = path::normalize(&format!("./{folder}/{name}.yaml"));
            if let Some(layer) = read(host, directory, &file)? {
                data = merge::merged(data, &layer.into(), "merge").unwrap_or(Map::new().into());
            }
        }
    }
    let data = merge::unmarked(data);
    if request.wants_tops {
        return Ok(Rendered::data(
            map! { "base" => data.get("states").ok_or("the data has no 'states'")?.clone() },
        ));
    }
    Ok(Rendered::data(data))
}

/// The map in a file, if the file exists.
fn read(host: &dyn Host, directory: &str, file: &str) -> Result<Option<Map>> {
    let Some(bytes) = host.read_file(Some(directory), file)? else { return Ok(None) };
    let fault = |message: String, line| {
        Diagnostic::new(message).at(Place::File { path: file.into(), line })
    };
    let text = String::from_utf8(bytes).map_err(|_| fault("the file is not UTF-8".into(), 0))?;
    if text.contains("-----BEGIN PGP MESSAGE-----") {
        return Err(fault("varstack's own encrypted values are not supported".into(), 0));
    }
    match hostctl_yaml::load_unbent(text.trim_start_matches('\u{feff}'), Default::default()) {
        Ok(Value::Map(data)) => Ok(Some(data)),
        // varstack would drop all that it has read so far.
        Ok(_) => Err(fault("the file must hold a map".into(), 0)),
        Err(error) => Err(fault(error.to_string(), error.line_in(&text) as u32)),
    }
}

/// The paths that a pattern stands for: one for each item of a grain that is a list, and none if a
/// grain is missing.
fn expand(host: &dyn Host, pattern: &str) -> Result<Vec<String>> {
    let (mut paths, mut seen) = (vec![pattern.to_owned()], Vec::new());
    for name in pattern.split("%{").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
        if seen.contains(&name) {
            continue;
        }
        seen.push(name);
        let grain = host
            .lookup(Table::Grains, &Vec::from_iter(name.split(':')))
            .filter(|grain| grain.as_map().is_none());
        let Some(grain) = grain else { return Ok(vec![]) };
        // A minion sets its own grains, and must not reach the files of another level by them.
        let word = |item: &Value| {
            item.as_str().filter(|text| text.split('/').all(|name| name != "..")).map(String::from)
        };
        let words: Option<Vec<_>> = grain.one_or_many().iter().map(word).collect();
        let words =
            words.ok_or_else(|| format!("the grain '{name}' must be text, with no '..' in it"))?;
        let filled = |path: String| {
            Vec::from_iter(words.iter().map(|word| path.replace(&format!("%{{{name}}}"), word)))
        };
        paths = paths.into_iter().flat_map(filled).collect();
    }
    Ok(paths)
}
