//! Salt's settings for a master that stock minions connect to. docs/salt-minions.md has the table.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use hostctl_value::{Map, Value, map};
use serde::Deserialize;

use crate::peers::{self, PeerRule};
use crate::{Config, ConfigError, invalid, opts, section};

/// With one of these ignored, the master would do less, or allow more, than its config says.
const UNSUPPORTED: [&str; 17] = [
    "cluster_id",
    "engines",
    "event_return",
    "ext_job_cache",
    "external_auth",
    "file_recv",
    "master_use_pubkey_signature",
    "mine_get",
    "open_mode",
    "order_masters",
    "publisher_acl",
    "publisher_acl_blacklist",
    "require_minion_sign_messages",
    "rest_cherrypy",
    "schedule",
    "ssl",
    "syndic_master",
];

/// A tenant gets none of these from outside `tenants`: each admits minions, or acts on them.
const OWN: [&str; 11] = [
    "auto_accept",
    "autoreject_file",
    "autosign_file",
    "autosign_grains_dir",
    "cachedir",
    "peer",
    "peer_run",
    "pki_dir",
    "publish_port",
    "reactor",
    "ret_port",
];

/// One tenant's settings for its minions.
#[derive(Clone, Deserialize)]
pub struct SaltMaster {
    pub interface: String,
    pub ret_port: u16,
    pub publish_port: u16,
    pub pki_dir: PathBuf,
    /// Where Salt's master kept grains and the mine.
    pub cachedir: Option<PathBuf>,
    pub auto_accept: bool,
    pub autosign_file: Option<PathBuf>,
    pub autoreject_file: Option<PathBuf>,
    pub autosign_grains_dir: Option<PathBuf>,
    pub autosign_timeout: u32,
    pub max_minions: usize,
    pub max_pending_keys: usize,
    pub master_sign_pubkey: bool,
    pub master_sign_key_name: String,
    pub sign_pub_messages: bool,
    pub publish_signing_algorithm: String,
    pub request_server_ttl: NonZeroU32,
    pub timeout: u32,
    pub gather_job_timeout: u32,
    pub reactor_limit: NonZeroU32,
    /// Each glob of tags, with its files.
    #[serde(skip)]
    pub reactions: Vec<(String, Vec<String>)>,
    /// The jobs that minions may publish.
    #[serde(skip)]
    pub peer: Vec<PeerRule>,
    /// The runners that minions may call.
    #[serde(skip)]
    pub peer_run: Vec<PeerRule>,
}

fn reactions(setting: Option<&Value>) -> Result<Vec<(String, Vec<String>)>, ConfigError> {
    let wrong = || invalid("reactor", "must be a list of `TAG: [FILE, ...]`");
    let mut all = Vec::new();
    for entry in setting.map_or(&[][..], Value::one_or_many) {
        for (tag, files) in entry.as_map().ok_or_else(wrong)? {
            let name = |file: &Value| match file.as_str() {
                Some(name) if name.starts_with("salt://") || name.starts_with('/') => {
                    Ok(name.into())
                }
                _ => Err(invalid(
                    "reactor",
                    format!("has '{file}', which is neither salt:// nor absolute"),
                )),
            };
            all.push((
                tag.to_string(),
                files.one_or_many().iter().map(name).collect::<Result<_, _>>()?,
            ));
        }
    }
    Ok(all)
}

/// The settings that differ from the defaults, which are a minion's.
fn written(settings: &Map) -> Map {
    let (usual, mut written) = (opts::defaults(), settings.clone());
    written.retain(|key, value| !value.is_null() && usual.get_key(key) != Some(value));
    written
}

impl Config {
    /// A tenant's settings for its minions, or `None` if it is one of several and has no `ret_port`.
    /// It must be called on the whole config.
    pub fn salt_master(&self, tenant: &str) -> Result<Option<SaltMaster>, ConfigError> {
        if !self.has_tenants() {
            let root = Path::new(self.settings.text("root_dir").unwrap_or("/"));
            return self.read_salt_master(written(&self.settings), Some(root), "master").map(Some);
        }
        let all = section(&self.settings, "tenants")?;
        let own = all
            .iter()
            .find(|(name, _)| name.to_string() == tenant)
            .and_then(|(_, own)| own.as_map());
        let mut settings = written(&self.settings);
        OWN.iter().for_each(|key| _ = settings.remove(key));
        settings.extend(
            own.cloned().unwrap_or_default().into_iter().filter(|(_, value)| !value.is_null()),
        );
        if all.len() > 1 && !settings.contains("ret_port") {
            return Ok(None);
        }
        let wrong = |cause: ConfigError| ConfigError::Tenant {
            name: tenant.into(),
            problem: cause.to_string(),
        };
        self.read_salt_master(settings, None, tenant).map(Some).map_err(wrong)
    }

