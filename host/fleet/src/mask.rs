//! Hides secrets in text that may hold them among other things.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_value::{Value, json};

pub(crate) const HIDDEN: &str = "********";

/// The shortest part of a secret that is hidden. A shorter one would hide ordinary text, and give
/// little away.
const MIN_PART: usize = 4;

/// The characters at which YAML may fold a secret, or a format escape it.
const BREAKS: [char; 9] = [' ', '\t', '\'', '"', '\\', '<', '>', '&', '%'];

/// Replaces known secrets with asterisks, also where they are escaped, folded or in Base64.
#[derive(Default)]
pub struct Mask(Vec<String>);

impl Mask {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Mask {
        let mut forms = Vec::new();
        for secret in secrets {
            let ascii = json::Style { ascii_only: true, ..json::Style::default() };
            let escaped = json::write(&secret.into(), &ascii).unwrap_or_default();
            forms.extend([BASE64_STANDARD.encode(secret), escaped.trim_matches('"').into()]);
            for line in secret.lines().map(str::trim) {
                let parts = line.split(BREAKS).filter(|part| part.len() >= MIN_PART);
                forms.extend(parts.chain([line]).map(String::from));
            }
        }
        forms.retain(|form| !form.is_empty());
        forms.sort();
        forms.dedup();
        Mask(forms)
    }

    /// The text with its secrets hidden. Secrets that overlap or touch are hidden as one.
    pub fn text(&self, text: &str) -> String {
        let found = self.0.iter().flat_map(|form| text.match_indices(form));
        let mut spans: Vec<_> = found.map(|(start, form)| (start, start + form.len())).collect();
        spans.sort();
        let (mut masked, mut done) = (String::new(), None);
        for (start, end) in spans {
            if Some(start) > done {
                masked.extend([&text[done.unwrap_or(0)..start], HIDDEN]);
            }
            done = done.max(Some(end));
        }
        masked + &text[done.unwrap_or(0)..]
    }

    /// The value with the secrets in its keys and scalars hidden. If there are any secrets, all
    /// bytes are hidden too.
    pub fn value(&self, value: &Value) -> Value {
        map_scalars(value, &|scalar| match scalar {
            Value::Bytes(_) if !self.0.is_empty() => HIDDEN.into(),
            _ => self.text(&scalar.to_string()),
        })
    }
}

/// The value, with what `shown` makes of each key and scalar. One whose text stays keeps its type.
pub(crate) fn map_scalars(value: &Value, shown: &dyn Fn(&Value) -> String) -> Value {
    let inner = |value| map_scalars(value, shown);
    match value {
        Value::List(items) => items.iter().map(inner).collect(),
        Value::Map(map) => {
            Value::Map(map.iter().map(|(key, value)| (inner(key), inner(value))).collect())
        }
        scalar => Some(shown(scalar))
            .filter(|text| *text != scalar.to_string())
            .map_or(scalar.clone(), Value::from),
    }
}
