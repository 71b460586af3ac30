//! The flags that say where a site's config and trees are.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use hostctl_config::{Config, Grant, Role};
use hostctl_value::{Map, Value, map};

#[derive(Args, Clone)]
pub struct SiteOptions {
    /// Directory of Salt's `minion` or `master` file [default: none; the trees are ./states or
    /// ./salt, and ./pillar]
    #[arg(short, long, value_name = "DIR")]
    pub config_dir: Option<PathBuf>,

    /// Use this tenant of the `master` file
    #[arg(long, value_name = "NAME", requires = "config_dir")]
    pub tenant: Option<String>,

    /// State directory, in place of the config's; repeat it for layers
    #[arg(long, value_name = "DIR")]
    pub file_root: Vec<PathBuf>,

    /// Pillar directory, in place of the config's; repeat it for layers
    #[arg(long, value_name = "DIR")]
    pub pillar_root: Vec<PathBuf>,

    /// Use only this state environment
    #[arg(long, value_name = "NAME")]
    saltenv: Option<String>,

    /// Use only this pillar environment
    #[arg(long, value_name = "NAME")]
    pillarenv: Option<String>,

    /// Take the roots as they are in this git revision
    #[arg(long, value_name = "REV")]
    pub rev: Option<String>,
    /// Let templates look at this machine (probes), run commands and read files on it (commands),
    /// or read Vault and sdb:// (secrets)
    #[arg(long, value_name = "probes|commands|secrets", value_delimiter = ',', value_parser = grant)]
    allow: Vec<Grant>,
}

fn grant(name: &str) -> Result<Grant, &'static str> {
    Grant::named(name).ok_or("it must be probes, commands or secrets")
}

impl SiteOptions {
    /// As settings.
    pub fn take_environments(&mut self) -> Map {
        let chosen = [("saltenv", self.saltenv.take()), ("pillarenv", self.pillarenv.take())];
        chosen.into_iter().filter_map(|(key, name)| Some((key, name?))).collect()
    }

    /// The given settings, with those of the flags.
    pub fn overrides(&self, mut overrides: Map) -> Result<Map> {
        for (key, directories) in
            [("file_roots", &self.file_root), ("pillar_roots", &self.pillar_root)]
        {
            if !directories.is_empty() {
                let layers: Result<Value> = directories.iter().map(|path| existing(path)).collect();
                overrides.insert(key, map! { "base" => layers? });
            }
        }
        for (key, name) in [("saltenv", &self.saltenv), ("pillarenv", &self.pillarenv)] {
            name.iter().for_each(|name| _ = overrides.or_insert(key, name));
        }
        Ok(overrides)
    }

    /// `overrides` are settings that go over the config's.
    pub fn load_as(&self, role: Role, overrides: Map) -> Result<Config> {
        let (directory, overrides) = (self.config_dir.as_deref(), self.overrides(overrides)?);
        let config = match &self.tenant {
            Some(name) => {
                Config::load(directory, Role::Master, Map::new())?.tenant(name)?.with(overrides)?
            }
            None => Config::load(directory, role, overrides)?,
        };
        Ok(self.with_grants(config))
    }

    pub fn with_grants(&self, mut config: Config) -> Config {
        config.allowed.extend(&self.allow);
        config
    }
}

/// A configured directory may be missing, as in Salt. One typed just now is a slip.
fn existing(directory: &Path) -> Result<&str> {
    ensure!(directory.is_dir(), "there is no directory {}", directory.display());
    directory.to_str().with_context(|| format!("the name {} is not UTF-8", directory.display()))
}

/// Where Salt's programs look for their config.
pub fn salts_config_dir() -> PathBuf {
    std::env::var_os("SALT_CONFIG_DIR").map_or("/etc/salt".into(), PathBuf::from)
}
