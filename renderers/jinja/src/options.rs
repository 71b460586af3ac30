//! Jinja's environment options, from the config and from a template's own `#jinja2:` line.

use std::borrow::Cow;

use hostctl_sdk::value::json;
use hostctl_sdk::{Host, Map, Table, Value};
use minijinja::syntax::SyntaxConfig;

use crate::error::{Result, error};
use crate::syntax::Dialect;

#[derive(Default)]
pub struct Options {
    settings: Map,
    pub allow_undefined: bool,
}

impl Options {
    pub fn of(settings: Map) -> Options {
        Options { settings, allow_undefined: false }
    }

    /// PillarStack uses Jinja's defaults, whatever the config says.
    pub fn plain() -> Options {
        Options { allow_undefined: true, ..Options::default() }
    }

    pub fn from_config(host: &dyn Host, for_sls: bool) -> Options {
        let option = |name| host.lookup(Table::Opts, &[name]).unwrap_or_default();
        let mut options = Options {
            settings: Map::new(),
            allow_undefined: option("allow_undefined").is_truthy(),
        };
        options.apply(option(if for_sls { "jinja_sls_env" } else { "jinja_env" }));
        for old_name in ["jinja_trim_blocks", "jinja_lstrip_blocks"] {
            if option(old_name).is_truthy() {
                options.settings.insert(old_name.trim_start_matches("jinja_"), true);
            }
        }
        options
    }

    fn apply(&mut self, settings: Value) {
        if let Value::Map(settings) = settings {
            self.settings.extend(
                settings.into_iter().map(|(name, value)| (name.to_string().to_lowercase(), value)),
            );
        }
    }

    /// Applies and removes a `#jinja2:{...}` line. Gives the rest, and how many lines are gone.
    pub fn take_header<'a>(&mut self, source: &'a str) -> (Cow<'a, str>, u32) {
        let has_shebang = source.starts_with("#!") && !source.starts_with("#!/");
        let (shebang, body) = source.split_at(if has_shebang {
            source.find('\n').map_or(0, |end| end + 1)
        } else {
            0
        });
        let (line, rest) = body.split_once('\n').unwrap_or((body, ""));
        match line.strip_prefix("#jinja2:").map(|settings| json::parse(settings, 2)) {
            Some(Ok(settings @ Value::Map(_))) => {
                self.apply(settings);
                (format!("{shebang}{rest}").into(), 1)
            }
            _ => (source.into(), 0),
        }
    }

    pub fn dialect(self, max_depth: usize) -> Result<Dialect> {
        let newline = self.settings.text("newline_sequence").unwrap_or("\n").into();
        Ok(Dialect { syntax: self.syntax()?, newline, max_depth, settings: self.settings })
    }

    fn syntax(&self) -> Result<SyntaxConfig> {
        let text = |name, default: &str| self.settings.text(name).unwrap_or(default).to_owned();
        SyntaxConfig::builder()
            .block_delimiters(text("block_start_string", "{%"), text("block_end_string", "%}"))
            .variable_delimiters(
                text("variable_start_string", "{{"),
                text("variable_end_string", "}}"),
            )
            .comment_delimiters(
                text("comment_start_string", "{#"),
                text("comment_end_string", "#}"),
            )
            .line_statement_prefix(text("line_statement_prefix", ""))
            .line_comment_prefix(text("line_comment_prefix", ""))
            .trim_blocks(self.settings.flag("trim_blocks"))
            .lstrip_blocks(self.settings.flag("lstrip_blocks"))
            .keep_trailing_newline(self.settings.flag("keep_trailing_newline"))
            .build()
            .map_err(|problem| error!("invalid Jinja options: {problem}"))
    }
}
