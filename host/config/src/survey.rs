//! Reads a config as far as it can be read, and says where each setting was written.

use std::path::{Path, PathBuf};

use hostctl_value::{Map, Value};

use crate::{Config, ConfigError, Role, Written, read_text, texts};

pub struct Survey {
    /// Without what was refused.
    pub config: Config,
    /// Each setting's name, with a part of it after a colon, and why it cannot be used.
    pub refused: Vec<(String, String)>,
    settings: Map,
    files: Vec<PathBuf>,
}

/// Says whether anything changed.
fn leave_out(settings: &mut Map, key: &str) -> bool {
    let before = settings.clone();
    match key.split_once([':', '.']) {
        Some(("ext_pillar", name)) => {
            let mut excluded = texts(settings, "exclude_ext_pillar");
            excluded.extend((!excluded.iter().any(|known| known == name)).then(|| name.into()));
            settings.insert("exclude_ext_pillar", excluded);
        }
        Some((outer, name)) => {
            if let Some(Value::Map(section)) = settings.get_mut(outer) {
                section.remove(name);
            }
        }
        None if key == "fileserver_backend" => {
            let mut backends = texts(settings, key);
            backends.retain(|name| crate::Backend::named(name).is_some());
            settings.insert(key, backends);
        }
        None => {
            settings.remove(key);
            settings.extend(crate::opts::defaults().remove(key).map(|usual| (key, usual)));
        }
    }
    before != *settings
}

impl Survey {
    /// As [`Config::load`].
    pub fn of(directory: Option<&Path>, role: Role, overrides: Map) -> Result<Survey, ConfigError> {
        let Written { settings, static_grains, files } = Written::read(directory, role, overrides)?;
        let (mut usable, mut refused) = (settings.clone(), Vec::new());
        loop {
            match Config::check(usable.clone(), static_grains.clone()) {
                Ok(config) => return Ok(Survey { config, refused, settings, files }),
                Err(ConfigError::Setting { key, problem }) if leave_out(&mut usable, &key) => {
                    refused.push((key, problem));
                }
                Err(other) => return Err(other),
            }
        }
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.settings.flag(key)
    }

    /// The file and the line, for a key as in `refused`. Nothing, for a default.
    pub fn place_of(&self, key: &str) -> Option<(PathBuf, u32)> {
        let (outer, inner) = key.split_once([':', '.']).unwrap_or((key, key));
        self.files.iter().rev().find_map(|file| {
            let text = read_text(file).ok()?;
            let mut lines = text.lines().zip(1..).skip_while(|(line, _)| {
                line.split(':').next().unwrap_or_default().trim_matches(['"', '\'']) != outer
            });
            let (_, number) = lines.find(|(line, _)| {
                line.split('#').next().is_some_and(|code| code.contains(inner))
            })?;
            Some((file.clone(), number))
        })
    }
}
