//! What the resident part remembers for its jobs, so that a job such as a ping asks the master for
//! nothing. It is held only in memory, since it has the pillar.

use hostctl_value::{Map, Value, map};

use crate::client::Client;
use crate::files::{CODE_PREFIX, names};
use crate::{DaemonError, Result};

/// The master's settings that go over the minion's, as in Salt.
const SHARED: [&str; 13] = [
    "default_top",
    "env_order",
    "failhard",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "nodegroups",
    "renderer",
    "state_auto_order",
    "state_top",
    "state_top_saltenv",
    "top_file_merging_strategy",
];

#[derive(Clone, Default, PartialEq)]
pub struct Profile {
    pub(crate) settings: Map,
    /// Each environment, with its files under [`CODE_PREFIX`].
    pub(crate) code: Map,
    pub(crate) pillar: Option<Map>,
}

impl Profile {
    /// Asks for all of it but the pillar. `wanted` is an environment that the master may make on demand.
    pub(crate) fn fetch(client: &Client, wanted: Option<&str>) -> Result<Profile> {
        let Value::Map(mut settings) = client.ask("_master_opts", Map::new())? else {
            return Err(DaemonError::Answer("_master_opts"));
        };
        settings.retain(|key, value| SHARED.contains(&&*key.to_string()) && !value.is_null());
        let top = settings
            .text("state_top")
            .map(|top| top.trim_start_matches("salt://").trim_start_matches('/'));
        settings.extend(top.map(String::from).map(|top| ("state_top", top)));
        let mut environments = names(&client.ask("_file_envs", Map::new())?);
        environments.retain(|name| name != "__env__");
        environments.extend(
            wanted.filter(|name| !environments.iter().any(|own| own == name)).map(String::from),
        );
        let mut code = Map::new();
        for name in environments {
            let files =
                client.ask("_file_list", map! { "saltenv" => &name, "prefix" => CODE_PREFIX })?;
            code.insert(name, names(&files));
        }
        Ok(Profile { settings, code, pillar: None })
    }

    pub(crate) fn pack(self) -> Value {
        map! { "settings" => self.settings, "code" => self.code, "pillar" => self.pillar }.into()
    }

    pub(crate) fn unpack(packed: &Value) -> Option<Profile> {
        let part = |key| packed.get(key)?.as_map().cloned();
        Some(Profile { settings: part("settings")?, code: part("code")?, pillar: part("pillar") })
    }
}
