//! What a compile notes about itself, for `check`, `diff` and `explain`.

use std::sync::Arc;

use hostctl_sandbox::{Location, Read};
use hostctl_value::{Map, Value};

use crate::Compile;
use crate::check::Finding;

#[derive(Clone, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Watch,
    /// It goes on after a fault. A survey also looks at what the top files give to other minions.
    Check { is_survey: bool },
    /// With the path of a pillar key.
    Explain(Vec<String>),
}

#[derive(Default)]
pub struct Trace {
    pub purpose: Purpose,
    /// Each render's kind of root, and its reads. The first is of its own file, if it has one.
    pub renders: Vec<(&'static str, Vec<Arc<Read>>)>,
    pub secrets: Vec<String>,
    /// The grains that a trusted source decides.
    pub trusted: Vec<String>,
    pub entries: Vec<Entry>,
    pub findings: Vec<Finding>,
    /// From the lowest to the one that has the last word.
    pub setters: Vec<Setter>,
}

/// A target of a top file.
#[derive(Clone)]
pub struct Entry {
    pub is_pillar: bool,
    pub environment: String,
    pub expression: String,
    pub names: Vec<String>,
    pub place: Location,
    /// As a person reads it.
    pub shown_place: String,
    pub is_match: bool,
    /// Whether it goes by grains that the minion itself reports.
    pub is_forgeable: bool,
}

/// Something that gave the explained key a value.
#[derive(Clone)]
pub struct Setter {
    pub source: String,
    pub place: Option<String>,
    pub entry: Option<Entry>,
    pub value: Value,
}

impl Entry {
    pub fn gives(&self, environment: &str, sls: &str) -> bool {
        let names = |pattern: &String| pattern == sls || hostctl_data::glob::matches(pattern, sls);
        self.is_match && self.environment == environment && self.names.iter().any(names)
    }
}

impl Trace {
    pub fn is_check(&self) -> bool {
        matches!(self.purpose, Purpose::Check { .. })
    }

    /// What `data` gives the explained key, when it is put under the keys in `under`.
    pub fn explained_in(&self, data: &Map, under: &[String]) -> Option<Value> {
        let Purpose::Explain(path) = &self.purpose else { return None };
        let nested =
            under.iter().rfold(data.clone(), |inner, key| hostctl_value::map! { key => inner });
        hostctl_minion::matcher::follow(&nested, &path.join(":"), ":").cloned()
    }

    pub fn note_setter(&mut self, source: String, data: &Map) {
        let found = self.explained_in(data, &[]);
        self.setters.extend(found.map(|value| Setter { source, place: None, entry: None, value }));
    }

    pub fn note_secrets(&mut self, value: &Value) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::List(items) => items.iter().for_each(|item| self.note_secrets(item)),
            Value::Map(map) => map.values().for_each(|value| self.note_secrets(value)),
            Value::Bytes(bytes) => self.secrets.push(String::from_utf8_lossy(bytes).into()),
            scalar => self.secrets.push(scalar.to_string()),
        }
    }
}

impl<'a> Compile<'a> {
    /// The same compile from its start, keeping notes.
    pub(crate) fn traced(&self, purpose: Purpose) -> Compile<'a> {
        Compile { trace: Some(Trace { purpose, ..Trace::default() }.into()), ..self.on(self.site) }
    }

    /// Nothing, if it keeps no notes.
    pub(crate) fn note<T>(&self, work: impl FnOnce(&mut Trace) -> T) -> Option<T> {
        self.trace.as_ref().map(|trace| work(&mut trace.borrow_mut()))
    }

    pub(crate) fn take_trace(&self) -> Trace {
        self.note(std::mem::take).unwrap_or_default()
    }

    /// For work on what the minion does not get, whose faults are not its own.
    pub(crate) fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        let (warnings, findings) =
            (self.warnings.borrow().len(), self.note(|trace| trace.findings.len()));
        let result = work();
        self.warnings.borrow_mut().truncate(warnings);
        self.note(|trace| trace.findings.truncate(findings.unwrap_or_default()));
        result
    }
}
