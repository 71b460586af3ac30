//! `hostctl serve`.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hostctl_config::{Config, ConfigError, Role};
use hostctl_sandbox::Compiler;
use hostctl_value::{Map, map};

use crate::output::Reply;

#[derive(Args, Clone)]
pub struct MasterOptions {
    /// Directory of the `master` file [default: none; one tenant, with ./states and ./pillar]
    #[arg(short, long, value_name = "DIR", global = true)]
    pub config_dir: Option<PathBuf>,
}

impl MasterOptions {
    /// Without -c, takes the directory that Salt's programs would.
    pub fn use_salts_defaults(&mut self) {
        let usual = || crate::site::salts_config_dir();
        self.config_dir.get_or_insert_with(usual);
    }

    pub fn load(&self) -> Result<Config, ConfigError> {
        let here = if self.config_dir.is_none() {
            map! { "config_dir" => "." }
        } else {
            Map::new()
        };
        Config::load(self.config_dir.as_deref(), Role::Master, here)
    }
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    master: MasterOptions,

    /// Address and port [default: 127.0.0.1:4507]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,

    /// The server's certificate chain, in PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<String>,

    /// Its private key, in PEM
    #[arg(long, value_name = "FILE")]
    tls_key: Option<String>,

    /// Allow plain HTTP on an address other than loopback, for use behind a proxy
    #[arg(long)]
    plain_http: bool,

    /// A second address, with no TLS or token, for /metrics of all tenants
    #[arg(long, value_name = "ADDRESS")]
    metrics_listen: Option<String>,

    /// Also be the master of Salt's own minions, on each tenant's ret_port and publish_port
    #[arg(long)]
    salt_minions: bool,
}

impl Options {
    /// As `salt-master`, it serves Salt's minions from Salt's config.
    pub fn with_salts_defaults(mut self) -> Options {
        self.master.use_salts_defaults();
        Options { salt_minions: true, ..self }
    }
}

pub fn run(
    Options { master, listen, tls_cert, tls_key, plain_http, metrics_listen, salt_minions }: Options,
) -> Result<Reply> {
    let mut flags = map! {
        "listen" => listen, "tls_cert" => tls_cert, "tls_key" => tls_key,
        "plain_http" => plain_http, "metrics_listen" => metrics_listen,
        "salt_minions" => salt_minions,
    };
    flags.retain(|_, value| value.is_truthy());

    let options = hostctl_server::Options { load: Box::new(move || master.load()), flags };
    // Unlike its path, the link is still the same program after an upgrade.
    let is_linux = cfg!(target_os = "linux");
    let program = if is_linux { "/proc/self/exe".into() } else { std::env::current_exe()? };
    hostctl_server::serve(options, Compiler::new(program, "precompile"))?;
    Ok(String::new().into())
}

pub fn precompile(is_guarded: bool, is_portable: bool) -> Result<Reply> {
    let mut wasm = Vec::new();
    io::stdin().read_to_end(&mut wasm)?;
    io::stdout().write_all(&hostctl_sandbox::precompile(&wasm, is_guarded, is_portable)?)?;
    Ok(String::new().into())
}
