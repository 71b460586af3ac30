//! salt-ssh's flat roster, and the `KIND:NAME` spelling of a target.

use hostctl_value::{Map, Value, map};

use crate::{Address, Engine, EngineKind, Result, Ssh, TargetError};

/// The roster keys that are refused, because ignoring them would change what runs.
const UNSUPPORTED: [&str; 6] =
    ["cmd_umask", "remote_port_forwards", "set_path", "ssh_pre_flight", "ssh_pre_hook", "winrm"];

/// A target, with its name and its own grains and settings.
#[derive(Clone)]
pub struct Host {
    /// The host's name in reports.
    pub name: String,
    /// The minion id, or `None` to use the name that the machine gives itself.
    pub id: Option<String>,
    pub address: Address,
    /// Grains that go over the detected ones.
    pub grains: Map,
    /// Whether `grains` are all the host's grains, so that none is detected.
    pub replaces_grains: bool,
    /// Settings for this host alone.
    pub minion_opts: Map,
}

/// The hosts of a roster file, by id, with the defaults that they share.
#[derive(Default)]
pub struct Roster {
    entries: Map,
    defaults: Map,
}

impl Host {
    pub fn new(id: &str, address: Address) -> Host {
        let (grains, minion_opts) = Default::default();
        Host {
            name: id.into(),
            id: Some(id.into()),
            address,
            grains,
            replaces_grains: false,
            minion_opts,
        }
    }

    /// The host that `KIND:NAME` spells: a chroot, a container, or an SSH host that is in no
    /// roster. Gives `None` for any other text.
    pub fn parse(target: &str) -> Option<Host> {
        let (kind, name) = target.split_once(':').filter(|(_, name)| !name.is_empty())?;
        Some(match kind {
            "chroot" => Host {
                id: None,
                // Detection needs to see the first process, which may be hidden.
                grains: map! { "virtual_subtype" => "chroot" },
                ..Host::new(name, Address::Chroot(name.into()))
            },
            "ssh" => Host::new(name.rsplit('@').next()?, Address::Ssh(Ssh::to(name))),
            engine => {
                let engine = Engine::here(EngineKind::named(engine)?);
                Host::new(name, Address::Container(engine, name.into()))
            }
        })
    }
}

impl Roster {
    pub fn new(entries: Map, defaults: Map) -> Roster {
        let entries = entries.into_iter().map(|(id, entry)| (id.to_string(), entry)).collect();
        Roster { entries, defaults }
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().filter_map(Value::as_str)
    }

    /// The host with this id, or `None` if the roster has no such entry.
    pub fn host(&self, id: &str) -> Result<Option<Host>> {
        let wrong = |what: String| TargetError::Roster(format!("the roster's entry '{id}' {what}"));
        let mut entry = self.defaults.clone();
        entry.extend(match self.entries.get(id) {
            None => return Ok(None),
            Some(Value::Map(own)) => own.clone(),
            Some(Value::Str(host)) => map! { "host" => host },
            Some(other) => return Err(wrong(format!("must be a map, not {}", other.kind()))),
        });
        if let Some(key) = UNSUPPORTED.into_iter().find(|key| entry.flag(key)) {
            return Err(wrong(format!("has '{key}', which is not supported")));
        }
        entry.retain(|_, value| !value.is_null());
        // YAML makes numbers of ports and of some passwords.
        for (_, value) in entry.iter_mut().filter(|(_, value)| value.as_float().is_some()) {
            *value = value.to_string().into();
        }
        let section = |table: &Map, key| table.get(key).and_then(Value::as_map).cloned();
        let mut minion_opts = section(&entry, "minion_opts").unwrap_or_default();
        let mut grains = section(&minion_opts, "grains").unwrap_or_default();
        minion_opts.remove("grains");
        grains.extend(section(&entry, "grains").unwrap_or_default());
        let address = match Host::parse(&entry.or_insert("host", id).to_string()) {
            Some(Host { address: Address::Ssh(_), .. }) | None => Address::Ssh(
                Value::from(entry).parse().map_err(|cause| wrong(format!("is wrong: {cause}")))?,
            ),
            Some(local) => {
                grains.extend(local.grains);
                local.address
            }
        };
        Ok(Some(Host { grains, minion_opts, ..Host::new(id, address) }))
    }
}
