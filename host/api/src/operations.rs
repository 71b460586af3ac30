//! The bodies of the routes for operators. Their comments are also the OpenAPI document's.

use std::fmt;

use hostctl_value::{DEFAULT_DEPTH, Value, json};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use crate::{Data, Run};

/// Any data, as JSON. What JSON cannot hold, such as bytes or NaN, is written as text.
#[derive(Clone, Default)]
pub struct Datum(pub Value);

fn finite(value: &Value) -> Value {
    match value {
        Value::Float(number) if !number.is_finite() => value.to_string().into(),
        Value::List(items) => items.iter().map(finite).collect(),
        Value::Map(map) => {
            Value::Map(map.iter().map(|(key, value)| (key.clone(), finite(value))).collect())
        }
        other => other.clone(),
    }
}

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let style = json::Style { spell_out_bytes: true, ..json::Style::default() };
        let raw = |value: &Value| RawValue::from_string(json::write(value, &style).ok()?).ok();
        let written = raw(&self.0).or_else(|| raw(&finite(&self.0)));
        written.ok_or_else(|| ser::Error::custom("the data is not JSON"))?.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Datum {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Datum, D::Error> {
        let raw = Box::<RawValue>::deserialize(input)?;
        json::parse(raw.get(), 2 * DEFAULT_DEPTH).map(Datum).map_err(de::Error::custom)
    }
}

/// What an operator's token is limited to. An empty list limits nothing.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Permit {
    /// Compound targets. Each minion of a job must match one.
    pub targets: Vec<String>,
    /// Globs of function names.
    pub functions: Vec<String>,
}

impl Permit {
    pub fn is_limited(&self) -> bool {
        !(self.targets.is_empty() && self.functions.is_empty())
    }
}

/// A function with its arguments.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Invocation {
    #[schema(example = "test.ping")]
    pub function: String,
    #[serde(default)]
    #[schema(value_type = Vec<serde_json::Value>)]
    pub arguments: Vec<Datum>,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub keywords: Data,
}

/// A job that an operator asks for.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewJob {
    /// Text, or a list of ids.
    #[schema(value_type = serde_json::Value)]
    pub target: Datum,
    /// As Salt's `tgt_type`. The default is `glob`.
    pub target_type: Option<String>,
    pub call: Invocation,
    /// Only say which minions it would go to.
    #[serde(default)]
    pub dry_run: bool,
}

/// Where a job went.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Published {
    /// Null if nothing was sent.
    pub jid: Option<String>,
    pub minions: Vec<String>,
    /// The minions that were left out because the grains or the pillar that the target needs are
    /// not to be had.
    pub undecided: Vec<String>,
}

/// How a job or a run ended on one minion.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Succeeded,
    Failed,
    /// The minion has not reported.
    Missing,
}

/// One minion's answer to a job.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Return {
    pub minion: String,
    pub outcome: Outcome,
    #[schema(value_type = serde_json::Value)]
    pub value: Datum,
    pub retcode: i64,
}

/// A job, with the answers so far.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct JobDetail {
    pub jid: String,
    pub sender: String,
    pub job: NewJob,
    pub returns: Vec<Return>,
}

/// What one job or run did on one minion.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct HistoryEntry {
    pub jid: String,
    pub minion: String,
    pub function: String,
    pub sender: String,
    /// When the minion reported.
    pub received: Option<String>,
    pub outcome: Outcome,
    /// The failed states with their comments, or the start of the error.
    pub reason: String,
    /// The counts, if it ran states.
    pub run: Option<Run>,
}

/// Which entries of the history are wanted.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct HistoryFilter {
    pub minion: Option<String>,
    #[param(inline)]
    pub outcome: Option<Outcome>,
    /// The earliest jid, or its first digits, which are a time in UTC.
    pub since: Option<String>,
    /// The jid, or its first digits, that all must be before.
    pub until: Option<String>,
    /// The last minion of the page before, whose last jid is then `since`.
    pub after: Option<String>,
}

/// What has been decided about a minion's key.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyState {
    Accepted,
    /// It was offered for an id that has another key.
    Denied,
    Pending,
    Rejected,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Key {
    pub minion: String,
    pub state: KeyState,
    pub fingerprint: String,
}

/// A tenant's keys.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct KeyList {
    /// The fingerprint for a minion's `master_finger`.
    pub master: String,
    pub keys: Vec<Key>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyAction {
    Accept,
    Reject,
    Delete,
}

/// A decision about some minions' keys.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyChange {
    pub action: KeyAction,
    /// Whole ids, and no patterns.
    pub minions: Vec<String>,
}

/// Something that happened in a tenant.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub tag: String,
    #[schema(value_type = Object)]
    pub data: Datum,
}

/// Shows each of these as its word in JSON.
macro_rules! display_as_word {
    ($($kind:ty),*) => {$(
        impl fmt::Display for $kind {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                self.serialize(out)
            }
        }
    )*};
}

display_as_word!(Outcome, KeyState, KeyAction);
