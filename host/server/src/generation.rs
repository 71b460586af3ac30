//! All that one reading of the config gives.

use hostctl_config::{Config, Serve};
use hostctl_sandbox::Sandbox;
use hostctl_tenants::Tenants;
use tokio_rustls::TlsAcceptor;

use crate::{Options, ServerError, listener, masters};

/// The settings, tenants and TLS keys from one reading of the config. A reload replaces it whole.
pub struct Generation {
    pub settings: Serve,
    pub tenants: Tenants,
    pub tls: Option<TlsAcceptor>,
    pub socket: std::path::PathBuf,
    /// The settings that the process was sized or bound by, with their values. A reload cannot
    /// change them.
    fixed: [(&'static str, String); 13],
}

impl Generation {
    pub fn new(
        config: &Config,
        options: &Options,
        sandbox: &Sandbox,
        last: Option<&Generation>,
    ) -> Result<Generation, ServerError> {
        let settings = config.serve(options.flags.clone())?;
        let fixed = [
            ("serve:listen", settings.listen.clone()),
            ("serve:metrics_listen", format!("{:?}", settings.metrics_listen)),
            ("serve:tls_cert", settings.tls_cert.is_some().to_string()),
            ("serve:database", format!("{:?}", settings.database)),
            ("serve:workers", settings.workers.to_string()),
            ("serve:memory_mb", settings.memory_mb.to_string()),
            ("serve:connections", settings.connections.to_string()),
            ("serve:salt_minions", settings.salt_minions.to_string()),
            ("serve:socket", format!("{:?}", config.socket(&settings))),
            ("serve:minion_connections", settings.minion_connections.to_string()),
            ("serve:minion_message_mb", settings.minion_message_mb.to_string()),
            ("limits:nesting", config.limits.nesting.to_string()),
            ("limits:include_depth", config.limits.include_depth.to_string()),
        ];
        let earlier = last.into_iter().flat_map(|last| &last.fixed);
        if let Some(((key, _), _)) = earlier.zip(&fixed).find(|(old, new)| old != new) {
            return Err(ServerError::Setting(format!("a change of '{key}' needs a restart")));
        }
        let tls = listener::tls(&settings)?;
        let tenants = Tenants::load(config, &settings, sandbox, last.map(|last| &last.tenants))?;
        if last.is_some_and(|last| {
            masters::fixed_settings(&last.tenants) != masters::fixed_settings(&tenants)
        }) {
            let what =
                "a tenant's interface, ret_port, publish_port, pki_dir or master_sign_pubkey";
            return Err(ServerError::Setting(format!("a change of {what} needs a restart")));
        }
        for key in config.misplaced_for_minions().into_iter().filter(|_| settings.salt_minions) {
            tracing::warn!("'{key}' is outside 'tenants', so no tenant gets it");
        }
        Ok(Generation { socket: config.socket(&settings), settings, tenants, tls, fixed })
    }
}
