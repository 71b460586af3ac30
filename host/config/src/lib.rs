//! Salt's configuration files, and hostctl's own keys in them, checked before any work starts.

mod built_in;
mod files;
pub mod git;
mod grants;
pub mod limits;
mod opts;
mod roots;
mod salt_master;
pub mod sdb;
mod serve;
pub mod sources;
mod survey;
mod tenants;
mod written;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub use built_in::SourceKind;
pub use files::{names_master, parse_by_id, parse_map, read_map, read_text};
pub use grants::{AppRole, Database, Driver, Grants, Origin, OriginName, Secret, Vault};
use hostctl_data::merge::Strategy;
use hostctl_store::PluginDirectory;
use hostctl_value::{Map, Value, cbor};
pub use limits::Limits;
pub use roots::{Backend, Layer};
pub use salt_master::SaltMaster;
pub use serve::{Serve, Share};
pub use sources::{Source, Trust};
pub use survey::Survey;
pub use tenants::DEFAULT_TENANT;
use written::Written;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{source_name}:{line}: {problem}")]
    Malformed { source_name: String, line: usize, problem: String },
    #[error("the setting '{key}' {problem}")]
    Setting { key: String, problem: String },
    #[error("the environment variable {0} is not set")]
    Unset(String),
    #[error("in the tenant '{name}': {problem}")]
    Tenant { name: String, problem: String },
}

fn invalid(key: &str, problem: impl Into<String>) -> ConfigError {
    ConfigError::Setting { key: key.into(), problem: problem.into() }
}

/// A class of template functions that needs the operator's leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grant {
    Probes,
    Commands,
    Secrets,
}

impl Grant {
    pub fn name(self) -> &'static str {
        match self {
            Grant::Probes => "probes",
            Grant::Commands => "commands",
            Grant::Secrets => "secrets",
        }
    }

    pub fn named(name: &str) -> Option<Grant> {
        [Grant::Probes, Grant::Commands, Grant::Secrets]
            .into_iter()
            .find(|grant| grant.name() == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopMerging {
    Merge,
    MergeAll,
    Same,
}

/// Which of Salt's two files is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `minion`, or `master` where only that one says where the trees are.
    Minion,
    /// `master`, or `minion` without its id where there is no other.
    Master,
    /// `minion` alone, with the defaults of a minion that has a master.
    Daemon,
}

#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// The settings that templates may see, which include all the plain ones that the compiler
    /// reads.
    pub opts: Map,
    pub id: Option<String>,
    /// The `grains` file, with the `grains` setting over it.
    pub static_grains: Map,
    pub file_roots: Vec<(String, Vec<Layer>)>,
    pub pillar_roots: Vec<(String, Vec<Layer>)>,
    /// In the order in which a state file is looked for.
    pub backends: Vec<Backend>,
    pub gitfs: Vec<git::Gitfs>,
    pub git_pillar_includes: bool,
    /// What stands in for probes and commands where there is no machine.
    pub fixtures: Map,
    pub external_pillars: Vec<Source>,
    pub master_tops: Vec<Source>,
    pub pillar_merging: Strategy,
    pub top_merging: TopMerging,
    /// What templates may do.
    pub allowed: Vec<Grant>,
    /// What each plugin may do. A [`Source`] has its own, with what its settings imply.
    pub grants: BTreeMap<String, Grants>,
    pub plugins: PluginDirectory,
    pub gpg_keydir: Option<PathBuf>,
    /// Changes with any setting, so that nothing cached outlives the config that it came from.
    pub digest: String,
    pub limits: Limits,
    pub roster_file: PathBuf,
    pub roster_defaults: Map,
    /// As they were read, credentials included.
    settings: Map,
}

