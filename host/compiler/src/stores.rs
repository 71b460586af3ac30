//! The stores of secrets that functions read: Vault, and the profiles of `sdb://`.

use std::sync::Arc;

use hostctl_capabilities::{Capabilities, KeyValues};
use hostctl_config::{Config, Grant, sdb};
use hostctl_modules::SecretRequest;
use hostctl_sandbox::{Answer, Minion, Problem, ProblemKind};
use hostctl_value::{Value, map};

use crate::{Compile, Secrets};

/// The site's stores, as one compile may use them.
pub struct Stores {
    config: Arc<Config>,
    vault: Arc<Result<KeyValues, String>>,
    secrets: Secrets,
}

/// Replaces each scalar that counts as a secret with a stand-in for its `path`.
pub(crate) fn put_stand_ins(value: &mut Value, path: &str) {
    let word = || hostctl_sandbox::stand_in(path.as_bytes());
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::List(items) => items
            .iter_mut()
            .enumerate()
            .for_each(|(index, item)| put_stand_ins(item, &format!("{path}:{index}"))),
        Value::Map(map) => {
            map.iter_mut().for_each(|(key, inner)| put_stand_ins(inner, &format!("{path}:{key}")))
        }
        Value::Str(_) => *value = word().into(),
        Value::Bytes(_) => *value = Value::Bytes(word().into()),
        // A template may do sums with a number.
        _ => *value = Value::Int(50_000 + word().bytes().map(i64::from).sum::<i64>()),
    }
}

/// The answer where no store may be asked. Only the store knows the keys in a secret or a folder.
fn stand_in_for(name: &str, request: SecretRequest) -> Result<Answer, Problem> {
    let origin = match request {
        SecretRequest::Sdb { uri, .. } => uri.to_string(),
        SecretRequest::Read { path, key: Some(key), .. } => format!("{path}:{key}"),
        _ => {
            let problem = Problem::new(format!(
                "the function '{name}' has no stand-in, since its answer's keys are unknown"
            ));
            let problem = problem.with_help(String::from("give it a fixture, or ask for one key"));
            return Err(problem.of_kind(ProblemKind::Refused(name.into())));
        }
    };
    let word = hostctl_sandbox::stand_in(origin.as_bytes());
    Ok(Answer { value: word.clone().into(), secrets: vec![word], ..Answer::default() })
}

impl Stores {
    pub(crate) fn of(compile: &Compile) -> Stores {
        let site = compile.site;
        Stores {
            config: site.config.clone(),
            vault: site.mine.setup.vault.clone(),
            secrets: compile.secrets,
        }
    }

    /// Answers the function `name`. `foreign` has the grants of a third party's plugin that calls.
    pub fn answer(
        &self,
        name: &str,
        request: SecretRequest,
        minion: &Minion,
        foreign: Option<&Capabilities>,
    ) -> Result<Answer, Problem> {
        if let SecretRequest::Sdb { uri, is_strict } = &request
            && self.profile_of(uri, minion)?.is_none()
        {
            return match is_strict {
                true => {
                    Err(Problem::new("that is not the sdb:// address of a profile in the config"))
                }
                false => Ok(Answer { value: uri.clone(), ..Answer::default() }),
            };
        }
        if self.secrets == Secrets::Absent {
            return stand_in_for(name, request);
        }
        self.check_access(name, foreign)?;
        let failed =
            |problem: Problem| problem.during(format_args!("the function '{name}' failed"));
        let (origin, found, default) = match request {
            SecretRequest::Sdb { uri, .. } => {
                (uri.to_string(), self.by_address(&uri, minion).map_err(failed)?, Some(Value::Null))
            }
            SecretRequest::Read { path, key, has_metadata, default } => {
                let secret = self
                    .vault()?
                    .read(&path, has_metadata && key.is_none())
                    .map_err(|cause| failed(cause.into()))?;
                let value = match &key {
                    Some(key) => secret.and_then(|mut secret| secret.remove(key)),
                    None => secret.map(Value::from),
                };
                (format!("{path}:{}", key.unwrap_or_default()), value, default)
            }
            SecretRequest::List { path, only_keys, default } => {
                let names = self.vault()?.list(&path).map_err(|cause| failed(cause.into()))?;
                let names = names
                    .map(|names| if only_keys { names } else { map! { "keys" => names }.into() });
                // A name is no secret, and a template goes on to read by it.
                return Ok(volatile(names.or(default).ok_or_else(|| failed(missing()))?));
            }
        };
        let Some(mut value) = found else {
            return default.map(volatile).ok_or_else(|| failed(missing()));
        };
        if self.secrets == Secrets::StandIns {
            put_stand_ins(&mut value, &origin);
        }
        let mut trace = crate::trace::Trace::default();
        trace.note_secrets(&value);
        Ok(Answer { secrets: trace.secrets, ..volatile(value) })
    }

