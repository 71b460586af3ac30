//! A config before it is checked: the defaults, the files over them, and then the command line.

use std::path::{Path, PathBuf};

use hostctl_value::{Map, Value, map};

use crate::{ConfigError, Role, files, opts, read_map, section, shown};

const USUAL_PILLAR: &[&str] = &["/srv/pillar", "/srv/spm/pillar"];
const LOCAL_PILLAR: &[&str] = &["pillar"];

pub struct Written {
    pub settings: Map,
    pub static_grains: Map,
    /// Those that were read for `settings`, in order.
    pub files: Vec<PathBuf>,
}

impl Written {
    pub fn read(
        directory: Option<&Path>,
        role: Role,
        overrides: Map,
    ) -> Result<Written, ConfigError> {
        let mut settings = opts::defaults();
        if role == Role::Daemon {
            settings.extend(map! { "file_client" => "remote", "local" => false });
        }
        let (mut static_grains, mut files) = (Map::new(), Vec::new());
        if let Some(directory) = directory {
            settings.extend(base_roots(&["/srv/salt", "/srv/spm/salt"], USUAL_PILLAR));
            settings.extend(map! {
                "config_dir" => shown(directory),
                "roster_file" => shown(&directory.join("roster")),
                "conf_file" => shown(&directory.join("minion")),
            });
            if directory.join("grains").is_file() {
                static_grains = read_map(&directory.join("grains"))?;
            }
            if directory.join("gpgkeys").is_dir() {
                settings.insert("gpg_keydir", shown(&directory.join("gpgkeys")));
            }
            if role != Role::Master && directory.join("minion_id").is_file() {
                let id = files::read_text(&directory.join("minion_id"))?;
                settings.extend(id.split_whitespace().next().map(|id| ("id", id)));
            }
            settings.extend(
                files::settings_in(directory, role, &mut files)?
                    .into_iter()
                    .filter(|(_, value)| !value.is_null()),
            );
        } else {
            let states = if !Path::new("states").is_dir() && Path::new("salt").is_dir() {
                "salt"
            } else {
                "states"
            };
            settings.extend(base_roots(&[states], LOCAL_PILLAR));
            settings.insert("roster_file", "roster");
            // States store grains there even so. One who may not read them is not running states.
            let stored = Path::new(settings.text("config_dir").unwrap_or_default()).join("grains");
            if stored.is_file() && std::fs::File::open(&stored).is_ok() {
                static_grains = read_map(&stored)?;
            }
        }
        settings.extend(overrides);
        static_grains.extend(section(&settings, "grains")?);
        Ok(Written { settings, static_grains, files })
    }
}

/// Whether this is a default of `pillar_roots`.
pub fn is_usual_pillar(roots: &Value) -> bool {
    [USUAL_PILLAR, LOCAL_PILLAR]
        .iter()
        .any(|usual| base_roots(&[], usual).get("pillar_roots") == Some(roots))
}

fn base_roots(states: &[&str], pillar: &[&str]) -> Map {
    map! {
        "file_roots" => map! { "base" => states.to_vec() },
        "pillar_roots" => map! { "base" => pillar.to_vec() },
    }
}
