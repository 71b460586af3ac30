//! Chains renderers, as a `#!jinja|yaml` line or the `renderer` setting names them.

use std::rc::Rc;

use hostctl_lowstate::Call;
use hostctl_sdk::{Document, Source};
use hostctl_store::Kind;
use hostctl_value::{Map, Value, cbor, map};

use crate::bindings::exports::hostctl::plugin::renderer::Request;
use crate::bindings::hostctl::plugin::types as wit;
use crate::built_in::{Declaration, GuestFunctions};
use crate::dispatch::{Caller, Standing};
use crate::instance::Guest;
use crate::plugins::{Authority, Plugin};
use crate::problem::{Failure, Location, Problem, ProblemKind};
use crate::render::Extent;
use crate::shared::Shared;
use crate::source_map::SourceMap;
use crate::{Callable, PYTHON, memo, outline, tree_modules};

/// One run of a pipeline of renderers over a file or a text.
pub struct Job<'a> {
    pub pipeline: &'a str,
    pub environment: &'a str,
    pub source: Source<'a>,
    /// The template's variables: a map, as CBOR.
    pub context: &'a [u8],
    pub extent: Extent,
    pub nesting: usize,
    /// The authority of the guest that asked for this render, if one did.
    pub caller: Option<&'a Authority>,
}

/// What a pipeline gives: its output, the places of its keys, and its aliases.
pub struct Product {
    pub output: Document,
    pub landmarks: Vec<(String, Location)>,
    pub aliases: Value,
}

impl From<Document> for Product {
    fn from(output: Document) -> Product {
        Product { output, landmarks: vec![], aliases: Value::Null }
    }
}

