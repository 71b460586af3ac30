//! Layers that are revisions of repositories: those in `file_roots` and `pillar_roots`, those of
//! `gitfs_remotes`, and those of the `git` external pillar.

use std::path::Path;

use hostctl_data::glob;
use hostctl_data::regex::{Flags, Regex};
use hostctl_value::{Map, Value};
use serde::Deserialize;

use crate::{ConfigError, Secret, invalid, texts};

#[derive(Clone, Debug, Deserialize)]
pub struct Remote {
    /// A URL or a path. It may hold credentials.
    #[serde(rename = "git")]
    pub url: String,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub privkey: Option<String>,
    pub proxy: Option<String>,
    pub ssl_verify: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Revision {
    pub remote: Remote,
    pub name: String,
    /// For when there is no such revision.
    pub fallback: Option<String>,
    pub root: String,
    pub mountpoint: String,
}

/// An entry of `gitfs_remotes`.
#[derive(Clone)]
pub struct Gitfs {
    pub remote: Remote,
    options: Map,
}

#[derive(Clone, Debug)]
pub struct GitPillar {
    pub environment: String,
    pub revision: Revision,
}

/// Salt's options are lists of one-key maps. An empty value counts as left out.
fn flattened(options: &Value) -> Map {
    let pairs = options.one_or_many().iter().filter_map(Value::as_map).flat_map(Map::clone);
    pairs.filter(|(_, value)| !value.is_null() && value.as_str() != Some("")).collect()
}

fn text(options: &Map, key: &str) -> Option<String> {
    options.get(key).map(Value::to_string)
}

impl Remote {
    /// Git's own rule: a colon before any slash makes it an address.
    pub fn local_path(&self) -> Option<&Path> {
        let is_address = self.url.split('/').next().is_some_and(|start| start.contains(':'));
        self.url.strip_prefix("file://").or((!is_address).then_some(&self.url)).map(Path::new)
    }
}

impl Revision {
    fn new(remote: &Remote, name: String, options: &Map) -> Revision {
        let folder = |key| {
            let path = text(options, key).unwrap_or_default();
            let names = path.trim_start_matches("salt://").split('/');
            names.filter(|name| !["", "."].contains(name)).collect::<Vec<_>>().join("/")
        };
        let (remote, fallback) = (remote.clone(), text(options, "fallback"));
        Revision { remote, name, fallback, root: folder("root"), mountpoint: folder("mountpoint") }
    }

    /// `{git: URL, rev: NAME, root: FOLDER, mountpoint: FOLDER}`, where `__env__` is `environment`.
    pub(crate) fn of_layer(
        key: &str,
        layer: &Value,
        environment: &str,
    ) -> Result<Revision, ConfigError> {
        let options = flattened(layer);
        let name = text(&options, "rev").unwrap_or("HEAD".into()).replace("__env__", environment);
        Ok(Revision::new(&remote(key, &options)?, name, &options))
    }
}

fn remote(key: &str, options: &Map) -> Result<Remote, ConfigError> {
    if options.contains("passphrase") {
        return Err(invalid(key, "has a 'passphrase', which is not supported; use ssh-agent"));
    }
    Value::from(options.clone()).parse().map_err(|cause| invalid(key, format!("is wrong: {cause}")))
}

/// An entry's words, and its options over the settings that start with `prefix`.
fn entry(written: &Value, prefix: &str, settings: &Map) -> (String, Map) {
    let (words, own) = written.as_map().and_then(Map::first).unwrap_or((written, &Value::Null));
    let general = settings
        .iter()
        .filter_map(|(key, value)| Some((key.as_str()?.strip_prefix(prefix)?, value.clone())));
    let mut options = flattened(&general.collect::<Map>().into());
    let mut own = flattened(own);
    // Those for one environment add up.
    if let Some(Value::List(more)) = own.get_mut("saltenv") {
        more.splice(..0, options.get("saltenv").map_or(&[][..], Value::one_or_many).to_vec());
    }
    options.extend(own);
    (words.to_string(), options)
}

impl Gitfs {
    pub(crate) fn all(settings: &Map) -> Result<Vec<Gitfs>, ConfigError> {
        let read = |written| {
            let (url, mut options) = entry(written, "gitfs_", settings);
            options.insert("git", url);
            Ok(Gitfs { remote: remote("gitfs_remotes", &options)?, options })
        };
        settings.get("gitfs_remotes").map_or(&[][..], Value::one_or_many).iter().map(read).collect()
    }

