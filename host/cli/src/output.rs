//! Data for stdout, and messages for stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use anstream::{AutoStream, ColorChoice};
use anstyle::AnsiColor;
use anyhow::{Result, bail};
use clap::ValueEnum;
use hostctl_value::{Map, Value, json};
use hostctl_yaml::Style;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Yaml,
    Json,
    /// JSON on one line; with --inventory, a line for each minion
    Jsonl,
    /// The requisite graph, which only `render` offers
    #[value(hide = true)]
    Dot,
    /// Salt's indented layout
    Nested,
    /// Salt's view of a run; for other data, the same as nested
    Highstate,
    /// The value as Python prints it
    Txt,
    /// Each value on a line of its own
    #[value(name = "newline_values_only")]
    Values,
    /// Nothing
    Quiet,
}

impl Format {
    pub fn write(self, data: Value) -> Result<String> {
        Ok(match self {
            Format::Yaml => hostctl_yaml::dump(
                &data,
                &Style { flow: Some(false), width: Some(-1), blocks: true, ..Style::default() },
            )?,
            Format::Json | Format::Jsonl => {
                let indent = (self == Format::Json).then(|| "    ".into());
                let style = json::Style { indent, spell_out_bytes: true, ..json::Style::default() };
                json::write(&data, &style)? + "\n"
            }
            Format::Dot => bail!("--out dot is for `render --stage low` of one minion"),
            Format::Nested | Format::Highstate => indented(&data, 0),
            Format::Txt => format!("{data}\n"),
            Format::Values => leaves(&data),
            Format::Quiet => String::new(),
        })
    }
}

fn leaves(value: &Value) -> String {
    match value {
        Value::List(items) => items.iter().map(leaves).collect(),
        Value::Map(map) => map.values().map(leaves).collect(),
        scalar => format!("{scalar}\n"),
    }
}

/// Salt's own nested view sorts each map.
pub fn sorted(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(sorted).collect(),
        Value::Map(map) => {
            let mut pairs: Vec<_> =
                map.iter().map(|(key, value)| (key.clone(), sorted(value))).collect();
            pairs.sort_by_cached_key(|(key, _)| key.to_string());
            Map::from_iter(pairs).into()
        }
        scalar => scalar.clone(),
    }
}

pub fn indented(value: &Value, indent: usize) -> String {
    let mut text = String::new();
    nested(value, indent, "", &mut text);
    text
}

pub static STDOUT_HAS_COLOUR: LazyLock<bool> =
    LazyLock::new(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);

pub fn coloured(colour: AnsiColor, text: &str) -> String {
    let style = if *STDOUT_HAS_COLOUR { colour.on_default() } else { anstyle::Style::new() };
    format!("{style}{text}{style:#}")
}

/// Data must not steer the terminal.
pub fn harmless(line: &str) -> String {
    line.replace(|character: char| character.is_control() && character != '\t', "?")
}

fn nested(value: &Value, indent: usize, bullet: &str, out: &mut String) {
    match value {
        Value::List(items) => {
            for item in items {
                if !item.is_scalar() {
                    lines("|_", indent, "", out);
                }
                nested(item, if item.is_scalar() { indent } else { indent + 2 }, "- ", out);
            }
        }
        Value::Map(map) => {
            if indent > 0 {
                lines("----------", indent, "", out);
            }
            for (key, value) in map {
                lines(&format!("{key}:"), indent, "", out);
                nested(value, indent + 4, "", out);
            }
        }
        scalar => lines(&scalar.to_string(), indent, bullet, out),
    }
}

fn lines(text: &str, indent: usize, bullet: &str, out: &mut String) {
    for (index, line) in text.lines().enumerate() {
        let lead = if index == 0 { bullet } else { "" };
        let line = harmless(line);
        out.push_str(&format!("{lead:>width$}{line}\n", width = indent + bullet.len()));
    }
}

/// One text as it is, or several as a YAML stream with each one's name in a comment.
pub fn bare_texts(texts: &Map) -> String {
    let heading = |name: &Value| {
        if texts.len() > 1 {
            format!("--- # {}\n", name.to_string().escape_debug())
        } else {
            String::new()
        }
    };
    texts.iter().map(|(name, text)| format!("{}{text}", heading(name))).collect()
}

/// What a command prints on stdout, and its exit status.
pub struct Reply {
    pub text: String,
    pub status: u8,
}

impl From<String> for Reply {
    fn from(text: String) -> Reply {
        Reply { text, status: 0 }
    }
}

/// With stderr closed there is nobody to tell.
pub fn say(level: &str, message: impl Display) {
    _ = writeln!(io::stderr(), "{level}: {message}");
}
