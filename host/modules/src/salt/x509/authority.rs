//! Both ends of `ca_server`, by which one minion has another sign its certificate. The messages are
//! those of `x509.sign_remote_certificate`, so either end may be Salt.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_lowstate::{Failure, Result, Returned, fail, failure};
use hostctl_value::{Map, Value, map};
use x509_cert::der::Encode;

use super::certificate::{self, Terms};
use super::policy;
use crate::arguments::Arguments;
use crate::context::Context;
use crate::signature::Bound;

pub const FUNCTION: &str = "x509.sign_remote_certificate";

/// How many seconds the authority has to answer, which is as long as Salt waits.
const PATIENCE: i64 = 60;

/// The arguments that name a key or a file of the authority. Only its policy may give them.
const OF_AUTHORITY: [&str; 7] = [
    "copypath",
    "prepend_cn",
    "private_key",
    "private_key_passphrase",
    "signing_cert",
    "signing_private_key",
    "signing_private_key_passphrase",
];

/// The same arguments with their DER in base64, in which a state could have given it.
fn as_text(arguments: &Map) -> Map {
    let text = |value: &Value| match value {
        Value::Bytes(der) => BASE64_STANDARD.encode(der).into(),
        other => other.clone(),
    };
    arguments.iter().map(|(name, value)| (name.clone(), text(value))).collect()
}

/// The minion that signs, and the policy under which it is asked to.
pub struct Authority<'a> {
    pub server: &'a str,
    pub policy: &'a str,
}

impl Authority<'_> {
    fn ask(&self, context: &Context, wanted: Map, is_for_policy: bool) -> Result<Value> {
        let Authority { server, policy } = *self;
        let arguments: Vec<Value> = vec![policy.into(), wanted.into(), is_for_policy.into()];
        let keywords = map! { "arg" => arguments, "timeout" => PATIENCE };
        let answers =
            context.call("publish.publish", vec![server.into(), FUNCTION.into()], keywords);
        let answers = answers.map_err(|cause| cause.during("'ca_server' needs a master"))?;
        let Some((_, answer)) = answers.as_map().and_then(Map::first) else {
            fail!(
                "the ca_server '{server}' did not answer; the master's 'peer' must allow {FUNCTION}"
            );
        };
        match (answer.get("data"), answer.get("errors").filter(|errors| errors.is_truthy())) {
            (Some(data), None) => Ok(data.clone()),
            (_, errors) => {
                let errors = errors.unwrap_or(answer).one_or_many().iter().map(Value::to_string);
                fail!("the ca_server '{server}' refused: {}", Vec::from_iter(errors).join("; "))
            }
        }
    }

    /// The policy, without the authority's key.
    pub fn read_policy(&self, context: &Context) -> Result<Map> {
        let policy = self.ask(context, Map::new(), true)?;
        policy.as_map().map(as_text).ok_or_else(|| failure!("the ca_server gave no policy"))
    }

    /// Has a certificate signed, and gives its bytes. No private key leaves this machine.
    pub fn sign(&self, context: &Context, mut wanted: Map) -> Result<Vec<u8>> {
        OF_AUTHORITY.iter().for_each(|name| _ = wanted.remove(name));
        match self.ask(context, wanted, false)? {
            Value::Bytes(der) => Ok(der.to_vec()),
            other => Ok(other.to_string().into()),
        }
    }
}

/// Whether a policy's `minions` has the one that asks. As in Salt, the master judges a compound target.
fn selects(context: &Context, minions: &str, asker: &str) -> Result<bool> {
    if !minions.contains('@') {
        return Ok(hostctl_data::glob::matches(minions, asker));
    }
    let keywords = map! { "arg" => vec![minions, asker] };
    let answer = context.call("publish.runner", vec!["match.compound_matches".into()], keywords)?;
    let matched = answer.get("res").ok_or_else(|| {
        failure!("the policy's 'minions' needs match.compound_matches in the master's 'peer_run'")
    })?;
    Ok(matched.as_str() == Some(asker))
}

fn answer(context: &Context, arguments: &Bound) -> Result<Value> {
    let mut policy = policy::named(context, &arguments.get::<String>("signing_policy")?)?;
    if let Some(minions) = policy.remove("minions") {
        let asker = arguments["__pub_id"].as_str();
        let asker = asker.ok_or_else(|| failure!("the policy is for minions, and none asked"))?;
        if !selects(context, &minions.to_string(), asker)? {
            fail!("the policy's 'minions' does not have '{asker}'");
        }
    }
    if arguments.flag("get_signing_policy_only") {
        policy.retain(|name, _| !name.to_string().starts_with("signing_private_key"));
        if let Some(given) = policy.text("signing_cert") {
            let der = certificate::load(context, "signing_cert", given)?.to_der();
            policy.insert("signing_cert", Value::Bytes(der.map_err(Failure::new)?));
        }
        return Ok(policy.into());
    }
    let mut wanted = as_text(&arguments.get("kwargs")?);
    wanted.retain(|_, value| !value.is_null());
    for name in OF_AUTHORITY {
        if wanted.remove(name).is_some() && !policy.contains(name) {
            fail!("only the policy may give '{name}'");
        }
    }
    if ["public_key", "csr"]
        .iter()
        .any(|name| wanted.text(name).is_some_and(|it| it.starts_with('/')))
    {
        fail!("a request must hold its key, and not name a file");
    }
    let wanted = policy::over(wanted, policy)?;
    let der = Terms::read(&wanted)?.issue(context, &wanted)?.to_der().map_err(Failure::new)?;
    Ok(Value::Bytes(der))
}

/// The function `x509.sign_remote_certificate`, which gives a failure as data for its asker.
pub fn sign_for_peer(context: &Context, arguments: Bound) -> Result<Returned> {
    let (data, errors) = match answer(context, &arguments) {
        Ok(data) => (data, vec![]),
        Err(cause) => (Value::Null, vec![cause.to_string()]),
    };
    Ok(map! { "data" => data, "errors" => errors }.into())
}
