//! A minion's side of a run: it compiles the lowstate, and then answers the executor.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use hostctl_lowstate::{Call, Failure, Fault, Lowstate, Request, Selection, Stage};
use hostctl_minion::matcher::follow;
use hostctl_roots::{Layout, Roots, Stream};
use hostctl_sandbox::{Callable, Described, Grains, Location, Minion, Outcome, Problem};
use hostctl_value::{Map, Value, map};

use crate::compile::Secrets;
use crate::renderer::{Renderer, StateRenderer};
use crate::states::{self, Chunk, Content};
use crate::{Compile, Machine, PluginWork, Report, Site};

/// How much of a source travels at once.
const PIECE: u64 = 2 << 20;

type Detector<'a> = Box<dyn Fn() -> Result<Grains, Failure> + Send + 'a>;

/// One minion's compile while its states run. It answers what they ask of the site.
pub struct Session<'a> {
    compile: Compile<'a>,
    minion: Minion,
    detect_grains: Detector<'a>,
    chunks: Vec<Chunk>,
    /// The environments of the chunks, whose Python every state of the run sees.
    synced: Vec<String>,
    /// The sources that have pieces left, by chunk and URL. One that is replaced meanwhile stays whole.
    streams: RefCell<HashMap<(Option<usize>, String), Stream>>,
}

