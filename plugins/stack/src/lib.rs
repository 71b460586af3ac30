//! The `stack` external pillar (PillarStack).
//!
//! A config file lists YAML files. Both are Jinja templates, and each file sees the data of those
//! before it as `stack`. The host shows each config file's directory as an environment of that
//! name.

mod merge;

use hostctl_data::traverse::traverse;
use hostctl_data::{glob, path};
use hostctl_sdk::{
    Diagnostic, Host, Map, PillarRequest, Place, Rendered, Source, Table, Value, map,
};

hostctl_sdk::export_pillar!(compile);

pub fn compile(request: PillarRequest, host: &'static dyn Host) -> Result<Rendered, Diagnostic> {
    let mut stack = Map::new();
    for config in config_files(&request.config, host)? {
        stack = Stacker { host, minion_id: &request.minion_id, config: &config }.add_to(stack)?;
    }
    Ok(Rendered::data(stack))
}

/// The setting is a path, a list of paths, or a map that chooses paths by a grain, pillar or
/// option.
fn config_files(setting: &Value, host: &dyn Host) -> Result<Vec<String>, Diagnostic> {
    let paths =
        |value: &Value| value.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>();
    let Value::Map(selectors) = setting else { return Ok(paths(setting)) };
    let option = |name| host.lookup(Table::Opts, &[name]).filter(Value::is_truthy);
    let environment =
        option("pillarenv").or_else(|| option("saltenv")).unwrap_or_else(|| "base".into());
    let mut files = Vec::new();
    for (selector, choices) in selectors {
        let selector = selector.to_string();
        let (table, key) = match selector.split_once(':') {
            Some(("grains", key)) => (Table::Grains, key),
            Some(("pillar", key)) => (Table::Pillar, key),
            Some(("opts", key)) => (Table::Opts, key),
            _ => {
                return Err(Diagnostic::new(format!(
                    "'{selector}' must start with grains:, pillar: or opts:"
                )));
            }
        };
        let table = host.lookup(table, &[]).unwrap_or_default();
        let actual = traverse(&table, key, ":").unwrap_or(&Value::Null);
        let choices = choices.as_map().filter(|_| actual.is_scalar());
        let choices = choices.ok_or_else(|| {
            Diagnostic::new(format!("'{selector}' must map one plain value to config files"))
        })?;
        let chosen = choices
            .get_key(actual)
            .or_else(|| choices.get("__env__").filter(|_| *actual == environment));
        files.extend(
            chosen
                .into_iter()
                .flat_map(paths)
                .map(|file| file.replace("__env__", &environment.to_string())),
        );
    }
    Ok(files)
}

struct Stacker<'a> {
    host: &'a dyn Host,
    minion_id: &'a str,
    config: &'a str,
}

impl Stacker<'_> {
    fn add_to(&self, mut stack: Map) -> Result<Map, Diagnostic> {
        let (directory, config_name) = path::split(self.config);
        if self.host.read_file(Some(directory), config_name)?.is_none() {
            return Ok(stack);
        }
        for pattern in self.patterns(self.render("jinja --stack", config_name, &stack)?) {
            for file in self.files_matching(&pattern)? {
                if let Value::Map(layer) = self.render("jinja --stack|yaml", &file, &stack)? {
                    stack = merge::maps(stack, layer)
                        .map_err(|error| error.at(Place::File { path: file, line: 0 }))?;
                }
            }
        }
        Ok(stack)
    }

    /// A config file is a YAML list, or else one pattern on each line.
    fn patterns(&self, config: Value) -> Vec<String> {
        let text = config.to_string();
        let as_yaml =
            self.host.render("yaml", None, Source::Text(&text), &Map::new()).map(Value::from);
        let mut patterns: Vec<String> = match as_yaml {
            Ok(Value::List(items)) => items.iter().map(Value::to_string).collect(),
            _ => text.lines().map(String::from).collect(),
        };
        patterns.retain(|pattern| !pattern.trim().is_empty());
        patterns
    }

    fn files_matching(&self, pattern: &str) -> Result<Vec<String>, Diagnostic> {
        let directory = path::dirname(self.config);
        let pattern =
            path::normalize(pattern.strip_prefix(&format!("{directory}/")).unwrap_or(pattern));
        let Some(wildcard) = pattern.find(['*', '?', '[']) else {
            return Ok(self
                .host
                .read_file(Some(directory), &pattern)?
                .map(|_| pattern)
                .into_iter()
                .collect());
        };
        let mut files = self.host.paths(Some(directory), &pattern[..wildcard])?;
        files.retain(|file| glob::matches_path(&pattern, file));
        Ok(files)
    }

    fn render(&self, pipeline: &str, file: &str, stack: &Map) -> Result<Value, Diagnostic> {
        let directory = path::dirname(self.config);
        let context = map! {
            "stack" => stack.clone(),
            "minion_id" => self.minion_id,
            "pillarenv" => self.host.lookup(Table::Opts, &["pillarenv"]),
            "ymlpath" => path::join(directory, file),
            "__stack__" => map! { "cfg_path" => self.config },
        };
        self.host.render(pipeline, Some(directory), Source::File(file), &context).map(Value::from)
    }
}
