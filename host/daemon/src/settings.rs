//! Salt's settings for a minion's connection. docs/minion.md has the table.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use hostctl_config::Config;
use hostctl_value::{Map, Value, map};
use hostctl_wire::{Algorithms, Hash, Transport};
use serde::Deserialize;

use crate::{DaemonError, Result};

/// With one of these ignored, the minion would do less, or allow more, than its config says.
const UNSUPPORTED: [&str; 10] = [
    "disable_modules",
    "engines",
    "minion_sign_messages",
    "module_executors",
    "return",
    "source_address",
    "source_interface_name",
    "ssl",
    "sudo_user",
    "whitelist_modules",
];

/// A master's host, and its port for requests.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl std::fmt::Display for Address {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}

/// The settings that need no more than their type.
#[derive(Deserialize)]
pub struct Plain {
    pub pki_dir: PathBuf,
    pub config_dir: PathBuf,
    cachedir: PathBuf,
    master_port: u16,
    pub publish_port: u16,
    pub master_finger: String,
    pub verify_master_pubkey_sign: bool,
    pub master_sign_key_name: String,
    pub sign_pub_messages: bool,
    pub autosign_grains: Vec<String>,
    pub acceptance_wait_time: u32,
    pub auth_timeout: u32,
    pub request_channel_timeout: u32,
    pub request_channel_tries: NonZeroUsize,
    /// In milliseconds, like `recon_max`.
    pub recon_default: u32,
    pub recon_max: u32,
    pub master_alive_interval: u32,
    process_count_max: i64,
    pub enable_legacy_startup_events: bool,
    pub mine_enabled: bool,
    pub mine_interval: f64,
    pub startup_states: String,
    pub sls_list: Vec<String>,
}

pub struct Settings {
    pub id: String,
    /// In the order in which they are tried. A masterless minion has none.
    pub masters: Vec<Address>,
    /// Whether the trees are on this machine, and not the master's.
    pub has_own_trees: bool,
    pub transport: Transport,
    pub algorithms: Algorithms,
    pub plain: Plain,
}

pub fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

/// Reads `HOST`, `HOST:PORT` or `[IPV6]:PORT`.
fn address(text: &str, usual: u16) -> Address {
    let split =
        text.rsplit_once(':').filter(|(host, _)| host.ends_with(']') || !host.contains(':'));
    let (host, port) =
        split.and_then(|(host, port)| Some((host, port.parse().ok()?))).unwrap_or((text, usual));
    Address { host: host.trim_matches(['[', ']']).into(), port }
}

fn plain(given: &Map) -> Result<Plain> {
    let none = || Value::List(vec![]);
    let mut all = map! {
        "master_finger" => "", "verify_master_pubkey_sign" => false, "master_sign_key_name" => "master_sign",
        "sign_pub_messages" => false, "autosign_grains" => none(), "acceptance_wait_time" => 10,
        "auth_timeout" => 5, "request_channel_timeout" => 60, "request_channel_tries" => 3,
        "recon_default" => 1000, "recon_max" => 10_000, "master_alive_interval" => 0,
        "process_count_max" => 256, "enable_legacy_startup_events" => true, "mine_enabled" => true,
        "mine_interval" => 60, "startup_states" => "", "sls_list" => none(),
    };
    all.extend(given.clone().into_iter().filter(|(_, value)| !value.is_null()));
    for key in ["master_port", "publish_port"] {
        let number = all.text(key).and_then(|text| text.parse::<i64>().ok());
        all.extend(number.map(|number| (key, number)));
    }
    let wrong = |cause| DaemonError::Setting(format!("a setting of the minion is wrong: {cause}"));
    Value::from(all).parse().map_err(wrong)
}

impl Settings {
    /// The settings of a minion that follows its config, as `salt-minion` does.
    pub fn of(config: &Config) -> Result<Settings> {
        let given = config.all_settings();
        let is_other =
            |key, known: &[&str]| given.text(key).is_some_and(|set| !known.contains(&set));
        let choices = [
            ("master_type", &["str", "failover", "disable"][..]),
            ("startup_states", &["", "highstate", "sls"]),
            ("transport", &["zeromq", "tcp"]),
        ];
        let refused =
            choices.into_iter().find(|(key, known)| is_other(key, known)).map(|(key, _)| key);
        if let Some(key) = refused.or(UNSUPPORTED.into_iter().find(|key| given.flag(key))) {
            return Err(DaemonError::Setting(format!(
                "the setting '{key}' is not supported as it is"
            )));
        }
        let (plain, has_own_trees) = (plain(&given)?, given.text("file_client") == Some("local"));
        let is_masterless = given.text("master_type") == Some("disable")
            || (has_own_trees && !given.flag("use_master_when_local"));
        let named =
            given.get("master").filter(|_| !is_masterless).map_or(&[][..], Value::one_or_many);
        let mut masters =
            Vec::from_iter(named.iter().map(|each| address(&each.to_string(), plain.master_port)));
        if given.flag("random_master") || given.flag("master_shuffle") {
            fastrand::shuffle(&mut masters);
        }
        let hash = |key, scheme| {
            given.text(key).map_or(Ok(Hash::default()), |name| Hash::named(scheme, name))
        };
        Ok(Settings {
            id: config.id.clone().unwrap_or_else(hostctl_system::fqdn),
            masters,
            has_own_trees: has_own_trees || is_masterless,
            transport: if given.text("transport") == Some("tcp") {
                Transport::Tcp
            } else {
                Transport::ZeroMq
            },
            algorithms: Algorithms {
                wrapping: hash("encryption_algorithm", "OAEP")?,
                signing: hash("signing_algorithm", "PKCS1v15")?,
            },
            plain,
        })
    }

    /// The settings of a masterless command. It reads only where a daemon would keep its files.
    pub fn masterless(config: &Config, id: &str) -> Result<Settings> {
        let folders = ["cachedir", "config_dir", "pki_dir"]
            .map(|key| (key, config.name(key).unwrap_or_default()));
        let mut given = Map::from_iter(folders);
        given.extend([("master_port", 0), ("publish_port", 0)]);
        let (masters, algorithms) = Default::default();
        let (id, transport, plain) = (id.into(), Transport::ZeroMq, plain(&given)?);
        Ok(Settings { id, masters, has_own_trees: true, transport, algorithms, plain })
    }

    /// A file or a folder of the daemon's own, beside Salt's cache.
    pub(crate) fn own(&self, name: &str) -> PathBuf {
        self.plain.cachedir.join("hostctl").join(name)
    }

    pub(crate) fn max_jobs(&self) -> usize {
        usize::try_from(self.plain.process_count_max)
            .ok()
            .filter(|most| *most > 0)
            .unwrap_or(usize::MAX)
    }
}