    /// The settings outside `tenants` that are for one tenant's minions, and so have no effect.
    pub fn misplaced_for_minions(&self) -> Vec<&'static str> {
        let written = written(&self.settings);
        OWN.into_iter().filter(|key| self.has_tenants() && written.flag(key)).collect()
    }

    /// `root` is Salt's `root_dir`, for a config that Salt could have run with.
    fn read_salt_master(
        &self,
        given: Map,
        root: Option<&Path>,
        name: &str,
    ) -> Result<SaltMaster, ConfigError> {
        let is_other =
            |key, usual: &[&str]| given.text(key).is_some_and(|set| !usual.contains(&set));
        let refused = UNSUPPORTED.into_iter().find(|key| given.flag(key));
        let refused = refused
            .or(is_other("master_job_cache", &["local_cache"]).then_some("master_job_cache"))
            .or(is_other("transport", &["zeromq", "tcp"]).then_some("transport"));
        if let Some(key) = refused {
            return Err(invalid(
                key,
                "is not supported with Salt's minions; take it out of the config",
            ));
        }
        let port = given.get("ret_port").and_then(Value::as_int).unwrap_or(4506);
        let mut settings = map! {
            "interface" => if given.flag("ipv6") { "::" } else { "0.0.0.0" },
            "ret_port" => port,
            "publish_port" => if root.is_some() && port != 0 { 4505 } else { (port - 1).max(0) },
            "pki_dir" => "", "auto_accept" => false, "autosign_timeout" => 120,
            "max_minions" => 0, "max_pending_keys" => 10_000,
            "master_sign_pubkey" => false, "master_sign_key_name" => "master_sign",
            "sign_pub_messages" => false, "publish_signing_algorithm" => "PKCS1v15-SHA1",
            "request_server_ttl" => 900, "timeout" => 5, "gather_job_timeout" => 10,
            "reactor_limit" => 60,
        };
        settings.extend(given.clone());
        let parsed = Value::from(settings).parse::<SaltMaster>();
        let mut master = parsed.map_err(|cause| {
            invalid("serve:salt_minions", format!("needs a setting that is wrong: {cause}"))
        })?;
        master.reactions = reactions(given.get("reactor"))?;
        master.peer = peers::read("peer", given.get("peer"))?;
        master.peer_run = peers::read("peer_run", given.get("peer_run"))?;
        if let Some(root) = root {
            let rooted = |path: &Path| match path.starts_with(root) {
                true => path.into(),
                false => root.join(path.strip_prefix("/").unwrap_or(path)),
            };
            master.cachedir.get_or_insert("/var/cache/salt/master".into());
            if !given.contains("pki_dir") && root != Path::new("/") {
                master.pki_dir = "/etc/salt/pki/master".into();
            }
            let SaltMaster {
                cachedir,
                autosign_file,
                autoreject_file,
                autosign_grains_dir,
                pki_dir,
                ..
            } = &mut master;
            let paths = [cachedir, autosign_file, autoreject_file, autosign_grains_dir]
                .into_iter()
                .flatten();
            paths
                .chain([pki_dir])
                .filter(|path| **path != Path::new(""))
                .for_each(|path| *path = rooted(path));
        }
        if master.pki_dir == Path::new("") {
            master.pki_dir = self.directory().join("pki").join(name);
        }
        Ok(master)
    }

    /// How long jobs and runs are kept, in seconds. `None` stands for always.
    pub fn history_seconds(&self) -> Result<Option<i64>, ConfigError> {
        const WEEK: i64 = 7 * 24 * 3600;
        for (key, unit) in [("keep_jobs_seconds", 1.0), ("keep_jobs", 3600.0)] {
            let Some(given) = self.opts.get(key) else { continue };
            let count = given.as_float().filter(|count| *count >= 0.0);
            let count = count.ok_or_else(|| invalid(key, "must be a number, and not below 0"))?;
            return Ok((count > 0.0).then_some((count * unit) as i64));
        }
        Ok(Some(WEEK))
    }
}
