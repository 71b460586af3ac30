//! A minion's side of a run: it compiles the lowstate, and then answers the executor.

use std::sync::Arc;

use hostctl_executor::{Call, Failure, Fault, Lowstate, Request, Step};
use hostctl_minion::matcher::follow;
use hostctl_roots::{EntryKind, Kind, Layout, Roots};
use hostctl_sandbox::{Document, Grains, Location, Minion, Problem};
use hostctl_value::{Map, Value, map};

use crate::renderer::Renderer;
use crate::states::{self, Chunk, Content, StateRenderer};
use crate::{Compile, Machine, Report, Site, Stage};

/// YAML keeps the types of keys and bytes, which JSON would lose.
const CALL: &str = "{{ salt['slsutil.serialize']('yaml', \
    {'result': salt[name](*positional, **keywords)}, sort_keys=false) }}";

/// Which states are to run.
#[derive(Clone, Default)]
pub struct Selection {
    /// SLS names, in place of the top file's.
    pub names: Vec<String>,
    /// As in an SLS's `exclude`.
    pub excluded: Vec<Value>,
    /// Only the state with this ID, and its requisites.
    pub id: Option<String>,
    /// A state function and its arguments, in place of any SLS.
    pub single: Option<(String, Map)>,
}

type Detector<'a> = Box<dyn Fn() -> Result<Grains, Failure> + Send + 'a>;

pub struct Session<'a> {
    compile: Compile<'a>,
    minion: Minion,
    detect_grains: Detector<'a>,
    chunks: Vec<Chunk>,
}

impl<'a> Session<'a> {
    /// Its pillar is empty until [`Session::load_pillar`].
    pub fn new(compile: Compile<'a>, detect_grains: Detector<'a>) -> Session<'a> {
        let compile = Compile { is_on_target: true, ..compile };
        Session { minion: compile.minion.clone(), compile, detect_grains, chunks: vec![] }
    }

    pub fn load_pillar(&mut self) -> Result<(), Report> {
        self.minion = self.compile.with_pillar()?;
        Ok(())
    }

    pub fn compile(&self) -> &Compile<'a> {
        &self.compile
    }

    pub fn opts(&self) -> &Map {
        &self.minion.opts
    }

    /// That of a thread which may call [`Session::answer`].
    pub fn stack_size(&self) -> usize {
        Site::stack_size(&self.compile.site.config)
    }

    fn renderer(&self) -> StateRenderer<'_> {
        Renderer {
            compile: &self.compile,
            root: &self.compile.site.roots.states,
            minion: self.minion.clone(),
        }
    }

    pub fn show(&self, names: &[String], stage: Stage) -> Result<Value, Report> {
        self.compile.states_of(self.minion.clone(), names, |renderer, tops| {
            states::compile(renderer, names, tops, stage)
        })
    }

    pub fn lowstate(
        &mut self,
        Selection { names, excluded, id, single }: &Selection,
    ) -> Result<Lowstate, Report> {
        if let Some((function, arguments)) = single {
            return Ok(self.single(function, arguments));
        }
        let mut lowstate;
        (self.chunks, lowstate) =
            self.compile.states_of(self.minion.clone(), names, |renderer, tops| {
                states::for_run(renderer, names, tops, excluded)
            })?;
        if let Some(id) = id {
            lowstate.keep_only(id);
            if lowstate.steps.is_empty() {
                let help = hostctl_data::suggestion(
                    id,
                    self.chunks.iter().map(|chunk| chunk.field("__id__")),
                );
                return Err(self.renderer().report(
                    Problem::new(format!("there is no state with the ID '{id}'")).with_help(help),
                ));
            }
        }
        Ok(lowstate)
    }

    fn single(&mut self, function: &str, arguments: &Map) -> Lowstate {
        let (module, function) = function.split_once('.').unwrap_or((function, ""));
        let mut data = arguments.clone();
        data.extend(map! {
            "state" => module,
            "fun" => function,
            "__id__" => arguments.get("name").cloned(),
            "__env__" => self.environment(),
        });
        let place = Location::file(self.environment(), "");
        self.chunks = vec![Chunk {
            data: data.clone(),
            sls_file: place.clone().into(),
            place,
            aliases: Default::default(),
            name_number: 0,
        }];
        Lowstate {
            chunks: vec![data],
            steps: vec![Step { chunk: 0, is_trial: false, waits_for: vec![] }],
            listeners: vec![],
        }
    }

    fn environment(&self) -> &str {
        self.compile.site.config.name("saltenv").unwrap_or("base")
    }

    /// With the state's file and line.
    pub fn explain(&self, Fault { chunk, what, help, .. }: Fault) -> Report {
        self.renderer().report(self.chunks[chunk].fault(what).with_help(help))
    }

    pub fn answer(&mut self, chunk: Option<usize>, request: Request) -> Result<Value, Failure> {
        match request {
            Request::SetGrain { name, value } => {
                for minion in [&mut self.minion, &mut self.compile.minion] {
                    minion.grains =
                        Arc::new(minion.grains.overlaid(&[], map! { &name => value.clone() }));
                }
                Ok(Value::Null)
            }
            Request::Reload { grains, pillar } => self.reload(grains, pillar).map(|()| Value::Null),
            other => {
                let renderer = self.renderer();
                self.look_up(&renderer, chunk, other)
                    .map_err(|problem| Failure::new(renderer.report(problem)))
            }
        }
    }

    fn reload(&mut self, grains: bool, pillar: bool) -> Result<(), Failure> {
        if grains {
            self.compile.minion.grains = Arc::new((self.detect_grains)()?);
            self.minion.grains = self.compile.minion.grains.clone();
        }
        if pillar {
            let roots = &self.compile.site.roots;
            roots
                .granted
                .iter()
                .map(|root| root.view())
                .chain([roots.pillar.view()])
                .for_each(|view| view.forget());
            self.load_pillar().map_err(Failure::new)?;
        }
        Ok(())
    }

    fn look_up(
        &self,
        renderer: &StateRenderer,
        chunk: Option<usize>,
        request: Request,
    ) -> Result<Value, Problem> {
        let chunk = || {
            chunk
                .and_then(|index| self.chunks.get(index))
                .ok_or_else(|| Problem::new("only a state can ask for a file"))
        };
        let locate = |url: &str| {
            let location = Content { renderer, chunk: chunk()?, accumulated: None }.locate(url);
            location.ok_or_else(|| Problem::new("that is not a salt:// URL"))
        };
        let found =
            |table: &Map, path: &str| follow(table, path, ":").cloned().into_iter().collect();
        match request {
            Request::Pillar { path } => Ok(found(&self.minion.pillar, &path)),
            Request::Grain { path } => Ok(found(self.minion.grains.enough_for(&path), &path)),
            Request::HasFunction { name } => has_function(renderer, &name),
            Request::Call { call: Call { function: name, positional, keywords } } => evaluate(
                renderer,
                CALL,
                map! { "name" => name, "positional" => positional, "keywords" => keywords },
            ),
            Request::File { url } => {
                let Location { environment, path, .. } = locate(&url)?;
                let file = renderer.view().read(&environment, &path).map_err(Problem::new)?;
                Ok(file.map(|file| map! { "content" => Value::Bytes(file.content.clone()), "mode" => file.mode }).into())
            }
            Request::Listing { url, keep_links } => {
                listing(renderer, locate(&url)?, keep_links).map_err(Problem::new)
            }
            Request::Contents { accumulated } => {
                let content =
                    Content { renderer, chunk: chunk()?, accumulated: accumulated.as_ref() };
                match content.inline().map_err(Problem::new)?.unwrap_or_default() {
                    Value::Str(text) => content.render_inline(text),
                    bytes => Ok(bytes),
                }
            }
            // A target wrote this template, so it must not be able to read the tree.
            Request::Template { url, text: Some(text), name, accumulated }
                if matches!(self.compile.machine, Machine::Elsewhere(_)) =>
            {
                let empty = Roots::open(&Layout::default()).map_err(Problem::new)?;
                let renderer = &Renderer { root: &empty.states, ..self.renderer() };
                let help =
                    "a template that comes from a target cannot import; use a salt:// source";
                Content { renderer, chunk: chunk()?, accumulated: accumulated.as_ref() }
                    .render_source(&url, Some(&text), &name)
                    .map_err(|problem| problem.with_help(help.to_owned()))
            }
            Request::Errand { .. } => Err(Problem::new("nothing here can reach another machine")),
            Request::Template { url, text, name, accumulated } => {
                Content { renderer, chunk: chunk()?, accumulated: accumulated.as_ref() }
                    .render_source(&url, text.as_deref(), &name)
            }
            Request::SetGrain { .. } | Request::Reload { .. } => {
                unreachable!("these change the session")
            }
        }
    }
}

