//! Signing policies, which say what a certificate authority puts into a certificate.

use hostctl_lowstate::{Result, failure, unsupported};
use hostctl_value::Map;

use super::subject;
use crate::arguments::Argument;
use crate::context::Context;

pub const SETTING: &str = "x509_signing_policies";

/// One of this machine's own policies.
pub fn named(context: &Context, name: &str) -> Result<Map> {
    let policy = context.setting(SETTING)?.and_then(|all| <Map as Argument>::read(all.get(name)?));
    policy.ok_or_else(|| failure!("{SETTING} has no policy '{name}'"))
}

/// The arguments for a certificate, with those of a policy over them.
pub fn over(mut arguments: Map, policy: Map) -> Result<Map> {
    if subject::has_parts(&policy) {
        arguments.remove("subject");
    }
    if arguments.flag("subject") && policy.get("subject").is_some_and(|own| !own.is_scalar()) {
        unsupported!("joining the 'subject' of a policy to that of a state is not supported");
    }
    // A part has several spellings, and the policy's must win whichever the arguments use.
    subject::remove_parts_of(&policy, &mut arguments);
    arguments.extend(policy);
    Ok(arguments)
}