    /// The environments that it has, given its branches and tags. `others` are those that exist
    /// anyway or were asked for, which `all_saltenvs`, `fallback` and a commit's id also serve.
    pub fn environments(
        &self,
        branches: Vec<String>,
        tags: Vec<String>,
        others: &[String],
    ) -> Vec<(String, Revision)> {
        let Gitfs { remote, options } = self;
        let uses = |kind: &str| {
            !options.contains("ref_types") || texts(options, "ref_types").contains(&kind.into())
        };
        let base = text(options, "base").unwrap_or("master".into());
        let mut mapped = Map::new();
        for (name, own) in options
            .get("saltenv")
            .into_iter()
            .flat_map(Value::one_or_many)
            .filter_map(Value::as_map)
            .flatten()
        {
            let earlier = flattened(mapped.get_key(name).unwrap_or(&Value::Null));
            mapped.insert(
                name.to_string(),
                earlier.into_iter().chain(flattened(own)).collect::<Map>(),
            );
        }
        let is_mapped = |reference: &String| {
            mapped
                .values()
                .any(|own| own.get("ref").is_some_and(|name| name.to_string() == *reference))
        };
        let maps_names = !options.flag("disable_saltenv_mapping");
        let references =
            [("branch", branches), ("tag", tags)].into_iter().filter(|(kind, _)| uses(kind));
        let mut names: Vec<_> = references.flat_map(|(_, names)| names).collect();
        names.retain(|name| maps_names && *name != base && !is_mapped(name));
        names.extend(
            mapped.keys().map(Value::to_string).chain(["base".into()]).chain(others.to_vec()),
        );
        names.sort();
        names.dedup();
        let revision = |name: String| {
            let mut options = options.clone();
            options.extend(flattened(mapped.get(&name).unwrap_or(&Value::Null)));
            let usual =
                if name == "base" { Some(base.clone()) } else { maps_names.then(|| name.clone()) };
            let reference = text(&options, "all_saltenvs").or(text(&options, "ref")).or(usual)?;
            Some((name, Revision::new(remote, reference, &options)))
        };
        names.into_iter().filter(|name| self.exposes(name)).filter_map(revision).collect()
    }

    /// A revision for each folder of the repository that any environment could serve.
    pub fn folders(&self) -> Vec<Revision> {
        let mut all = self.clone();
        all.options.retain(|key, _| !key.to_string().ends_with("list"));
        let environments = all.environments(vec![], vec![], &["*".into()]);
        environments.into_iter().map(|(_, revision)| revision).collect()
    }

    fn exposes(&self, environment: &str) -> bool {
        let is_listed = |key| {
            texts(&self.options, key).iter().any(|pattern| {
                let whole = Regex::new(&format!(r"\A{pattern}\Z"), Flags::default());
                glob::matches(pattern, environment)
                    || whole.is_ok_and(|whole| {
                        whole.match_start(environment).is_ok_and(|found| found.is_some())
                    })
            })
        };
        !is_listed("saltenv_blacklist")
            && (!self.options.flag("saltenv_whitelist") || is_listed("saltenv_whitelist"))
    }
}

impl GitPillar {
    /// Those of the chosen `pillarenv`, if there is one.
    pub(crate) fn all(config: &Value, settings: &Map) -> Result<Vec<GitPillar>, ConfigError> {
        let mut all = Vec::new();
        for written in config.one_or_many() {
            let (words, mut options) = entry(written, "git_pillar_", settings);
            let base = text(&options, "base").unwrap_or("master".into());
            let (branch, url) = match words.trim().split_once(char::is_whitespace) {
                Some((branch, url)) => (branch.into(), url.trim()),
                None => (text(&options, "branch").unwrap_or("master".into()), words.trim()),
            };
            options.insert("git", url);
            let chosen = settings.text("pillarenv").or(settings.text("saltenv")).unwrap_or("base");
            let (environment, name) = match &*branch {
                "__env__" => {
                    let usual = if chosen == "base" { base } else { chosen.into() };
                    (chosen.into(), text(&options, "all_saltenvs").unwrap_or(usual))
                }
                _ => (if branch == base { "base".into() } else { branch.clone() }, branch),
            };
            let environment = text(&options, "env").unwrap_or(environment);
            if settings.text("pillarenv").is_none_or(|chosen| chosen == environment) {
                let revision = Revision::new(&remote("ext_pillar:git", &options)?, name, &options);
                all.push(GitPillar { environment, revision });
            }
        }
        Ok(all)
    }
}
