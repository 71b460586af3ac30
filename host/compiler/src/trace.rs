//! What a compile notes about itself, for `check`, `diff` and `explain`.

use std::ops::Range;
use std::sync::Arc;

use hostctl_roots::{Pillar, Root};
use hostctl_sandbox::{Location, Minion, Read};
use hostctl_value::{Map, Value};

use crate::report::Report;

/// Why a compile keeps a trace.
#[derive(Clone, Default, PartialEq)]
pub enum Purpose {
    /// To learn what the compile reads, matches and decrypts, without changing how it runs.
    #[default]
    Observe,
    /// For `check`: the compile goes on after a fault. A survey also looks at what the top files
    /// give to other minions.
    Check { is_survey: bool },
    /// For `explain`, with the path of the pillar key to explain.
    Explain(Vec<String>),
}

/// What a compile has read, matched and met so far.
#[derive(Default)]
pub struct Trace {
    pub purpose: Purpose,
    /// Each render's kind of root, and its reads. The first is of its own file, if it has one.
    pub renders: Vec<(&'static str, Vec<Arc<Read>>)>,
    pub secrets: Vec<String>,
    /// The grains that a trusted source decides.
    pub trusted: Vec<String>,
    pub entries: Vec<Entry>,
    /// The faults that a check has gone on after.
    pub faults: Vec<Report>,
    pub has_unrendered_sls: bool,
    pub pillar_tops: Vec<PillarTop>,
    /// What set the explained key, from the lowest precedence to the one that has the last word.
    pub setters: Vec<Setter>,
}

/// One reading of a pillar root's top files.
pub struct PillarTop {
    pub root: Root<Pillar>,
    /// The minion as those files saw it.
    pub minion: Minion,
    /// The part of [`Trace::renders`] that this reading made.
    pub renders: Range<usize>,
    /// The part of [`Trace::entries`] that this reading made.
    pub entries: Range<usize>,
}

/// A target of a top file.
#[derive(Clone)]
pub struct Entry {
    pub is_pillar: bool,
    pub environment: String,
    pub expression: String,
    pub names: Vec<String>,
    pub place: Location,
    /// `place` as `file:line`. It is filled in only for `explain`.
    pub shown_place: String,
    pub is_match: bool,
    /// Whether the target goes by grains that the minion itself reports.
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
    /// Whether this entry matches the minion and lists the SLS, by name or by a glob.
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

    /// Notes each scalar in `value` as a secret, except nulls and booleans.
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
