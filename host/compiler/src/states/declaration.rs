//! One ID of the highstate, in the shape that Salt shows.

use std::fmt;
use std::sync::Arc;

use hostctl_sandbox::{Location, Problem};
use hostctl_value::{Map, Value, map};

use crate::sls::Sls;

/// The arguments that `extend` adds to rather than replaces.
pub const REQUISITES: [&str; 13] = [
    "listen",
    "onchanges",
    "onchanges_any",
    "onfail",
    "onfail_all",
    "onfail_any",
    "onfail_stop",
    "prereq",
    "prerequired",
    "require",
    "require_any",
    "watch",
    "watch_any",
];

/// The state calls under one ID, with the place where they were written.
#[derive(Clone)]
pub struct Declaration {
    /// Each state module's list of a function name and one-key maps, and Salt's own keys such as
    /// `__sls__`.
    pub body: Map,
    pub place: Location,
    pub sls_file: Arc<Location>,
    /// Which of its paths held the very same list or map.
    pub aliases: Option<Arc<Value>>,
}

/// The key and value of an argument such as `- name: x`.
pub fn argument(item: &Value) -> Option<(&str, &Value)> {
    let (key, value) = item.as_map()?.first()?;
    Some((key.as_str()?, value))
}

/// Whether a key is one of Salt's own, such as `__sls__`.
pub fn is_internal(key: &Value) -> bool {
    key.as_str().is_some_and(|key| key.starts_with("__"))
}

impl Declaration {
    /// Rewrites `pkg.installed: [...]` as `pkg: [..., installed]`.
    pub fn new(
        id: &Value,
        written: Value,
        sls: &Sls,
        place: Location,
    ) -> Result<Declaration, Problem> {
        let fault = |what: String| {
            Problem::new(what).about(format_args!("the state '{id}' in {sls}")).at([place.clone()])
        };
        let mut body = match written {
            Value::Map(body) => body,
            Value::Str(call) if call.contains('.') => map! { call => Value::List(vec![]) },
            other => {
                return Err(fault(format!(
                    "must be a map such as `pkg.installed: []`, but it is {}",
                    other.kind()
                )));
            }
        };
        let mut modules = Vec::new();
        for key in body.keys().cloned().collect::<Vec<_>>() {
            let key = key.as_str().ok_or_else(|| {
                fault(format!("has {} where a state function belongs", key.kind()))
            })?;
            if key.starts_with('_') || body.get(key).and_then(Value::as_list).is_none() {
                continue;
            }
            let mut parts = key.split('.');
            let module = parts.next().unwrap_or(key).to_owned();
            if modules.contains(&module) {
                return Err(fault(format!(
                    "calls the '{module}' module twice; give one of the calls another ID"
                )));
            }
            if let Some(function) = parts.next()
                && let Some(Value::List(mut items)) = body.remove(key)
            {
                items.push(function.into());
                body.insert(&module, items);
            }
            modules.push(module);
        }
        body.or_insert("__sls__", &sls.name);
        body.or_insert("__env__", &sls.file.environment);
        Ok(Declaration { body, place, sls_file: sls.file.clone(), aliases: None })
    }

    pub fn sls(&self) -> &str {
        self.body.text("__sls__").unwrap_or_default()
    }

    pub fn modules(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.body
            .iter()
            .filter(|(key, _)| !is_internal(key))
            .filter_map(|(key, items)| Some((key.as_str()?, items)))
    }

    pub fn items(&self, module: &str) -> &[Value] {
        self.body.get(module).and_then(Value::as_list).unwrap_or_default()
    }

    /// A problem at this declaration's place. `what` continues "the state 'ID' in SLS 'name' ".
    pub fn fault(&self, id: &Value, what: impl fmt::Display) -> Problem {
        Problem::new(what)
            .about(format_args!("the state '{id}' in SLS '{}'", self.sls()))
            .at([self.place.clone()])
    }
}
