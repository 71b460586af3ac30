//! The `tenants` setting: each tenant is a config of its own.

use hostctl_value::{Map, Value, map};

use crate::{Config, ConfigError, invalid, opts, section};

/// The only tenant of a config that names none.
pub const DEFAULT_TENANT: &str = "default";
/// Templates may see these, but they say where one site's data is, or are about one machine.
const NOT_INHERITED: [&str; 7] =
    ["allow", "extension_modules", "file_roots", "fixtures", "id", "pillar_dirs", "pillar_roots"];
/// Outside `tenants`, these have no effect, and whoever wrote them would expect one.
const MISPLACED: [&str; 5] = ["ext_pillar", "gitfs_remotes", "grants", "master_tops", "plugin_dir"];

fn is_plain(name: &str) -> bool {
    let is_allowed = |each: char| each.is_ascii_alphanumeric() || "_-.".contains(each);
    (1..=64).contains(&name.len()) && name.chars().all(is_allowed) && !name.starts_with(['.', '-'])
}

impl Config {
    pub fn tenant_names(&self) -> Result<Vec<String>, ConfigError> {
        if !self.has_tenants() {
            return Ok(vec![DEFAULT_TENANT.into()]);
        }
        Ok(section(&self.settings, "tenants")?.keys().map(Value::to_string).collect())
    }

    pub fn has_tenants(&self) -> bool {
        self.settings.contains("tenants")
    }

    /// The settings that no tenant gets.
    pub fn misplaced(&self) -> impl Iterator<Item = &'static str> {
        MISPLACED.into_iter().filter(|key| self.has_tenants() && self.settings.flag(key))
    }

    /// Of the settings outside `tenants`, it gets only those that templates may see.
    pub fn tenant(&self, name: &str) -> Result<Config, ConfigError> {
        if !self.has_tenants() && name == DEFAULT_TENANT {
            return Ok(self.clone());
        }
        let all = section(&self.settings, "tenants")?;
        let unquoted = || all.iter().find(|(key, _)| key.to_string() == name).map(|(_, own)| own);
        let Some(own) = all.get(name).or_else(unquoted) else {
            let hint = hostctl_data::suggestion(name, self.tenant_names()?);
            let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
            return Err(invalid("tenants", format!("has no tenant '{name}'{hint}")));
        };
        let wrong = |problem| ConfigError::Tenant { name: name.into(), problem };
        if !is_plain(name) {
            return Err(wrong("a name has up to 64 letters, digits, `_`, `-` and `.`".into()));
        }
        let own = own.as_map().ok_or_else(|| wrong(format!("it is {}, not a map", own.kind())))?;
        self.with_own(name, own).map_err(|cause| wrong(cause.to_string()))
    }

    fn with_own(&self, name: &str, own: &Map) -> Result<Config, ConfigError> {
        if let Some(key) = ["allow", "serve", "tenants"].into_iter().find(|key| own.flag(key)) {
            return Err(invalid(key, "is not for a tenant"));
        }
        let mut settings = opts::visible(&self.settings);
        NOT_INHERITED.iter().for_each(|key| _ = settings.remove(key));
        settings.extend(
            opts::defaults().remove("extension_modules").map(|usual| ("extension_modules", usual)),
        );
        let plugins = self.directory().join("plugins").join(name);
        settings.insert("plugin_dir", &*plugins.to_string_lossy());
        settings.extend(own.clone().into_iter().filter(|(_, value)| !value.is_null()));
        for key in ["limits", "share"] {
            let both = [section(&self.settings, key)?, section(own, key)?];
            settings.insert(key, both.into_iter().flatten().collect::<Map>());
        }
        settings.insert("tenant", name);
        Config::check(settings, Map::new())
    }

    /// The same, with environments that a request chose. Their names can become part of a path.
    pub fn in_environments(
        &self,
        saltenv: Option<&str>,
        pillarenv: Option<&str>,
    ) -> Result<Config, ConfigError> {
        let mut chosen = Map::new();
        for (key, name) in [("saltenv", saltenv), ("pillarenv", pillarenv)] {
            let Some(name) = name else { continue };
            if name.len() > 255 || !name.split('/').all(is_plain) {
                return Err(invalid(key, "may have only letters, digits, `_`, `-`, `.` and `/`"));
            }
            chosen.insert(key, name);
        }
        self.with(chosen)
    }

    /// The same, for a minion whose trees and pillar come from a server.
    pub fn without_sources(&self, settings: Map) -> Result<Config, ConfigError> {
        let mut none = map! {
            "ext_pillar" => Value::List(vec![]),
            "fileserver_backend" => "roots",
            "file_roots" => Map::new(),
            "master_tops" => Map::new(),
            "pillar_roots" => Map::new(),
        };
        none.extend(settings);
        self.with(none)
    }
}