impl Config {
    /// The entries of `ext_pillar`, and then those of `master_tops`.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.external_pillars.iter().chain(&self.master_tops)
    }

    /// `overrides` come from the command line. With no directory, the trees are in the current one.
    pub fn load(
        directory: Option<&Path>,
        role: Role,
        overrides: Map,
    ) -> Result<Config, ConfigError> {
        let Written { settings, static_grains, .. } = Written::read(directory, role, overrides)?;
        Config::check(settings, static_grains)
    }

    /// The profile that `sdb://NAME/` stands for.
    pub fn sdb_profile(&self, name: &str) -> Result<Option<sdb::Profile>, ConfigError> {
        sdb::Profile::named(&self.settings, name)
    }

    /// The URL of the server in the `vault` setting, and the grant that reaches it.
    pub fn vault(&self) -> Result<(String, Grants), String> {
        let (config, grants) =
            (built_in::declaration("vault").split)(&Map::new().into(), &self.settings)?;
        Ok((config.get("url").map(Value::to_string).unwrap_or_default(), grants))
    }

    /// The same, with some settings changed.
    pub fn with(&self, overrides: Map) -> Result<Config, ConfigError> {
        let settings = self.settings.clone().into_iter().chain(overrides).collect();
        let changed = Config::check(settings, self.static_grains.clone())?;
        Ok(Config { allowed: self.allowed.clone(), ..changed })
    }

    fn check(given: Map, static_grains: Map) -> Result<Config, ConfigError> {
        let mut settings = given.clone();
        sdb::resolve(&mut settings)?;
        let backends = roots::backends(&settings)?;
        derive_settings(&mut settings);
        let file_roots = roots::layers(&settings, "file_roots", &["saltenv"])?;
        let pillar_roots = roots::layers(&settings, "pillar_roots", &["pillarenv", "saltenv"])?;
        for (key, environments) in [("file_roots", &file_roots), ("pillar_roots", &pillar_roots)] {
            let listed = environments.iter().map(|(name, paths)| {
                (name, paths.iter().filter_map(Layer::directory).map(shown).collect::<Value>())
            });
            settings.insert(key, listed.collect::<Map>());
        }
        let grant = |name: &String| {
            Grant::named(name)
                .ok_or_else(|| invalid("allow", "may list only probes, commands and secrets"))
        };
        if texts(&settings, "prefer_salt")
            .iter()
            .any(|entry| entry.trim_end_matches(".*").contains(['*', '?', '[']))
        {
            return Err(invalid("prefer_salt", "may list only whole names, and `MODULE.*`"));
        }
        let mut grants = BTreeMap::new();
        for (plugin, setting) in &section(&settings, "grants")? {
            grants.insert(plugin.to_string(), Grants::read(&plugin.to_string(), setting)?);
        }
        let sources = sources::Reader { settings: &settings, grants: &grants };
        let (external_pillars, master_tops) = (sources.external_pillars()?, sources.master_tops()?);
        let gpg_keydir = settings.text("gpg_keydir").map(PathBuf::from);
        // Naming the keys is the grant for the built-in renderer.
        for name in built_in::DECRYPTING_RENDERERS {
            grants.entry(name.into()).or_default().decrypt = true;
        }
        Ok(Config {
            id: settings.get("id").map(Value::to_string),
            static_grains,
            file_roots,
            pillar_roots,
            gitfs: if backends.contains(&Backend::Gitfs) {
                git::Gitfs::all(&settings)?
            } else {
                vec![]
            },
            backends,
            git_pillar_includes: settings.get("git_pillar_includes").is_none_or(Value::is_truthy),
            fixtures: section(&settings, "fixtures")?,
            external_pillars,
            master_tops,
            pillar_merging: pillar_merging(&settings)?,
            top_merging: match settings.text("top_file_merging_strategy") {
                Some("merge") => TopMerging::Merge,
                Some("merge_all") => TopMerging::MergeAll,
                Some("same") => TopMerging::Same,
                _ => {
                    return Err(invalid(
                        "top_file_merging_strategy",
                        "must be merge, merge_all or same",
                    ));
                }
            },
            grants,
            plugins: settings
                .text("plugin_dir")
                .map_or_else(PluginDirectory::of_user, |path| PluginDirectory(path.into())),
            gpg_keydir,
            digest: hostctl_store::sha256(&cbor::encode_map(&settings)),
            allowed: texts(&settings, "allow").iter().map(grant).collect::<Result<_, _>>()?,
            limits: Limits::from_settings(&section(&settings, "limits")?)?,
            opts: opts::visible(&settings),
            roster_file: settings.text("roster_file").unwrap_or_default().into(),
            roster_defaults: section(&settings, "roster_defaults")?,
            settings: given,
        })
    }

    /// Whether the operator has named pillar roots, and not left the usual ones, which need not exist.
    pub fn names_pillar_roots(&self) -> bool {
        self.settings
            .get("pillar_roots")
            .is_some_and(|roots| roots.is_truthy() && !written::is_usual_pillar(roots))
    }

    /// Every setting, credentials included, for code that has the whole machine anyway.
    pub fn all_settings(&self) -> Map {
        let mut all = self.settings.clone();
        all.retain(|key, _| !matches!(key.as_str(), Some("grains" | "pillar")));
        all.extend(self.opts.clone());
        all
    }

    /// The settings that bear a module's name, as `cmdb`, `cmdb.token` and `cmdb_url` do.
    pub fn settings_of(&self, module: &str) -> Map {
        let is_own = |key: &str| {
            key.strip_prefix(module)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '_']))
        };
        let mut own = self.settings.clone();
        own.retain(|key, _| key.as_str().is_some_and(is_own));
        own
    }

    /// The directory of the operator's own Python, if the config names one. The default is where
    /// Salt keeps its copies of the tree's.
    pub fn extension_modules(&self) -> Option<PathBuf> {
        let named =
            self.settings.get("extension_modules") != opts::defaults().get("extension_modules");
        self.name("extension_modules").filter(|_| named).map(PathBuf::from)
    }

    /// The settings of the proxy, with the password that templates do not see.
    pub fn proxy_settings(&self) -> Map {
        let mut own = self.settings.clone();
        own.retain(|key, _| key.as_str().is_some_and(|key| key.starts_with("proxy_")));
        own
    }

    /// Whether `prefer_salt` names this state function, function, renderer or external pillar.
    pub fn prefers_salt(&self, name: &str) -> bool {
        prefers_salt(&self.opts, name)
    }

    /// A setting that is a name or a list of names.
    pub fn list(&self, key: &str) -> Vec<String> {
        texts(&self.opts, key)
    }

    /// A setting that is a name, if it is set.
    pub fn name(&self, key: &str) -> Option<&str> {
        self.opts.text(key).filter(|name| !name.is_empty())
    }
}

