//! Which grant a call needs, and the refusal of one that lacks it.

use std::fmt;

use hostctl_capabilities::Capabilities;
use hostctl_config::Grant;
use hostctl_modules::Class;
use hostctl_sandbox::{Problem, ProblemKind};

use super::HostFunctions;

/// The grant that a render needs for the functions of a class.
pub fn grant_for(class: Class) -> Option<Grant> {
    match class {
        Class::Pure => None,
        Class::Probe => Some(Grant::Probes),
        Class::Command => Some(Grant::Commands),
        Class::Secret => Some(Grant::Secrets),
    }
}

impl HostFunctions {
    pub(super) fn check_plugin(
        &self,
        plugin: &Capabilities,
        name: &str,
        action: String,
        grant: Grant,
    ) -> Result<(), Problem> {
        let checked = if self.run.is_some() { Ok(()) } else { plugin.check(grant, action) };
        checked.map_err(|refusal| Problem::from(refusal).of_kind(ProblemKind::Refused(name.into())))
    }

    pub(super) fn check_grant(
        &self,
        name: &str,
        what: impl fmt::Display,
        grant: Grant,
    ) -> Result<(), Problem> {
        if self.run.is_some()
            || self.config.allowed.contains(&grant)
            || (self.may_probe && grant == Grant::Probes)
        {
            return Ok(());
        }
        let class = grant.name();
        let reason =
            if grant == Grant::Probes { "look at" } else { "run commands or read data on" };
        let help = format!(
            "if you trust this tree, pass `--allow {class}`, or put `allow: [{class}]` in the config"
        );
        let problem = Problem::new(format!("{what} is refused: it would {reason} the machine"));
        Err(problem.of_kind(ProblemKind::Refused(name.into())).with_help(help))
    }
}
