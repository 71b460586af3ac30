//! The content that each `file.managed` state would write.

use std::collections::HashMap;

use hostctl_data::path;
use hostctl_sandbox::{Extent, Location, Problem};
use hostctl_value::{Map, Value, map};

use super::StateRenderer;
use super::chunks::Chunk;
use crate::matcher::follow;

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

/// Salt splits `contents` into lines as Python does.
const OTHER_LINE_BREAKS: [char; 9] =
    ['\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

pub fn render(renderer: &StateRenderer, chunks: &[Chunk]) -> Result<Map, Problem> {
    let mut files = Map::new();
    let mut accumulated = HashMap::<String, Map>::new();
    for chunk in chunks {
        if chunk.is_call_of("file", "accumulated") {
            let blocks = accumulated.entry(chunk.field("filename")).or_default();
            if let Value::List(texts) = blocks.or_insert(chunk.field("name"), Value::List(vec![])) {
                let new = chunk
                    .data
                    .get("text")
                    .map_or(&[][..], Value::one_or_many)
                    .iter()
                    .filter(|text| !texts.contains(text));
                texts.extend(new.cloned().collect::<Vec<_>>());
            }
        } else if chunk.is_call_of("file", "managed") {
            let managed =
                Managed { renderer, chunk, accumulated: accumulated.get(&chunk.field("name")) };
            files.extend(managed.content()?.map(|content| (chunk.field("name"), content)));
        }
    }
    Ok(files)
}

struct Managed<'a> {
    renderer: &'a StateRenderer<'a>,
    chunk: &'a Chunk,
    accumulated: Option<&'a Map>,
}

impl Managed<'_> {
    fn argument(&self, key: &str) -> Option<&Value> {
        self.chunk.data.get(key).filter(|value| !value.is_null())
    }

    fn environment(&self) -> String {
        self.chunk.field(if self.chunk.data.flag("saltenv") { "saltenv" } else { "__env__" })
    }

    fn leave_out(&self, reason: &str) -> Result<Option<Value>, Problem> {
        self.renderer.warn(self.chunk.fault(format!("is left out: {reason}")));
        Ok(None)
    }

    /// Nothing, for a state that manages only a file's owner or mode.
    fn content(&self) -> Result<Option<Value>, Problem> {
        let template = self.argument("template").filter(|name| name.is_truthy());
        let engine = template.map_or("jinja".into(), Value::to_string);
        if !["jinja", "py"].contains(&engine.as_str()) {
            return self.leave_out(&format!("the template engine '{engine}' is not supported"));
        }
        let failed = |problem: Problem| {
            let Problem { message, trace, .. } =
                self.chunk.fault(format!("cannot render its template: {}", problem.message));
            Problem { message, ..problem }.at(trace)
        };
        match self.inline() {
            Err(reason) => return self.leave_out(&reason),
            Ok(Some(text)) if template.is_none() => return Ok(Some(text.into())),
            Ok(Some(text)) => {
                let context = self.variables(map! { "saltenv" => self.environment() })?;
                let outcome = self
                    .renderer
                    .run(|render| render.text(&self.environment(), &text, &engine, &context));
                return Ok(Some(outcome.map_err(failed)?.output.into()));
            }
            Ok(None) => {}
        }
        let sources = self.argument("source").map_or(&[][..], Value::one_or_many);
        for source in sources {
            // In a list, a source may be paired with its hash.
            let url =
                source.as_map().and_then(Map::first).map_or(source, |(url, _)| url).to_string();
            let Some((path, named)) = path::salt_url(&url) else {
                return self.leave_out("its source is not a salt:// file");
            };
            let location = Location::file(named.unwrap_or(&self.environment()), path);
            let file = self.renderer.view().read(&location.environment, path);
            let Some(file) =
                file.map_err(|error| self.chunk.fault(format!("cannot read its source: {error}")))?
            else {
                continue;
            };
            return match (str::from_utf8(&file.content), template) {
                (Err(_), _) => self.leave_out("its source is not UTF-8 text"),
                (Ok(text), None) => Ok(Some(text.into())),
                (Ok(_), Some(_)) => {
                    let context = self.variables(self.arguments_as_variables(&url))?;
                    let outcome = self.renderer.run(|render| {
                        render.file(&location, &engine, &context, Extent::ManagedFile)
                    });
                    Ok(Some(outcome.map_err(failed)?.output.into()))
                }
            };
        }
        let tried = format!(
            "none of its sources exists: {}",
            sources.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
        );
        match (sources, template) {
            ([], _) => Ok(None),
            (_, None) => self.leave_out(&tried),
            (_, Some(_)) => Err(self.chunk.fault(format!("has no template: {tried}"))),
        }
    }

    /// From `contents`, `contents_pillar` or `contents_grains`.
    fn inline(&self) -> Result<Option<String>, String> {
        let minion = &self.renderer.minion;
        let delimiter = self.chunk.data.text("contents_delimiter").unwrap_or(":");
        let grains = if self.argument("contents_grains").is_some() {
            minion.grains.all()
        } else {
            &Map::new()
        };
        let tables = [("contents_pillar", &*minion.pillar), ("contents_grains", grains)];
        let parts: Vec<&Value> = match tables
            .into_iter()
            .find_map(|(key, table)| Some((key, table, self.argument(key)?)))
        {
            Some((key, table, paths)) => {
                let find = |path: &Value| {
                    follow(table, &path.to_string(), delimiter)
                        .ok_or_else(|| format!("there is no '{path}' for its {key}"))
                };
                paths.one_or_many().iter().map(find).collect::<Result<_, _>>()?
            }
            None => self.argument("contents").into_iter().collect(),
        };
        if parts.is_empty() {
            return Ok(None);
        }
        let mut text = String::new();
        for part in parts.into_iter().flat_map(Value::one_or_many) {
            if matches!(part, Value::Bytes(_)) || !part.is_scalar() {
                return Err("its contents are not text".into());
            }
            let part = part.to_string().replace("\r\n", "\n").replace(OTHER_LINE_BREAKS, "\n");
            text.extend(part.lines().flat_map(|line| [line, "\n"]));
        }
        let keeps_newline = self.argument("contents_newline").is_none_or(Value::is_truthy);
        Ok(Some(if keeps_newline { text } else { text.trim_end_matches('\n').into() }))
    }

    fn arguments_as_variables(&self, source: &str) -> Map {
        let mut variables = self.chunk.data.clone();
        variables.retain(|key, _| {
            key.as_str().is_some_and(|key| {
                !key.starts_with("__") && !OWN_ARGUMENTS.split(' ').any(|own| own == key)
            })
        });
        let mode = self
            .argument("mode")
            .map(Value::to_string)
            .filter(|mode| !mode.eq_ignore_ascii_case("keep"));
        variables.extend(map! {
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
        if self.chunk.data.text("template") == Some("py") {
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
        let groups = self.chunk.aliases.one_or_many().iter();
        groups
            .map(|group| group.one_or_many().iter().filter_map(from_variable).collect::<Value>())
            .collect()
    }
}

fn four_digits(mode: &str) -> String {
    format!("{:0>4}", mode.trim_matches(['"', '\'']).replace("0o", "0").trim_start_matches('0'))
}
