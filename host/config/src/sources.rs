//! The entries of `ext_pillar` and `master_tops`.

use std::collections::BTreeMap;
use std::time::Duration;

use hostctl_value::{Map, Value};
use serde::Deserialize;

use crate::git::GitPillar;
use crate::{ConfigError, Grants, SourceKind, built_in, invalid, section, texts};

/// The keys of an entry that are options, and so cannot name a plugin.
pub const OPTIONS: [&str; 5] = ["cache_seconds", "first", "masked", "optional", "trusted"];

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Source {
    pub name: String,
    pub kind: SourceKind,
    /// Whether it is an error for none of its directories to exist.
    pub needs_directory: bool,
    /// What the plugin is given. A built-in one's has had its credentials moved to `grants`.
    pub config: Value,
    pub grants: Grants,
    /// Whether it runs before the pillar's top file.
    pub first: bool,
    pub optional: bool,
    /// Whether all that it gives is secret.
    pub masked: bool,
    /// The trees of a source of the kind [`SourceKind::GitTrees`].
    pub git: Vec<GitPillar>,
    pub trust: Option<Trust>,
    pub cache_for: Option<Duration>,
}

/// Which facts a trusted source has the last word on.
#[derive(Clone, Debug)]
pub enum Trust {
    /// Whichever keys it gives.
    Given,
    /// These, even for a minion of which it gives none.
    Keys(Vec<String>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    first: bool,
    masked: Option<bool>,
    optional: bool,
    trusted: Option<Trusted>,
    cache_seconds: u32,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected true, false or a list of keys")]
enum Trusted {
    Flag(bool),
    Keys(Vec<String>),
}

pub struct Reader<'a> {
    pub settings: &'a Map,
    pub grants: &'a BTreeMap<String, Grants>,
}

impl Reader<'_> {
    pub fn external_pillars(&self) -> Result<Vec<Source>, ConfigError> {
        let misshapen = || invalid("ext_pillar", "must be a list of `- name: config` entries");
        let entries = self.settings.get("ext_pillar").map_or(Some(&[][..]), Value::as_list);
        let excluded = texts(self.settings, "exclude_ext_pillar");
        let mut sources = Vec::new();
        for entry in entries.ok_or_else(misshapen)? {
            let mut named = entry.as_map().ok_or_else(misshapen)?.clone();
            named.retain(|name, _| !OPTIONS.contains(&name.to_string().as_str()));
            if named.is_empty() {
                return Err(invalid("ext_pillar", "has an entry that names no plugin"));
            }
            let options = entry
                .parse()
                .map_err(|error| invalid("ext_pillar", format!("is wrong: {error}")))?;
            for (name, config) in
                named.iter().filter(|(name, _)| !excluded.contains(&name.to_string()))
            {
                sources.push(self.source("ext_pillar", name, config, &options)?);
            }
        }
        Ok(sources)
    }

    pub fn master_tops(&self) -> Result<Vec<Source>, ConfigError> {
        let source = |(name, config)| self.source("master_tops", name, config, &Options::default());
        section(self.settings, "master_tops")?.iter().map(source).collect()
    }

    fn source(
        &self,
        setting: &str,
        name: &Value,
        config: &Value,
        options: &Options,
    ) -> Result<Source, ConfigError> {
        let name = name.to_string();
        let wrong =
            |problem: &str| invalid(&format!("{setting}:{name}"), format!("is wrong: {problem}"));
        let declared = built_in::declaration(&name);
        let is_tuned = options.cache_seconds > 0 || options.trusted.is_some();
        if (declared.kind == SourceKind::Renderer && (is_tuned || options.optional))
            || (declared.kind == SourceKind::GitTrees && options.cache_seconds > 0)
        {
            return Err(wrong("`gpg` takes only the option `first`, and `git` no `cache_seconds`"));
        }
        let trust = match &options.trusted {
            Some(Trusted::Keys(keys)) if !keys.is_empty() => Some(Trust::Keys(keys.clone())),
            Some(Trusted::Flag(true)) if options.optional => {
                return Err(wrong(
                    "an optional source must list its facts, as in `trusted: [role]`, or a \
                        minion's own would stand whenever it fails",
                ));
            }
            Some(Trusted::Flag(true)) => Some(Trust::Given),
            _ => None,
        };
        let (config, implied) = match (declared.split)(config, self.settings) {
            // Salt's own code, or the site's, takes its config as it was written.
            split
                if declared.kind == SourceKind::Plugin
                    && crate::prefers_salt(self.settings, &name) =>
            {
                (config.clone(), split.map(|(_, implied)| implied).unwrap_or_default())
            }
            split => split.map_err(|problem| wrong(&problem))?,
        };
        let mut grants = self.grants.get(&name).cloned().unwrap_or_default();
        grants.include(implied);
        Ok(Source {
            first: options.first || trust.is_some() || self.settings.flag("ext_pillar_first"),
            optional: options.optional,
            masked: options.masked.unwrap_or(declared.is_masked),
            kind: declared.kind,
            needs_directory: declared.needs_directory,
            git: if declared.kind == SourceKind::GitTrees {
                GitPillar::all(&config, self.settings)?
            } else {
                vec![]
            },
            cache_for: (options.cache_seconds > 0)
                .then(|| Duration::from_secs(options.cache_seconds.into())),
            name,
            config,
            grants,
            trust,
        })
    }
}
