//! Where the trees are: `file_roots`, `pillar_roots` and `fileserver_backend`.

use std::path::{Path, PathBuf};

use hostctl_value::Map;

use crate::{ConfigError, files, git, invalid, section, shown, texts};

#[derive(Clone)]
pub enum Layer {
    Directory(PathBuf),
    Git(Box<git::Revision>),
}

impl Layer {
    pub fn directory(&self) -> Option<&Path> {
        if let Layer::Directory(path) = self { Some(path) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Roots,
    Gitfs,
}

impl Backend {
    pub(crate) fn named(name: &str) -> Option<Backend> {
        match name {
            "roots" => Some(Backend::Roots),
            "git" | "gitfs" => Some(Backend::Gitfs),
            _ => None,
        }
    }
}

pub fn backends(settings: &Map) -> Result<Vec<Backend>, ConfigError> {
    let backend = |name: &String| {
        let problem = format!("names '{name}', but only 'roots' and 'gitfs' are supported");
        Backend::named(name).ok_or_else(|| invalid("fileserver_backend", problem))
    };
    texts(settings, "fileserver_backend").iter().map(backend).collect()
}

/// An environment called `__env__` stands for the one chosen by the first of `choosers` that is
/// set.
pub fn layers(
    settings: &Map,
    key: &str,
    choosers: &[&str],
) -> Result<Vec<(String, Vec<Layer>)>, ConfigError> {
    let environments = section(settings, key)?;
    let chosen = choosers.iter().find_map(|chooser| settings.text(chooser)).unwrap_or("base");
    let mut roots = Vec::new();
    for (name, paths) in &environments {
        let is_dynamic = name.as_str() == Some("__env__");
        if is_dynamic && environments.contains(chosen) {
            continue;
        }
        let name = if is_dynamic { chosen.into() } else { name.to_string() };
        let mut layers = Vec::new();
        for path in paths.one_or_many() {
            if path.get("git").is_some() {
                layers.push(Layer::Git(git::Revision::of_layer(key, path, &name)?.into()));
                continue;
            }
            let path = path.as_str().ok_or_else(|| {
                invalid(key, format!("must list directories under '{name}', not {}", path.kind()))
            })?;
            let path = if is_dynamic { path.replace("__env__", chosen) } else { path.into() };
            let is_pattern = hostctl_data::glob::is_pattern(&path) && !Path::new(&path).exists();
            let paths =
                if is_pattern { files::expand(Path::new(&path)) } else { vec![path.into()] };
            let directories = paths.iter().filter(|path| !path.is_file());
            layers.extend(directories.map(|path| Layer::Directory(shown(path).into())));
        }
        roots.push((name, layers));
    }
    Ok(roots)
}