    /// A state has the whole target but nothing of the controller's, so it needs the grant too.
    fn check_access(&self, name: &str, foreign: Option<&Capabilities>) -> Result<(), Problem> {
        let refused = |problem: Problem| problem.of_kind(ProblemKind::Refused(name.into()));
        if let Some(plugin) = foreign {
            plugin
                .check(Grant::Secrets, format!("call '{name}'"))
                .map_err(|cause| refused(cause.into()))?;
        }
        if self.secrets == Secrets::Withheld {
            return Err(refused(Problem::new(format!(
                "the function '{name}' is refused: this render is given no secrets"
            ))));
        }
        if !self.config.allowed.contains(&Grant::Secrets) {
            let problem = Problem::new(format!(
                "the function '{name}' is refused: it would read the site's secrets"
            ));
            let help = "if you trust this tree, pass `--allow secrets`, or put `allow: [secrets]` in the config";
            return Err(refused(problem).with_help(help.to_owned()));
        }
        Ok(())
    }

    fn vault(&self) -> Result<&KeyValues, Problem> {
        Result::as_ref(&self.vault)
            .map_err(|cause| Problem::new(format!("Vault is not set up: {cause}")))
    }

    /// The profile and the key of an address, unless it is no address of a profile.
    fn profile_of<'a>(
        &self,
        uri: &'a Value,
        minion: &Minion,
    ) -> Result<Option<(sdb::Profile, &'a str)>, Problem> {
        let Some((name, key)) = uri.as_str().and_then(sdb::address) else { return Ok(None) };
        let profile = self.config.sdb_profile(name).map_err(Problem::new)?;
        // A profile says which of the controller's files to read, which is not for a tree to say.
        if profile.is_none()
            && minion.pillar.get(name).is_some_and(|profile| profile.get("driver").is_some())
        {
            let problem = Problem::new(format!(
                "the sdb profile '{name}' is in pillar, which is not supported"
            ));
            return Err(problem
                .of_kind(ProblemKind::Unsupported)
                .with_help("put it in the config".to_owned()));
        }
        Ok(profile.map(|profile| (profile, key)))
    }

    fn by_address(&self, uri: &Value, minion: &Minion) -> Result<Option<Value>, Problem> {
        match self.profile_of(uri, minion)? {
            Some((sdb::Profile::Vault, address)) => {
                let (path, key) =
                    address.split_once('?').or(address.rsplit_once('/')).unwrap_or((address, ""));
                let vault = self.vault()?;
                // The last name is a key of a secret, or else the name of a whole one.
                match vault.read(path, false)? {
                    Some(mut secret) => Ok(secret.remove(key)),
                    None => Ok(vault.read(&format!("{path}/{key}"), false)?.map(Value::from)),
                }
            }
            Some((sdb::Profile::Environment, _)) if self.config.name("tenant").is_some() => {
                Err(Problem::new("a tenant's tree may not read the server's environment"))
            }
            Some((profile, key)) => profile.get(key).map_err(Problem::new),
            None => Ok(None),
        }
    }
}

fn missing() -> Problem {
    Problem::new("Vault has no such secret, or its token may not read it")
}

fn volatile(value: Value) -> Answer {
    Answer { value, is_volatile: true, ..Answer::default() }
}
