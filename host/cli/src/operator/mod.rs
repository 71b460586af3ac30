//! The commands with which an operator directs a master's minions.

pub mod events;
pub mod exec;
pub mod jobs;
pub mod key;
mod printer;
pub mod runner;
pub mod salt_key;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hostctl_api::{Data, Datum, Invocation, Operator, parse_arguments};
use hostctl_config::Config;
use hostctl_value::Map;

use crate::records::named;
use crate::serve::MasterOptions;
use crate::served;

/// The flags that say which master is meant.
#[derive(Args, Clone)]
#[command(next_help_heading = "Master")]
pub struct Reach {
    #[command(flatten)]
    pub master: MasterOptions,
    /// It may be left out if the config has no `tenants`
    #[arg(long, value_name = "NAME", global = true)]
    pub tenant: Option<String>,
    /// Ask this `hostctl serve`, with an operator's token, in place of the one on this machine
    #[arg(long, value_name = "URL", global = true, conflicts_with_all = ["config_dir", "tenant"])]
    pub server: Option<String>,
    /// File that holds the token [default: the variable HOSTCTL_TOKEN]
    #[arg(long, value_name = "FILE", global = true)]
    token_file: Option<PathBuf>,
    /// Certificates to trust in place of the system's, in PEM
    #[arg(long, value_name = "FILE", global = true)]
    ca_file: Option<PathBuf>,
    /// Allow an http:// URL that is not loopback
    #[arg(long, global = true)]
    plain_http: bool,
}

/// The master on this machine that has this whole config.
pub fn local(config: &Config, tenant: Option<String>) -> Result<Operator> {
    let tenant = named(config, tenant)?;
    config.tenant(&tenant)?;
    Ok(Operator::Local { socket: config.socket(&config.serve(Map::new())?), tenant, sender: None })
}

impl Reach {
    /// Under one of Salt's names, the config is where Salt has it.
    pub fn use_salts_defaults(&mut self) {
        if self.server.is_none() {
            self.master.use_salts_defaults();
        }
    }

    /// The master, and the settings that say how to show its answers.
    fn connect(&self) -> Result<(Operator, Map)> {
        let Some(url) = self.server.clone() else {
            let config = self.master.load()?;
            return Ok((local(&config, self.tenant.clone())?, config.opts));
        };
        let client = served::client(
            url,
            self.token_file.as_deref(),
            self.ca_file.clone(),
            self.plain_http,
            0,
        )?;
        Ok((Operator::Remote(client), Map::new()))
    }
}

fn invocation(function: String, words: &[String]) -> Invocation {
    let (positional, keywords) = parse_arguments(words);
    Invocation {
        function,
        arguments: positional.into_iter().map(Datum).collect(),
        keywords: Data(keywords),
    }
}

/// Prints a part of the output at once, and says whether anyone still reads it.
fn print_now(text: &str) -> bool {
    io::stdout().write_all(text.as_bytes()).and(io::stdout().flush()).is_ok()
}