impl<'a> Session<'a> {
    /// Starts a session. The minion's pillar is empty until [`Session::load_pillar`].
    pub fn new(compile: Compile<'a>, detect_grains: Detector<'a>) -> Session<'a> {
        let compile = Compile { is_on_target: true, ..compile };
        Session {
            minion: compile.minion.clone(),
            compile,
            detect_grains,
            chunks: vec![],
            synced: vec![],
            streams: RefCell::default(),
        }
    }

    pub fn load_pillar(&mut self) -> Result<(), Report> {
        self.minion = self.compile.with_pillar()?;
        Ok(())
    }

    /// Adds the custom grains, which [`Session::load_pillar`] does too.
    pub fn load_grains(&mut self) -> Result<(), Report> {
        self.minion.grains = self.compile.known_grains()?;
        Ok(())
    }

    pub fn compile(&self) -> &Compile<'a> {
        &self.compile
    }

    pub fn opts(&self) -> &Map {
        &self.minion.opts
    }

    /// The stack size that a thread needs to call [`Session::answer`].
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

    /// Compiles the states as far as `stage`, to be shown and not run.
    pub fn show(&self, names: &[String], stage: Stage) -> Result<Value, Report> {
        self.compile.states_of(self.minion.clone(), names, |renderer, tops| {
            states::compile(renderer, names, tops, stage)
        })
    }

    /// The minion with all its grains, and if wanted its pillar.
    pub fn minion_data(&mut self, with_pillar: bool) -> Result<Minion, Report> {
        if with_pillar {
            self.load_pillar()?;
            return Ok(self.minion.clone());
        }
        Ok(Minion { grains: self.compile.grains()?, ..self.minion.clone() })
    }

    /// Compiles the selected states for a run, and keeps their chunks to answer requests about.
    pub fn lowstate(
        &mut self,
        Selection { names, excluded, id, single, given }: &Selection,
    ) -> Result<Lowstate, Report> {
        if let Some((function, arguments)) = single {
            return Ok(self.single(function, arguments));
        }
        let mut lowstate;
        (self.chunks, lowstate) =
            self.compile.states_of(self.minion.clone(), names, |renderer, tops| match given {
                Some(given) => states::given_for_run(renderer, given),
                None => states::for_run(renderer, names, tops, excluded),
            })?;
        let environments: BTreeSet<_> =
            self.chunks.iter().map(|chunk| chunk.field("__env__")).collect();
        self.synced = environments.into_iter().collect();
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
        Lowstate::of_one(self.add_chunk(function, arguments, None).1)
    }

    /// Keeps a chunk that no SLS has, and gives its index and its data. If a state has called for it,
    /// it is of that one's SLS and environment.
    pub fn add_chunk(
        &mut self,
        function: &str,
        arguments: &Map,
        caller: Option<usize>,
    ) -> (usize, Map) {
        let (module, function) = function.split_once('.').unwrap_or((function, ""));
        let caller = caller.map(|index| &self.chunks[index]);
        let of_caller = |key| caller?.data.get(key).filter(|value| value.is_truthy()).cloned();
        let environment = of_caller("saltenv").or(of_caller("__env__"));
        let mut data = arguments.clone();
        let own_environment = data.remove("__env__");
        data.extend(map! {
            "state" => module,
            "fun" => function,
            "__id__" => arguments.get("name").cloned(),
            "__env__" => environment.or(own_environment).unwrap_or(self.environment().into()),
        });
        data.extend(of_caller("__sls__").map(|sls| ("__sls__", sls)));
        let place = caller.map_or(Location::file(self.environment(), ""), |own| own.place.clone());
        self.chunks.push(Chunk {
            data: data.clone(),
            sls_file: place.clone().into(),
            place,
            aliases: Default::default(),
            name_number: 0,
        });
        (self.chunks.len() - 1, data)
    }

    /// Gives a chunk the arguments that its slots have made.
    pub fn replace_chunk(&mut self, index: usize, data: Map) {
        self.chunks[index].data = data;
    }

    /// What keeps the templates of these chunks from rendering, on any machine.
    pub fn unsupported_in_templates(&self, chunks: impl Iterator<Item = usize>) -> Vec<Report> {
        let chunks = chunks.map(|index| &self.chunks[index]);
        states::trial::unsupported(&self.renderer(), chunks)
    }

    /// Whether a plugin may have this name. None is started.
    pub fn has_provider(&self, kind: Callable, name: &str) -> Result<bool, Report> {
        let renderer = self.renderer();
        let outcome = renderer
            .run_with(&self.synced, |render| render.has_provider(self.environment(), kind, name));
        Ok(Value::from(outcome.map_err(|problem| renderer.report(problem))?.output).is_truthy())
    }

    /// Why nothing has a name for which there is no provider, and how to get it.
    pub fn advice(&self, kind: Callable, name: &str) -> Option<String> {
        match self.renderer().describe(self.environment(), kind, &Call::of(name)) {
            Ok(Described::Absent(advice)) => advice,
            _ => None,
        }
    }

    /// Prepares a call of a module that has the whole target, and nothing of the controller's.
    pub fn plugin_work(&mut self) -> PluginWork {
        self.adopt_grain_changes();
        let (site, mut minion) = (self.compile.site, self.minion.clone());
        let mut sandbox = site.caches.for_states.clone();
        if matches!(self.compile.machine, Machine::Here) {
            let all = site.config.all_settings().into_iter().chain(Map::clone(&minion.opts));
            minion.opts = Arc::new(all.collect());
        } else {
            sandbox = sandbox.with_grants([]);
        }
        let functions = Renderer { minion: minion.clone(), ..self.renderer() }.functions();
        PluginWork {
            sandbox,
            root: site.roots.states.clone(),
            minion,
            functions,
            synced: self.synced.clone(),
        }
    }

    /// The value of such a call. Its warnings are kept.
    pub fn conclude(&self, outcome: Result<Outcome, Problem>) -> Result<Value, Report> {
        let renderer = self.renderer();
        let Outcome { output, warnings, .. } =
            outcome.map_err(|problem| renderer.report(problem))?;
        warnings.into_iter().for_each(|warning| renderer.warn(warning));
        Ok(output.into())
    }

    pub fn environment(&self) -> &str {
        self.compile.site.config.name("saltenv").unwrap_or("base")
    }

    /// What a state may be called where no secret may go. That is its ID if the SLS file has it
    /// word for word, since the state root is not secret, and otherwise its line.
    pub fn public_name(&self, id: &str) -> String {
        let is_named = |chunk: &&Chunk| {
            let own = chunk.field("__id__");
            own == id || Some(&*own) == id.strip_prefix("listener_")
        };
        let Some(chunk) = self.chunks.iter().find(is_named) else { return "(unnamed)".into() };
        let Location { environment, path, line } = &chunk.place;
        let file = self.renderer().view().read(environment, path).ok().flatten();
        let has_id = |text: &[u8]| String::from_utf8_lossy(text).contains(&chunk.field("__id__"));
        if file.is_some_and(|file| has_id(&file.content)) {
            id.into()
        } else {
            format!("({path}:{line})")
        }
    }

    /// Turns a fault from the executor into a report with the state's file and line.
    pub fn explain(&self, Fault { chunk, what, help, .. }: Fault) -> Report {
        self.renderer().report(self.chunks[chunk].fault(what).with_help(help))
    }

    /// Answers a request from the executor. `chunk` is the index of the state that asks, if one
    /// does.
    pub fn answer(&mut self, chunk: Option<usize>, request: Request) -> Result<Value, Failure> {
        self.adopt_grain_changes();
        match request {
            Request::SetGrain { name, value } => {
                self.compile.grain_changes.set(name, value);
                self.adopt_grain_changes();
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

    /// Makes the grains that have been set the minion's own.
    fn adopt_grain_changes(&mut self) {
        let changes = self.compile.grain_changes.clone();
        for minion in [&mut self.minion, &mut self.compile.minion] {
            *minion = changes.applied_to(minion);
        }
        changes.clear();
    }

    fn reload(&mut self, grains: bool, pillar: bool) -> Result<(), Failure> {
        if grains {
            let id = self.compile.minion.grains.get("id").map(|id| ("id", id.clone()));
            let detected = Arc::new((self.detect_grains)()?);
            self.compile.minion.grains = detected.overlaid(&[], id.into_iter().collect()).into();
            self.compile.custom_grains.take();
            self.minion.grains = self.compile.grains().map_err(Failure::new)?;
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
        index: Option<usize>,
        request: Request,
    ) -> Result<Value, Problem> {
        let chunk = || {
            index
                .and_then(|index| self.chunks.get(index))
                .ok_or_else(|| Problem::new("only a state can ask for a file"))
        };
        let locate = |url: &str| {
            let location = match index {
                Some(_) => Content { renderer, chunk: chunk()?, accumulated: None }.locate(url),
                None => states::locate(url, self.environment()),
            };
            location.ok_or_else(|| Problem::new("that is not a salt:// URL"))
        };
        let found =
            |table: &Map, path: &str| follow(table, path, ":").cloned().into_iter().collect();
        match request {
            Request::Setting { name } => {
                let is_here = matches!(self.compile.machine, Machine::Here);
                Ok(crate::render_tree::setting(
                    &self.compile.site.config,
                    is_here,
                    &self.minion,
                    &name,
                ))
            }
            Request::Pillar { path } => Ok(found(&self.minion.pillar, &path)),
            Request::Grain { path } => Ok(found(self.minion.grains.enough_for(&path), &path)),

            // A state needs no grant for these, so its call bypasses the sandbox.
            Request::Call { call }
                if let Some(function) = hostctl_modules::table::function(&call.function)
                    && crate::daemon::takes(self.compile.daemon.as_deref(), function) =>
            {
                let answer = renderer.functions().ask_daemon(function, call)?;
                answer.warning.into_iter().for_each(|words| renderer.warn(Problem::new(words)));
                Ok(hostctl_lowstate::Returned::from(answer.value).into_answer())
            }
            Request::Call { call } => {
                let outcome = renderer.run(|render| render.call(self.environment(), call))?;
                Ok(outcome.output.into())
            }
            Request::File { url, offset } => {
                let Location { environment, path, .. } = locate(&url)?;
                let mut streams = self.streams.borrow_mut();
                let open = || renderer.view().open(&environment, &path).map_err(Problem::new);
                let key = (index, url);
                let stream = if offset == 0 { open()? } else { streams.remove(&key) };
                let Some(mut stream) = stream else { return Ok(Value::Null) };
                let failed = |cause| Problem::new(format!("cannot read '{path}': {cause}"));
                let (content, size) =
                    (stream.piece(offset, PIECE).map_err(failed)?, stream.size as i64);
                let answer = map! { "content" => Value::Bytes(content), "mode" => stream.mode, "size" => size };
                streams
                    .extend((offset.saturating_add(PIECE) < stream.size).then_some((key, stream)));
                Ok(answer.into())
            }
            Request::Listing { url, keep_links } => {
                states::listing(renderer.view(), locate(&url)?, keep_links).map_err(Problem::new)
            }
            Request::Contents { accumulated } => {
                let content =
                    Content { renderer, chunk: chunk()?, accumulated: accumulated.as_ref() };
                match content.inline().map_err(Problem::new)?.unwrap_or_default() {
                    Value::Str(text) => content.render_inline(text),
                    bytes_or_null => Ok(bytes_or_null),
                }
            }
            // A target wrote this template, so it must reach neither the tree nor the site's keys.
            Request::Template { url, text: Some(text), name, accumulated }
                if matches!(self.compile.machine, Machine::Elsewhere(_)) =>
            {
                let empty = Roots::open(&Layout::default()).map_err(Problem::new)?;
                let compile = &self.compile.with_secrets(Secrets::Withheld);
                let renderer = &Renderer { compile, root: &empty.states, ..self.renderer() };
                let help =
                    "a template that comes from a target cannot import; use a salt:// source";
                Content { renderer, chunk: chunk()?, accumulated: accumulated.as_ref() }
                    .render_source(&url, Some(&text), &name)
                    .map_err(|problem| problem.with_help(help.to_owned()))
            }
            Request::RemoteStep { .. }
            | Request::PluginState { .. }
            | Request::Slot { .. }
            | Request::Defines { .. }
            | Request::DefinesRunner { .. } => Err(Problem::new("only a run can answer that")),
            Request::Template { url, text, name, accumulated } => {
                Content { renderer, chunk: chunk()?, accumulated: accumulated.as_ref() }
                    .render_source(&url, text.as_deref(), &name)
            }
            Request::SetGrain { .. } | Request::Reload { .. } => {
                unreachable!("`answer` deals with these")
            }
        }
    }
}
