//! What a state's arguments make of a file: its inline contents, and its templates with their
//! variables.

use std::collections::HashSet;
use std::sync::LazyLock;

use hostctl_data::path;
use hostctl_minion::matcher::follow;
use hostctl_sandbox::{Declaration, Extent, Location, Outcome, Problem, Render};
use hostctl_value::{Map, Value, map, python};

use super::chunks::Chunk;
use crate::renderer::StateRenderer;

/// The arguments of `file.managed` and of every state. Any other is a variable of the template.
const OWN_ARGUMENTS: &str = "\
    aggregate allow_empty attrs backup check_cmd cmd_opts_exclude contents contents_delimiter \
    contents_grains contents_newline contents_pillar context create creates defaults dir_mode \
    encoding encoding_errors env failhard fire_event follow_symlinks fun gnupghome \
    ignore_comment_characters ignore_ordering ignore_whitespace keep_source keyring listen \
    listen_in makedirs new_file_diff no_log onchanges onchanges_any onchanges_in onfail \
    onfail_all onfail_any onfail_in onlyif order parallel prereq prereq_in reload_grains \
    reload_modules reload_pillar replace require require_any require_in retry runas \
    runas_password selinux show_changes sig_backend signature signed_by_all signed_by_any \
    skip_verify source_hash source_hash_name source_hash_sig state template tmp_dir tmp_ext umask \
    unless use use_etag use_in verify_ssl watch watch_any watch_in win_deny_perms win_inheritance \
    win_owner win_perms win_perms_reset";

static OWN: LazyLock<HashSet<&str>> = LazyLock::new(|| OWN_ARGUMENTS.split(' ').collect());

/// The line breaks besides `\n` at which Salt splits `contents`, as Python does.
const OTHER_LINE_BREAKS: [char; 9] =
    ['\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

/// Works out the file content that one chunk's arguments describe.
pub struct Content<'a> {
    pub renderer: &'a StateRenderer<'a>,
    pub chunk: &'a Chunk,
    pub accumulated: Option<&'a Map>,
}

