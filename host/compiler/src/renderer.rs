//! Renders files of one root for one minion.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hostctl_config::Config;
use hostctl_lowstate::Call;
use hostctl_minion::matcher::Matcher;
use hostctl_roots::{Kind, Pillar, Root, States, View};
use hostctl_sandbox::{
    Callable, Described, Document, Extent, Location, Minion, Outcome, Problem, Read, Render,
    RenderOptions, SEPARATOR,
};
use hostctl_value::{Map, Value};

use crate::compile::Secrets;
use crate::functions::HostFunctions;
use crate::mine::view::MineView;
use crate::sls::Sls;
use crate::stores::Stores;
use crate::trace::Purpose;
use crate::{Compile, Report};

/// A renderer of the state root.
pub type StateRenderer<'a> = Renderer<'a, States>;
/// A renderer of a pillar root.
pub type PillarRenderer<'a> = Renderer<'a, Pillar>;

/// A handler of faults, which returns `Ok` if the compile should go on.
pub(crate) type Tolerate<'a> = &'a dyn Fn(Problem) -> Result<(), Problem>;

/// Renders the files of one root for one minion.
pub struct Renderer<'a, K> {
    pub compile: &'a Compile<'a>,
    pub root: &'a Root<K>,
    pub minion: Minion,
}

/// A rendered SLS or top file.
#[derive(Clone)]
pub struct RenderedSls {
    pub data: Map,
    pub aliases: Arc<Value>,
    /// Whether the result is kept for reuse, so that other compiles may be given it too.
    pub is_kept: bool,
    file: Arc<Location>,
    landmarks: Arc<HashMap<String, Location, RandomState>>,
}

impl RenderedSls {
    /// Whether both are one kept result. Each result has landmarks of its own.
    pub(crate) fn is_same_result(&self, other: &RenderedSls) -> bool {
        Arc::ptr_eq(&self.landmarks, &other.landmarks)
    }

    /// Whether both have their keys written in the same places.
    pub(crate) fn has_same_places(&self, other: &RenderedSls) -> bool {
        self.landmarks == other.landmarks
    }

    /// Where a top-level key was written.
    pub fn place_of(&self, key: &str) -> Location {
        self.landmarks.get(key).unwrap_or(&self.file).clone()
    }

    /// Where a nested key was written, or else the nearest key above it that has a landmark.
    pub fn place_of_path(&self, path: &[String]) -> Location {
        let mut known = (1..=path.len())
            .rev()
            .filter_map(|depth| self.landmarks.get(&path[..depth].join(SEPARATOR)));
        known.next().unwrap_or(&self.file).clone()
    }
}

