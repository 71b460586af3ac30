//! The flags that say which minion is rendered.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hostctl_compiler::Grains;
use hostctl_config::{Config, parse_map, read_map};
use hostctl_machine::SLOW_GRAINS;
use hostctl_value::{Map, Value};

#[derive(Args, Clone)]
pub struct MinionOptions {
    /// Minion id [default: the config's, the grains file's, or this machine's name]
    #[arg(long)]
    id: Option<String>,

    /// JSON or YAML file of grains, in place of this machine's
    #[arg(long, value_name = "FILE")]
    grains: Option<PathBuf>,

    /// Data to merge over the compiled pillar
    #[arg(long, value_name = "JSON")]
    pillar: Option<String>,
}

pub struct Minion {
    pub id: String,
    pub grains: Grains,
    pub pillar: Map,
}

impl MinionOptions {
    pub fn resolve(&self, config: &Config) -> Result<Minion> {
        let pillar = self
            .pillar
            .as_ref()
            .map(|text| parse_map(text, "--pillar"))
            .transpose()?
            .unwrap_or_default();
        let named = self.id.clone().or(config.id.clone());
        let Some(file) = &self.grains else {
            let id = named.unwrap_or_else(hostctl_machine::fqdn);
            let mut known = hostctl_machine::quick_grains(&id, &config.opts);
            known.extend(config.static_grains.clone());
            let opts = config.opts.clone();
            let grains =
                Grains::new(known, &SLOW_GRAINS, move || hostctl_machine::slow_grains(&opts));
            return Ok(Minion { id, grains, pillar });
        };
        let mut grains = without_wrapper(read_map(file)?);
        let id = named.or_else(|| grains.get("id").map(Value::to_string));
        // This machine's name must not stand in for that of the machine which the file describes.
        let id =
            id.or_else(|| grains.text("fqdn").map(String::from)).unwrap_or_else(|| "local".into());
        if self.id.is_some() || !grains.contains("id") {
            grains.insert("id", &id);
        }
        Ok(Minion { id, grains: grains.into(), pillar })
    }
}

/// `salt-call grains.items` prints its answer under `local`.
fn without_wrapper(grains: Map) -> Map {
    grains
        .get("local")
        .and_then(Value::as_map)
        .filter(|_| grains.len() == 1)
        .cloned()
        .unwrap_or(grains)
}
