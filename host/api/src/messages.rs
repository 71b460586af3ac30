//! The bodies that are JSON. Their comments are also the OpenAPI document's.

use std::fmt;

use hostctl_value::{DEFAULT_DEPTH, Map, Value, json};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// A JSON object, whose integers keep every digit.
#[derive(Clone, Default)]
pub struct Data(pub Map);

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let text = json::write(&self.0.clone().into(), &json::Style::default())
            .map_err(ser::Error::custom)?;
        RawValue::from_string(text).map_err(ser::Error::custom)?.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Data, D::Error> {
        let raw = Box::<RawValue>::deserialize(input)?;
        match json::parse(raw.get(), DEFAULT_DEPTH).map_err(de::Error::custom)? {
            Value::Map(map) => Ok(Data(map)),
            other => Err(de::Error::custom(format!("expected an object, not {}", other.kind()))),
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Text,
    Top,
    #[default]
    High,
    Low,
    Files,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// Its `id` is replaced by the minion's.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub grains: Data,
    /// Merged over the compiled pillar.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub pillar: Data,
    #[schema(
        max_length = 255,
        pattern = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}(/[A-Za-z0-9_][A-Za-z0-9_.-]{0,63})*$"
    )]
    pub saltenv: Option<String>,
    #[schema(
        max_length = 255,
        pattern = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}(/[A-Za-z0-9_][A-Za-z0-9_.-]{0,63})*$"
    )]
    pub pillarenv: Option<String>,
    /// Only for states: SLS names, in place of the top file's.
    #[serde(default)]
    pub sls: Vec<String>,
    /// Only for states: how far to compile.
    #[serde(default)]
    pub stage: Stage,
    /// Only for a bundle: leave out the pillar and the tops, for a minion that needs the state root to
    /// find its custom grains.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_files: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Refusal {
    pub error: String,
    pub help: Option<String>,
    /// Where it happened, then each import or include that led there.
    pub places: Vec<Place>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Place {
    /// Relative to its root.
    pub file: String,
    /// 0 stands for the whole file.
    pub line: u32,
    pub text: Option<String>,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let plain = |text: &str| text.replace(char::is_control, "?");
        out.write_str(&plain(&self.error))?;
        for Place { file, line, .. } in &self.places {
            write!(out, "\n    at {}:{line}", plain(file))?;
        }
        self.help.iter().try_for_each(|help| write!(out, "\n  help: {}", plain(help)))
    }
}

/// Whose token it is.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    /// Names the token in lists and logs. It is not secret.
    pub id: String,
    pub tenant: String,
    /// Null for a tenant's token.
    pub minion: Option<String>,
    /// Only an operator's token has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<crate::Permit>,
}

/// A minion's report. It has no comments or changes, which may hold secrets.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Run {
    pub succeeded: bool,
    /// Whether it was only a preview.
    pub test: bool,
    #[schema(format = Int64, maximum = 4294967295u32)]
    pub states: u32,
    #[schema(format = Int64, maximum = 4294967295u32)]
    pub changed: u32,
    #[schema(format = Int64, maximum = 4294967295u32)]
    pub failed: u32,
    #[schema(format = Int64, maximum = 4294967295u32)]
    pub milliseconds: u32,
    /// The first 100 are kept.
    pub failures: Vec<FailedState>,
    /// Why no state ran, or not all.
    pub error: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct FailedState {
    pub id: String,
    pub sls: String,
}

impl Run {
    /// Cuts it to the size that is kept.
    pub fn shorten(&mut self) {
        self.failures.truncate(100);
        let texts = self.failures.iter_mut().flat_map(|state| [&mut state.id, &mut state.sls]);
        texts.chain(&mut self.error).for_each(|text| text.truncate(text.floor_char_boundary(500)));
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LastRun {
    pub minion: String,
    #[schema(format = DateTime)]
    pub received: String,
    #[serde(flatten)]
    pub run: Run,
}
