//! What templates see as `opts`: Salt's defaults and the operator's settings, less any credentials.

use hostctl_data::glob;
use hostctl_value::{Map, Value, map};

/// Settings that configure a plugin, a remote or a tenant, any of which may hold credentials.
const WITHHELD: &[&str] = &[
    "azurefs*",
    "consul.*",
    "etcd.*",
    "ext_pillar",
    "external_auth",
    "git_pillar_*",
    "gitfs_*",
    "gpg_keydir",
    "grants",
    "hgfs_*",
    "keystone.*",
    "ldap.*",
    "auth.*",
    "master_tops",
    "mongo.*",
    "mysql.*",
    "nacl.config",
    "peer",
    "peer_run",
    "plugin_dir",
    "postgres.*",
    "profiles",
    "providers",
    "proxy",
    "publisher_acl",
    "redis.*",
    "rest_cherrypy",
    "rest_tornado",
    "returner.*",
    "roster_*",
    "s3.*",
    "serve",
    "smtp.*",
    "ssh_priv*",
    "svnfs_*",
    "tenants",
    "winrepo_*",
];

/// A map with one of these keys describes a connection, whatever it is called.
const CONNECTION_KEYS: &[&str] = &["driver", "*.pass", "*.password", "*.token", "*.key"];

/// These names are also common in operators' own data, so only their connection settings are
/// withheld.
const SERVICES: &[&str] = &["consul", "mysql", "netbox", "postgres", "redis", "sqlite3", "vault"];
const SERVICE_KEYS: &[&str] =
    &["auth", "host", "pass", "password", "role_id", "secret_id", "server", "token", "url"];

const CREDENTIAL_ENDINGS: &[&str] =
    &["pass", "passphrase", "passwd", "password", "secret", "token"];

pub fn is_withheld(key: &str, value: &Value) -> bool {
    let has_key = |patterns: &[&str]| {
        let mut keys = value.as_map().into_iter().flat_map(Map::keys).filter_map(Value::as_str);
        keys.any(|key| patterns.iter().any(|pattern| glob::matches(pattern, key)))
    };
    WITHHELD.iter().any(|pattern| glob::matches(pattern, key))
        || key.rsplit(['.', '_']).next().is_some_and(|ending| CREDENTIAL_ENDINGS.contains(&ending))
        || has_key(CONNECTION_KEYS)
        || (SERVICES.contains(&key) && has_key(SERVICE_KEYS))
}

pub fn visible(settings: &Map) -> Map {
    let mut opts = settings.clone();
    opts.retain(|key, value| {
        !is_withheld(&key.to_string(), value) && !matches!(key.as_str(), Some("grains" | "pillar"))
    });
    opts
}

/// The defaults of `salt-call --local` that the compiler or templates read. Those with plain names
/// are here because `config.get` finds them before a pillar key of the same name.
pub fn defaults() -> Map {
    map! {
        "__cli" => "salt-call",
        "__role" => "minion",
        "allow_undefined" => false,
        "backup_mode" => "",
        "beacons" => Map::new(),
        "cache" => "localfs",
        "cachedir" => "/var/cache/salt/minion",
        "conf_file" => "/etc/salt/minion",
        "config_dir" => "/etc/salt",
        "default_top" => "base",
        "engines" => Value::List(vec![]),
        "env_order" => Value::List(vec![]),
        "ext_pillar_first" => false,
        "extension_modules" => "/var/cache/salt/minion/extmods",
        "failhard" => false,
        "features" => Map::new(),
        "file_client" => "local",
        "fileserver_backend" => vec!["roots"],
        "hash_type" => "sha256",
        "interface" => "0.0.0.0",
        "ipv6" => Value::Null,
        "jinja_env" => Map::new(),
        "jinja_lstrip_blocks" => false,
        "jinja_sls_env" => Map::new(),
        "jinja_trim_blocks" => false,
        "local" => true,
        "log_file" => "/var/log/salt/minion",
        "log_level" => "warning",
        "master" => "salt",
        "master_port" => 4506,
        "master_type" => "str",
        "pillar_includes_override_sls" => false,
        "pillar_merge_lists" => false,
        "pillar_opts" => false,
        "pillar_raise_on_missing" => false,
        "pillar_source_merging_strategy" => "smart",
        "pillarenv" => Value::Null,
        "pillarenv_from_saltenv" => false,
        "pki_dir" => "/etc/salt/pki/minion",
        "proxy_host" => "",
        "proxy_port" => 0,
        "publish_port" => 4505,
        "renderer" => "jinja|yaml",
        "root_dir" => "/",
        "saltenv" => Value::Null,
        "schedule" => Map::new(),
        "sock_dir" => "/var/run/salt/minion",
        "ssl" => Value::Null,
        "state_auto_order" => true,
        "state_top" => "top.sls",
        "state_top_saltenv" => Value::Null,
        "sudo_user" => "",
        "test" => false,
        "top_file_merging_strategy" => "merge",
        "transport" => "zeromq",
        "user" => "root",
        "username" => Value::Null,
    }
}

/// Salt puts these under `root_dir`.
pub const ROOTED: [&str; 5] = ["cachedir", "extension_modules", "log_file", "pki_dir", "sock_dir"];