impl Content<'_> {
    fn argument(&self, key: &str) -> Option<&Value> {
        self.chunk.data.get(key).filter(|value| !value.is_null())
    }

    fn environment(&self) -> String {
        self.chunk.field(if self.chunk.data.flag("saltenv") { "saltenv" } else { "__env__" })
    }

    pub fn engine(&self) -> Option<String> {
        self.argument("template").filter(|name| name.is_truthy()).map(Value::to_string)
    }

    /// The file that a `salt://` URL names, or `None` for any other URL.
    pub fn locate(&self, url: &str) -> Option<Location> {
        locate(url, &self.environment())
    }

    fn run(&self, work: impl FnOnce(Render) -> Result<Outcome, Problem>) -> Result<Value, Problem> {
        let failed = |problem: Problem| {
            let Problem { message, subject_length, trace, .. } =
                self.chunk.fault(format!("cannot render its template: {}", problem.message));
            Problem { message, subject_length, ..problem }.at(trace)
        };
        Ok(self.renderer.run(work).map_err(failed)?.output.into())
    }

    /// Renders inline contents with the state's template engine, if it has one.
    pub fn render_inline(&self, text: String) -> Result<Value, Problem> {
        let Some(engine) = self.engine() else { return Ok(text.into()) };
        let context = self.variables(map! { "saltenv" => self.environment() })?;
        self.run(|render| render.text(&self.environment(), &text, &engine, &context))
    }

    /// Renders a source as a template. `text` is the content of a source outside the tree, and
    /// `name` is the file that it is for.
    pub fn render_source(
        &self,
        url: &str,
        text: Option<&str>,
        name: &str,
    ) -> Result<Value, Problem> {
        let engine = self.engine().unwrap_or("jinja".into());
        let context = self.variables(self.arguments_as_variables(url, name))?;
        // A template includes from the state's environment, even if its URL names another.
        let elsewhere = self.locate(url).filter(|file| file.environment != self.environment());
        let read =
            |file: Location| self.renderer.view().read(&file.environment, &file.path).ok()?;
        if let Some(text) =
            elsewhere.and_then(read).and_then(|file| String::from_utf8(file.content.clone()).ok())
        {
            return self.run(|render| render.text(&self.environment(), &text, &engine, &context));
        }
        self.run(|render| match self.locate(url) {
            Some(location) => render.file(&location, &engine, &context, Extent::ManagedFile),
            None => render.text(&self.environment(), text.unwrap_or_default(), &engine, &context),
        })
    }

    /// The value of `contents`, `contents_pillar` or `contents_grains`: text, or bytes that are not
    /// text. Gives `None` if the state has none of them, or the one that it has is null.
    pub fn inline(&self) -> Result<Option<Value>, String> {
        let minion = &self.renderer.minion;
        let delimiter = self.chunk.data.text("contents_delimiter").unwrap_or(":");
        let grains = if self.argument("contents_grains").is_some() {
            minion.grains.all()
        } else {
            &Map::new()
        };
        let tables = [("contents_pillar", &*minion.pillar), ("contents_grains", grains)];
        let joined: Value;
        let whole = match tables
            .into_iter()
            .find_map(|(key, table)| Some((key, table, self.argument(key)?)))
        {
            Some((key, table, paths)) => {
                let find = |path: &Value| {
                    follow(table, &path.to_string(), delimiter)
                        .ok_or_else(|| format!("there is no '{path}' for its {key}"))
                };
                let found: Vec<_> =
                    paths.one_or_many().iter().map(find).collect::<Result<_, _>>()?;
                if paths.as_list().is_some() {
                    let texts: Option<Vec<_>> = found.iter().map(|part| part.as_str()).collect();
                    joined = texts
                        .ok_or(format!("not all that its {key} lists is text"))?
                        .join("\n")
                        .into();
                    Some(&joined)
                } else {
                    found.first().copied().filter(|value| !value.is_null())
                }
            }
            None => self.argument("contents"),
        };
        let parts = match whole {
            None => return Ok(None),
            Some(Value::Bytes(bytes)) if str::from_utf8(bytes).is_err() => {
                return Ok(whole.cloned());
            }
            Some(Value::List(none)) if none.is_empty() => {
                return Err("its contents are an empty list".into());
            }
            Some(whole) => whole.one_or_many(),
        };
        let mut text = String::new();
        for part in parts {
            let part = match part {
                Value::Bytes(bytes) => String::from_utf8(bytes.clone()).ok(),
                Value::Map(_) if parts.len() == 1 && self.argument("contents_grains").is_none() => {
                    Some(as_ordered(part))
                }
                // A map among other lines is a line of YAML whose colon was not meant as one.
                other => (other.is_scalar() || parts.len() == 1).then(|| other.to_string()),
            };
            let part = part
                .ok_or("its contents are not text")?
                .replace("\r\n", "\n")
                .replace(OTHER_LINE_BREAKS, "\n");
            text.extend(part.lines().flat_map(|line| [line, "\n"]));
        }
        let keeps_newline = self.chunk.data.get("contents_newline").is_none_or(Value::is_truthy);
        Ok(Some(if keeps_newline { &text } else { text.trim_end_matches('\n') }.into()))
    }

    fn arguments_as_variables(&self, source: &str, name: &str) -> Map {
        let mut variables = self.chunk.data.clone();
        variables.retain(|key, _| {
            key.as_str().is_some_and(|key| !key.starts_with("__") && !OWN.contains(key))
        });
        let mode = self
            .argument("mode")
            .or(self.argument("file_mode"))
            .map(Value::to_string)
            .filter(|mode| !mode.eq_ignore_ascii_case("keep"));
        variables.extend(map! {
            "name" => name,
            "source" => source,
            "user" => self.argument("user").or(self.argument("owner")).cloned(),
            "group" => self.argument("group").cloned(),
            "mode" => mode.as_deref().map(four_digits),
            "attrs" => self.argument("attrs").cloned(),
            "saltenv" => self.environment(),
        });
        variables
    }

    fn variables(&self, mut variables: Map) -> Result<Map, Problem> {
        let mut context = Map::new();
        for key in ["defaults", "context"] {
            match self.argument(key).filter(|given| given.is_truthy()) {
                Some(Value::Map(given)) => context.extend(given.clone()),
                Some(other) => {
                    return Err(self
                        .chunk
                        .fault(format!("must give '{key}' a map, not {}", other.kind())));
                }
                None => {}
            }
        }
        if self.engine().is_some_and(|name| Declaration::of_renderer(&name).takes_context_whole) {
            variables.insert("context", context);
        } else {
            variables.extend(context);
        }
        variables.extend(self.accumulated.map(|blocks| ("accumulator", blocks.clone())));
        variables.insert("__aliases__", self.aliases());
        Ok(variables)
    }

    /// The SLS's aliases within this state's arguments, with paths that start at a variable.
    fn aliases(&self) -> Value {
        let from_variable = |path: &Value| match path.one_or_many() {
            [id, _call, _index, argument @ ..] if self.chunk.data.get("__id__") == Some(id) => {
                let is_wrapper = matches!(argument.first()?.as_str(), Some("context" | "defaults"));
                Some(argument[usize::from(is_wrapper)..].to_vec())
            }
            _ => None,
        };
        let groups = self.chunk.aliases.iter().flat_map(|groups| groups.one_or_many());
        groups
            .map(|group| group.one_or_many().iter().filter_map(from_variable).collect::<Value>())
            .collect()
    }
}

fn four_digits(mode: &str) -> String {
    format!("{:0>4}", mode.trim_matches(['"', '\'']).replace("0o", "0").trim_start_matches('0'))
}

/// The file of a `salt://` URL, which is in `environment` unless it names another.
pub fn locate(url: &str, environment: &str) -> Option<Location> {
    let (path, named) = path::salt_url(url)?;
    Some(Location::file(named.unwrap_or(environment), path))
}

/// A value from YAML as Python prints it, which is what Salt writes for a map.
fn as_ordered(value: &Value) -> String {
    match value {
        Value::Map(map) if map.is_empty() => "OrderedDict()".into(),
        Value::Map(map) => {
            let pair = |(key, value)| format!("({}, {})", as_ordered(key), as_ordered(value));
            format!("OrderedDict([{}])", Vec::from_iter(map.iter().map(pair)).join(", "))
        }
        Value::List(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(as_ordered)).join(", "))
        }
        scalar => python::repr(scalar),
    }
}