impl<K: Kind> Renderer<'_, K> {
    pub fn config(&self) -> &Config {
        &self.compile.site.config
    }

    pub fn view(&self) -> &View {
        self.root.view()
    }

    pub fn matcher(&self) -> Matcher<'_> {
        Matcher::new(&self.minion)
    }

    pub fn report(&self, problem: Problem) -> Report {
        Report::new(problem, self.root)
    }

    /// A place as a person reads it: `file:line`.
    pub fn shown(&self, place: &Location) -> String {
        let report = self.report(Problem::default().at([place.clone()]));
        report.place().map(|(file, line)| format!("{file}:{line}")).unwrap_or_default()
    }

    pub fn warn(&self, problem: Problem) {
        self.compile.warn(self.report(problem));
    }

    /// Notes the fault and goes on if the compile is a check. Any other compile gets it as an
    /// error.
    pub fn tolerate(&self, problem: Problem) -> Result<(), Problem> {
        if self.compile.note(|trace| trace.is_check()) != Some(true) {
            return Err(problem);
        }
        let report = self.report(problem);
        self.compile.note(|trace| trace.faults.push(report));
        Ok(())
    }

    /// The environment of a render that has no file.
    pub fn environment(&self) -> &str {
        self.config().name("saltenv").unwrap_or("base")
    }

    /// Whether a template of this root could call a function of this name.
    pub fn has_function(&self, name: &str) -> Result<bool, Problem> {
        let outcome = self.run(|render| render.has_function(self.environment(), name))?;
        Ok(Value::from(outcome.output).is_truthy())
    }

    /// What the plugins say of a call that is yet to be made.
    pub fn describe(
        &self,
        environment: &str,
        kind: Callable,
        call: &Call,
    ) -> Result<Described, Problem> {
        Ok(Value::from(self.run(|render| render.describe(environment, kind, call))?.output).into())
    }

    /// Whether a plugin may have this name. None is started.
    pub fn has_provider(
        &self,
        environment: &str,
        kind: Callable,
        name: &str,
    ) -> Result<bool, Problem> {
        let outcome = self.run(|render| render.has_provider(environment, kind, name))?;
        Ok(Value::from(outcome.output).is_truthy())
    }

    /// The functions of a render of this root.
    pub(crate) fn functions(&self) -> HostFunctions {
        let site = self.compile.site;
        // In pillar, a trusted fact must not give way to a grain that a template has set.
        let grain_changes =
            if K::SECRET { Default::default() } else { self.compile.grain_changes.clone() };
        // A job reads the state root, which a render of any other root must not be able to do.
        let is_state_root = std::ptr::eq(self.view(), site.roots.states.view());
        HostFunctions {
            grain_changes,
            jobs: self.compile.jobs.clone().filter(|_| is_state_root),
            daemon: self.compile.daemon.clone(),
            config: site.config.clone(),
            view: self.view().clone(),
            minion: self.minion.clone(),
            is_secret: K::SECRET,
            may_probe: self.compile.is_on_target && !K::SECRET,
            machine: self.compile.machine.clone(),
            runners: self.compile.runners.clone(),
            mine: Box::new(MineView::of(self.compile)),
            stores: Stores::of(self.compile),
            salts_state: None,
            run: None,
        }
    }

    /// Gives `work` a fresh render, and keeps its warnings.
    pub fn run(
        &self,
        work: impl FnOnce(Render) -> Result<Outcome, Problem>,
    ) -> Result<Outcome, Problem> {
        self.run_with(&[], work)
    }

    /// As [`Renderer::run`], with the Python of the `synced` environments too.
    pub(crate) fn run_with(
        &self,
        synced: &[String],
        work: impl FnOnce(Render) -> Result<Outcome, Problem>,
    ) -> Result<Outcome, Problem> {
        let (site, functions) = (self.compile.site, self.functions());
        let minion = functions.grain_changes.applied_to(&self.minion);
        let options = RenderOptions {
            reuse: self.compile.reuses.then(|| (&site.caches.memos, &*site.config.digest)),
            parsed: self.compile.keeps_parsed.then_some(&site.caches.memos),
            // A comparison renders each minion twice.
            expects_repeat: self.compile.note(|trace| trace.purpose == Purpose::Observe)
                == Some(true),
            outlines: self.compile.note(|trace| trace.purpose != Purpose::Observe) == Some(true),
            given_secrets: self.compile.secrets,
            supervisor: self.compile.supervisor.as_ref(),
            synced,
            run: None,
        };
        let sandbox = if K::SECRET { &site.caches.sandbox } else { &site.caches.for_states };
        let ungranted =
            (self.compile.secrets == Secrets::Withheld).then(|| sandbox.with_grants([]));
        let render = Render::new(
            ungranted.as_ref().unwrap_or(sandbox),
            self.root,
            minion,
            Box::new(functions),
            options,
        );
        let mut outcome = work(render)?;
        self.compile.charge(|| match &outcome.output {
            Document::Text(text) => text.len(),
            Document::Data(data) => hostctl_sandbox::memory_of(data),
        })?;
        self.compile.note(|trace| {
            trace.renders.push((K::NAME, outcome.reads.reads.clone()));
            trace.secrets.extend_from_slice(&outcome.reads.secrets);
        });
        outcome.warnings.drain(..).for_each(|warning| self.warn(warning));
        Ok(outcome)
    }

    fn render(&self, sls: &Sls, variables: Map, extent: Extent) -> Result<Outcome, Problem> {
        tracing::debug!("rendering {sls} of the {} root", K::NAME);
        let mut context = sls.context::<K>(self.config()).clone();
        variables.into_iter().for_each(|(name, value)| _ = context.insert(name, value));
        let pipeline = self.config().name("renderer").unwrap_or("jinja|yaml");
        self.run(|render| render.file(&sls.file, pipeline, &context, extent)).map_err(|problem| {
            // A file that fails is still in use.
            let file = |at: &Location| {
                Read::File { environment: at.environment.clone(), path: at.path.clone() }.into()
            };
            self.compile.note(|trace| {
                trace.renders.push((K::NAME, problem.trace.iter().map(file).collect()));
                trace.has_unrendered_sls = true;
            });
            problem.about(format_args!("cannot render {sls}:"))
        })
    }

    pub(crate) fn text(&self, sls: &Sls) -> Result<Value, Problem> {
        Ok(self.render(sls, Map::new(), Extent::Text)?.output.into())
    }

    pub(crate) fn render_sls(&self, sls: &Sls, variables: Map) -> Result<RenderedSls, Problem> {
        RenderedSls::of(sls, self.render(sls, variables, Extent::Data)?)
    }

    /// Renders the text of an SLS that is given as an argument. Data is taken as it is.
    pub fn render_given(&self, sls: &Sls, given: &Value) -> Result<RenderedSls, Problem> {
        let (data, file) = (given.as_map().cloned(), sls.file.clone());
        if let Some(data) = data {
            return Ok(RenderedSls {
                data,
                file,
                is_kept: false,
                aliases: Arc::default(),
                landmarks: Arc::default(),
            });
        }
        let text =
            given.as_str().ok_or_else(|| Problem::new("the states must be text or a map"))?;
        let pipeline = self.config().name("renderer").unwrap_or("jinja|yaml");
        RenderedSls::of(
            sls,
            self.run(|render| render.sls_text(self.environment(), text, pipeline))?,
        )
    }
}

impl RenderedSls {
    fn of(sls: &Sls, outcome: Outcome) -> Result<RenderedSls, Problem> {
        let Outcome { output, landmarks, aliases, is_kept, .. } = outcome;
        let data = match output {
            Document::Data(Value::Map(data)) => data,
            Document::Data(nothing) if !nothing.is_truthy() => Map::new(),
            other => {
                let message = format!(
                    "{sls} must render to a map, but it gives {}",
                    Value::from(other).kind()
                );
                return Err(Problem::new(message).at([Location::clone(&sls.file)]));
            }
        };
        Ok(RenderedSls { data, aliases, is_kept, file: sls.file.clone(), landmarks })
    }
}