/// An entry of `prefer_salt` is a whole name, or `MODULE.*`.
fn prefers_salt(settings: &Map, name: &str) -> bool {
    let entries = settings.get("prefer_salt").map_or(&[][..], Value::one_or_many);
    entries.iter().filter_map(Value::as_str).any(|entry| {
        entry == name || entry.strip_suffix('*').is_some_and(|start| name.starts_with(start))
    })
}

fn shown(path: &Path) -> String {
    std::path::absolute(path).unwrap_or_else(|_| path.into()).to_string_lossy().into()
}

fn texts(settings: &Map, key: &str) -> Vec<String> {
    settings.get(key).map_or(&[][..], Value::one_or_many).iter().map(Value::to_string).collect()
}

fn section(settings: &Map, key: &str) -> Result<Map, ConfigError> {
    let given = settings.get(key).map(|value| {
        value.as_map().ok_or_else(|| invalid(key, format!("must be a map, not {}", value.kind())))
    });
    Ok(given.transpose()?.cloned().unwrap_or_default())
}

fn derive_settings(settings: &mut Map) {
    if !settings.flag("saltenv")
        && let Some(old_spelling) = settings.get("environment").cloned()
    {
        settings.insert("saltenv", old_spelling);
    }
    for key in ["saltenv", "pillarenv"] {
        if let Some(name) = settings.get_mut(key).filter(|name| !name.is_null()) {
            *name = name.to_string().into();
        }
    }
    if settings.flag("pillarenv_from_saltenv") && !settings.flag("pillarenv") {
        settings.insert("pillarenv", settings.get("saltenv").cloned());
    }
    let root = PathBuf::from(settings.text("root_dir").unwrap_or("/"));
    for key in opts::ROOTED {
        if let Some(path) = settings.text(key).filter(|path| !Path::new(path).starts_with(&root)) {
            settings.insert(key, shown(&root.join(path.trim_start_matches('/'))));
        }
    }
}

fn pillar_merging(settings: &Map) -> Result<Strategy, ConfigError> {
    let name = settings.text("pillar_source_merging_strategy").unwrap_or_default();
    Strategy::named(name, settings.flag("pillar_merge_lists")).ok_or_else(|| {
        invalid(
            "pillar_source_merging_strategy",
            "must be smart, recurse, overwrite, list or none; aggregate is not supported",
        )
    })
}
