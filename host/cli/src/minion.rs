//! The flags that say which minion is rendered.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use hostctl_compiler::Grains;
use hostctl_conductor::Local;
use hostctl_config::{Config, Role, parse_map, read_map};
use hostctl_lowstate::Failure;
use hostctl_system::SLOW_GRAINS;
use hostctl_targets::Host;
use hostctl_value::{Map, Value};
use parking_lot::Mutex;

use crate::site::SiteOptions;

#[derive(Args, Clone)]
pub struct MinionOptions {
    /// Minion id [default: the config's, the grains file's, or this machine's name]
    #[arg(long)]
    pub id: Option<String>,
    /// JSON or YAML file of grains, in place of this machine's
    #[arg(long, value_name = "FILE")]
    pub grains: Option<PathBuf>,
    /// Data to merge over the compiled pillar
    #[arg(long, value_name = "JSON")]
    pillar: Option<String>,
}

impl MinionOptions {
    pub fn pillar(&self) -> Result<Map> {
        let given = self.pillar.as_ref().map(|text| parse_map(text, "--pillar"));
        Ok(given.transpose()?.unwrap_or_default())
    }

    pub fn names_one(&self) -> bool {
        self.id.is_some() || self.grains.is_some()
    }

    /// The id and the grains. `named` is the id that holds unless `--id` gives another.
    fn described(&self, named: Option<String>) -> Result<Option<(String, Map)>> {
        let Some(file) = &self.grains else { return Ok(None) };
        let mut grains = without_wrapper(read_map(file)?);
        let id = self.id.clone().or(named).or_else(|| grains.get("id").map(Value::to_string));
        // This machine's name must not stand in for that of the machine which the file describes.
        let id =
            id.or_else(|| grains.text("fqdn").map(String::from)).unwrap_or_else(|| "local".into());
        if self.id.is_some() || !grains.contains("id") {
            grains.insert("id", &id);
        }
        Ok(Some((id, grains)))
    }

    pub fn resolve(&self, config: &Config, role: Role) -> Result<(String, Grains)> {
        if let Some((id, grains)) = self.described(config.id.clone())? {
            return Ok((id, grains.into()));
        }
        ensure!(
            cfg!(target_os = "linux"),
            "only a Linux machine's grains can be detected; give --grains or --inventory"
        );
        let suffix = if role == Role::Master { "_master" } else { "" };
        let id = self.id.clone().or(config.id.clone());
        let id = id.unwrap_or_else(|| hostctl_system::fqdn() + suffix);
        let known = hostctl_system::quick_grains(&id, &config.opts);
        let opts = config.opts.clone();
        let detected = Grains::new(known, &SLOW_GRAINS, move || hostctl_system::slow_grains(&opts));
        Ok((id, Arc::new(detected).overlaid(&[], config.static_grains.clone())))
    }

    /// Each detection after the first reads the config again, where a state may have stored grains.
    pub fn local(&self, site: &SiteOptions, config: &Config, role: Role) -> Result<Local> {
        let (id, grains) = self.resolve(config, role)?;
        let (first, site, minion) = (Mutex::new(Some(grains)), site.clone(), self.clone());
        let detect = move || {
            let again = || Ok(minion.resolve(&site.load_as(role, Map::new())?, role)?.1);
            let first = first.lock().take();
            first.map_or_else(again, anyhow::Ok).map_err(Failure::new)
        };
        Ok(Local { id, detect_grains: Arc::new(detect) })
    }

    pub fn impose_on(&self, host: &mut Host) -> Result<()> {
        host.id = self.id.clone().or(host.id.take());
        if let Some((id, grains)) = self.described(host.id.clone())? {
            (host.id, host.grains, host.replaces_grains) = (Some(id), grains, true);
        }
        Ok(())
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