pub fn has_function<K: Kind>(renderer: &Renderer<K>, name: &str) -> Result<Value, Problem> {
    evaluate(renderer, "result: {{ name in salt }}", map! { "name" => name })
}

/// The `result` of a template that writes YAML.
fn evaluate<K: Kind>(
    renderer: &Renderer<K>,
    template: &str,
    mut variables: Map,
) -> Result<Value, Problem> {
    let environment = renderer.config().name("saltenv").unwrap_or("base");
    variables.insert("saltenv", environment);
    let outcome =
        renderer.run(|render| render.text(environment, template, "jinja|yaml", &variables))?;
    Ok(match outcome.output {
        Document::Data(Value::Map(mut data)) => data.remove("result").unwrap_or_default(),
        _ => Value::Null,
    })
}

pub fn listing(
    renderer: &StateRenderer,
    folder: Location,
    keep_links: bool,
) -> Result<Value, hostctl_roots::ReadError> {
    let (view, environment, path) =
        (renderer.view(), &folder.environment, folder.path.trim_end_matches('/'));
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let entries = view.entries(environment, &prefix)?;
    let is_folder = |(name, kind): &(String, EntryKind)| name == path && *kind != EntryKind::File;
    if entries.is_empty() && !view.entries(environment, path)?.iter().any(is_folder) {
        return Ok(Value::Null);
    }
    let (mut links, mut listing) = (Map::new(), Map::new());
    let folders = entries
        .iter()
        .filter(|(_, kind)| *kind == EntryKind::Folder)
        .map(|(name, _)| format!("{name}/"));
    for folder in [prefix.clone()].into_iter().chain(folders).filter(|_| keep_links) {
        for (name, target) in view.links(environment, &folder)? {
            links
                .or_insert(format!("{}{name}", &folder[prefix.len()..]), map! { "link" => target });
        }
    }
    for (name, kind) in &entries {
        let kind = match kind {
            EntryKind::File => "file",
            EntryKind::Folder | EntryKind::LinkedFolder => "folder",
            EntryKind::Unreadable => "unreadable",
        };
        listing.insert(&name[prefix.len()..], kind);
    }
    listing.extend(links.clone());
    listing.retain(|name, _| {
        let name = name.to_string();
        !name.match_indices('/').any(|(end, _)| links.contains(&name[..end]))
    });
    Ok(listing.into())
}