impl Job<'_> {
    pub fn run(&self, render: &Rc<Shared>) -> Result<Product, Failure> {
        let path = if let Source::File(path) = self.source { Some(path) } else { None };
        let text = match self.source {
            Source::File(path) => self.read(render, path)?,
            Source::Text(text) => text.into(),
        };
        self.run_stages(render, path, text).map_err(|mut failure| {
            // A trap has no place of its own, and an error in an imported file may not lead back
            // here.
            let trace = &mut failure.problem_mut().trace;
            let unnamed = path.filter(|path| trace.iter().all(|location| location.path != *path));
            trace.extend(unnamed.map(|path| Location::file(self.environment, path)));
            failure
        })
    }

    fn read(&self, render: &Shared, path: &str) -> Result<String, Failure> {
        let file = render.read_file(self.environment, path)?;
        let file = file.ok_or_else(|| {
            Problem::new(format!("there is no file '{path}' in environment '{}'", self.environment))
        })?;
        let text = str::from_utf8(&file.content).map_err(|error| {
            let line = 1 + file.content[..error.valid_up_to()]
                .iter()
                .filter(|byte| **byte == b'\n')
                .count();
            Problem::new("the file is not UTF-8 text")
                .at([Location::file(self.environment, path).at_line(line as u32)])
        })?;
        if self.extent == Extent::ManagedFile {
            return Ok(text.into());
        }
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" })
    }

    fn run_stages(
        &self,
        render: &Rc<Shared>,
        path: Option<&str>,
        text: String,
    ) -> Result<Product, Failure> {
        let mut stages = self.stages(&text, &render.minion.borrow().opts)?;
        if self.extent == Extent::Data && text.trim().is_empty() {
            return Ok(Document::Data(Map::new().into()).into());
        }
        if self.extent == Extent::Text {
            stages.truncate(
                stages
                    .iter()
                    .position(|(name, _)| Declaration::of_renderer(name).parses_text)
                    .unwrap_or(stages.len()),
            );
        }
        let sources = SourceMap::new(self.environment, path, &text);
        self.chain(render, &stages, wit::Document::Text(text), sources)
    }

    /// Takes CBOR, in place of the job's source, through the pipeline.
    pub fn run_on(&self, render: &Rc<Shared>, data: Vec<u8>) -> Result<Product, Failure> {
        let stages = self.stages("", &render.minion.borrow().opts)?;
        let sources = SourceMap::new(self.environment, None, "");
        self.chain(render, &stages, wit::Document::Structured(wit::Data::Cbor(data)), sources)
    }

    fn chain(
        &self,
        render: &Rc<Shared>,
        stages: &[(String, String)],
        input: wit::Document,
        mut sources: Rc<SourceMap>,
    ) -> Result<Product, Failure> {
        let plugins = stages.iter().map(|(name, _)| self.plugin_for(render, name));
        let plugins = plugins.collect::<Result<Vec<_>, _>>()?;
        let mut request = Request {
            input,
            arguments: String::new(),
            context: wit::Data::Cbor(self.context.into()),
            settings: render.settings(map! { "root" => render.root }),
        };
        let (mut product, mut landmarks) = (None, vec![]);
        for (index, ((name, arguments), (plugin_name, plugin))) in
            stages.iter().zip(plugins).enumerate()
        {
            let declared = Declaration::of_renderer(name);
            request.arguments.clone_from(arguments);
            // The embedded plugins need none of this, and are in nearly every render.
            if !crate::Sandbox::is_embedded(Kind::Renderer, plugin_name) {
                request.settings =
                    render.module_settings(self.environment, map! { "renderer" => name });
            }
            let mut rendered = self.stage(render, plugin_name, plugin, &request, &sources)?;
            if render.outlines
                && declared.has_outline
                && let wit::Document::Text(text) = &request.input
            {
                rendered.landmarks.extend(outline::nested_keys(text).into_iter().map(
                    |(key, offset)| wit::Landmark {
                        key,
                        place: wit::Place::InputByte(offset as u32),
                    },
                ));
            }
            let origins = std::mem::take(&mut rendered.origins);
            let mut result = render.accept(
                rendered,
                &sources,
                if declared.warns_of_folding {
                    ProblemKind::FoldedList
                } else {
                    ProblemKind::Other
                },
            )?;
            // A stage from data to data, such as gpg, leaves the keys where they were.
            if !result.landmarks.is_empty() {
                landmarks = std::mem::take(&mut result.landmarks);
            }
            if index + 1 == stages.len() {
                product = Some(Product { landmarks, ..result });
                break;
            }
            sources = sources
                .then(if let Document::Text(text) = &result.output { text } else { "" }, origins);
            request.input = to_guest(result.output);
        }
        product.map_or_else(|| render.document(request.input).map(Product::from), Ok)
    }

    /// The plugin that is to run a renderer, with its name. That is the Python plugin for one of the
    /// root's `_renderers`, and for one of Salt's.
    fn plugin_for<'n>(
        &self,
        render: &Rc<Shared>,
        name: &'n str,
    ) -> Result<(&'n str, Plugin), Failure> {
        let caller = Caller {
            render,
            environment: self.environment,
            file: None,
            nesting: self.nesting,
            authority: self.caller,
            searches_tree: true,
        };
        let own = || Ok((name, render.plugin(Kind::Renderer, name)?));
        let is_known = name == PYTHON || render.sandbox.has(Kind::Renderer, name);
        let is_preferred =
            render.functions.standing(Callable::Renderer, name) == Standing::PrefersSalt;
        let folder = tree_modules::folder_of(Callable::Renderer);
        // An installed renderer may have been built from the very file in the tree, and has grants.
        let may_give_way = crate::Sandbox::is_embedded(Kind::Renderer, name)
            && (is_preferred || tree_modules::is_in_use(&render.view, folder, self.environment));
        // A function of the table that is run as a render is not a use of the renderer.
        if (is_known && !may_give_way) || self.pipeline.ends_with(" --call") {
            return own();
        }
        match caller.describe(Callable::Renderer, &Call::of(name), false)? {
            crate::Described::Present { .. } => {
                Ok((PYTHON, render.plugin(Kind::Renderer, PYTHON)?))
            }
            crate::Described::Absent(_) if is_known => own(),
            crate::Described::Absent(advice) => {
                let unknown = render.sandbox.unknown(Kind::Renderer, name);
                let is_of_salt = Declaration::of_renderer(name).parses_text
                    || Declaration::of_renderer(name).is_template_engine;
                let help = advice.filter(|_| is_of_salt || render.has_salt() == Ok(true));
                Err(Problem { help: help.or(unknown.help.clone()), ..unknown }.into())
            }
        }
    }

    /// Runs one stage. Templates that read different data often give the same text, which is then
    /// parsed only once.
    fn stage(
        &self,
        render: &Rc<Shared>,
        name: &str,
        plugin: Plugin,
        request: &Request,
        sources: &Rc<SourceMap>,
    ) -> Result<wit::Rendered, Failure> {
        let memo = render.memo.as_ref().and_then(|memo| match &request.input {
            wit::Document::Text(text) if Declaration::of_renderer(name).depends_only_on_text => {
                Some((memo, memo::digest(&[name.as_bytes(), text.as_bytes()])))
            }
            _ => None,
        });
        if let Some(known) = memo.and_then(|(memo, key)| memo.find_stage(&key)) {
            return Ok(known);
        }
        let authority =
            plugin.authority(&render.sandbox, render.sandbox.capabilities_of(name), self.caller);
        let calls = render.budget.host_calls();
        let mut guest = Guest::new(render, sources, self.nesting, authority);
        guest.loads_tree_modules =
            Declaration::of_renderer(name).runs == Some(GuestFunctions::OfTree);
        let rendered = guest.run_renderer(name, plugin, request)?;
        if let Some((memo, key)) = memo.filter(|_| render.budget.host_calls() == calls) {
            memo.offer_stage(key, &rendered, render);
        }
        Ok(rendered)
    }

    /// Each renderer's name and arguments.
    fn stages(&self, text: &str, opts: &Map) -> Result<Vec<(String, String)>, Problem> {
        let shebang = text.lines().next().and_then(|line| line.strip_prefix("#!"));
        let shebang =
            shebang.filter(|line| !line.starts_with('/') && self.extent != Extent::ManagedFile);
        let pipeline = match shebang.unwrap_or(self.pipeline).trim() {
            "yaml_jinja" => "jinja|yaml",
            "json_jinja" => "jinja|json",
            "yaml_mako" => "mako|yaml",
            "json_mako" => "mako|json",
            "yamlex_jinja" => "jinja|yamlex",
            other => other,
        };
        let listed = |setting, name: &str| {
            opts.get(setting).is_some_and(|names| names.one_or_many().contains(&Value::from(name)))
        };
        let stage = |stage: &str| {
            let (name, arguments) = stage.trim().split_once(' ').unwrap_or((stage.trim(), ""));
            if listed("renderer_blacklist", name)
                || (opts.flag("renderer_whitelist") && !listed("renderer_whitelist", name))
            {
                return Err(Problem::new(format!(
                    "renderer_blacklist or renderer_whitelist forbids the renderer '{name}'"
                )));
            }
            Ok((name.into(), arguments.trim().into()))
        };
        pipeline.split('|').map(stage).collect()
    }
}

pub fn to_guest(document: Document) -> wit::Document {
    match document {
        Document::Text(text) => wit::Document::Text(text),
        Document::Data(value) => wit::Document::Structured(wit::Data::Cbor(cbor::encode(&value))),
    }
}
