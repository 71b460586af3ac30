//! The directories of the external pillars that read files.

use std::path::PathBuf;

use hostctl_data::path;
use hostctl_value::{Map, Value, map};

use super::{Split, arguments, require, section, take};
use crate::Grants;

fn reading(config: impl Into<Value>, directories: &[String]) -> (Value, Grants) {
    let mut files = Vec::<PathBuf>::new();
    for directory in directories.iter().map(PathBuf::from) {
        files.extend((!files.contains(&directory)).then_some(directory));
    }
    (config.into(), Grants { files, ..Grants::default() })
}

fn roots(settings: &Map, key: &str, environment: &str) -> Vec<String> {
    crate::texts(&section(settings, key), environment)
}

/// It may read the directory of each config file that it names.
pub fn stack(config: &Value, settings: &Map) -> (Value, Grants) {
    let mut files = Vec::new();
    collect_texts(config, &mut files);
    let environment = settings.text("pillarenv").or(settings.text("saltenv")).unwrap_or("base");
    let spellings =
        files.into_iter().flat_map(|file| [file.into(), file.replace("__env__", environment)]);
    reading(config.clone(), &spellings.map(|file| path::dirname(&file).into()).collect::<Vec<_>>())
}

fn collect_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::Map(map) => map.values().for_each(|value| collect_texts(value, texts)),
        Value::List(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        scalar => texts.extend(scalar.as_str()),
    }
}

pub fn file_tree(config: &Value, settings: &Map) -> Split {
    let mut config = arguments(config, &["root_dir", "follow_dir_links", "debug", "keep_newline"])?;
    let root: String = require(&mut config, "root_dir")?;
    let bases = match settings.text("pillarenv") {
        _ if root.starts_with('/') => vec![String::new()],
        Some(environment) => roots(settings, "pillar_roots", environment),
        None => vec![],
    };
    if bases.is_empty() {
        return Err("root_dir is relative, so pillarenv must name one of pillar_roots".into());
    }
    let directories: Vec<_> =
        bases.iter().map(|base| path::normalize(&path::join(base, &root))).collect();
    config.insert("directories", directories.clone());
    Ok(reading(config, &directories))
}

pub fn reclass(config: &Value, settings: &Map) -> Split {
    let mut config = arguments(config, &[])?;
    config.remove("reclass_source_path");
    if take::<String>(&mut config, "storage_type")?.is_some_and(|kind| kind != "yaml_fs") {
        return Err("only the storage_type yaml_fs is supported".into());
    }
    let base: Option<String> = take(&mut config, "inventory_base_uri")?;
    let base = base.or(roots(settings, "file_roots", "base").into_iter().next());
    let mut directories = Vec::new();
    for (key, default) in [("nodes_uri", "nodes"), ("classes_uri", "classes")] {
        let own = take(&mut config, key)?.unwrap_or(default.to_owned());
        let directory =
            path::normalize(&path::join(base.as_deref().unwrap_or("/etc/reclass"), &own));
        config.insert(key, &directory);
        directories.push(directory);
    }
    Ok(reading(config, &directories))
}

pub fn saltclass(config: &Value) -> (Value, Grants) {
    let given = config.one_or_many().iter().rev().find_map(|each| each.get("path")?.as_str());
    let [nodes, classes] =
        ["nodes", "classes"].map(|name| path::join(given.unwrap_or("/srv/saltclass"), name));
    reading(map! { "nodes" => &nodes, "classes" => &classes }, &[nodes, classes])
}

/// It may read the directory of its config file.
pub fn varstack(config: &Value) -> Split {
    let file: String = require(&mut arguments(config, &["conf"])?, "conf")?;
    let file = path::normalize(&file);
    Ok(reading(&file, &[path::dirname(&file).into()]))
}
