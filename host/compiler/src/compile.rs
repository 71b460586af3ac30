//! The work for one minion.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use hostctl_minion::matcher::{MatchError, Matcher, Sight};
use hostctl_roots::{Layer, Layout, Roots};
use hostctl_sandbox::{Extent, Grains, Location, Minion, Problem, Supervisor};
use hostctl_value::{Map, Value};

use crate::renderer::Renderer;
use crate::site::sources;
use crate::states::{self, StateRenderer};
use crate::top::Matches;
use crate::trace::{Purpose, Trace};
use crate::{Hook, Machine, Report, Site, external, pillar};

/// How far states are compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Text,
    Top,
    High,
    Low,
    /// The lowstate's `states`, and its `requisites` as two indexes and a name.
    Graph,
    Files,
}

/// All that a minion would be given.
pub struct Snapshot {
    pub pillar: Map,
    pub chunks: Vec<Map>,
    /// By path, or for a source that is not written as it is, by URL.
    pub files: Map,
    pub secrets: Vec<String>,
}

/// In each method, `names` are SLS names to use in place of the top file's.
pub struct Compile<'a> {
    pub(crate) site: &'a Site,
    pub(crate) minion: Minion,
    pub(crate) overrides: Map,
    pub(crate) warnings: RefCell<Vec<Report>>,
    pub(crate) trace: Option<RefCell<Trace>>,
    /// Whether states are about to run, in which case their renders may look at the machine.
    pub(crate) is_on_target: bool,
    /// Whether it shares results with the site's other compiles.
    pub(crate) reuses: bool,
    pub machine: Machine,
    /// What answers `saltutil.runner`, in an orchestration's states.
    pub runners: Option<Hook>,
    pub supervisor: Option<Arc<dyn Supervisor>>,
}

impl Site {
    /// `overrides` is pillar from the command line.
    pub fn compile_for(&self, id: &str, grains: Grains, overrides: Map) -> Compile<'_> {
        let mut opts = self.config.opts.clone();
        opts.insert("id", id);
        Compile {
            site: self,
            minion: Minion {
                grains: Arc::new(grains),
                pillar: Arc::default(),
                opts: Arc::new(opts),
            },
            overrides,
            warnings: RefCell::default(),
            trace: None,
            is_on_target: false,
            reuses: false,
            machine: Machine::Here,
            runners: None,
            supervisor: None,
        }
    }
}

impl Compile<'_> {
    /// The same minion, for the site as [`Site::at`] gives it.
    pub fn on<'b>(&self, site: &'b Site) -> Compile<'b> {
        let (minion, overrides) = (self.minion.clone(), self.overrides.clone());
        let (machine, runners) = (self.machine.clone(), self.runners.clone());
        let (is_on_target, reuses) = (self.is_on_target, self.reuses);
        Compile {
            site,
            minion,
            overrides,
            warnings: RefCell::default(),
            trace: None,
            is_on_target,
            reuses,
            machine,
            runners,
            supervisor: self.supervisor.clone(),
        }
    }

    pub fn id(&self) -> &str {
        Matcher::new(&self.minion).id
    }

    pub fn reusing(self, reuses: bool) -> Self {
        Compile { reuses, ..self }
    }

    /// Settings that this minion's templates see over the site's. Reuse goes by the site's.
    pub fn add_opts(&mut self, own: &Map) {
        let own = own.clone().into_iter().filter(|(key, _)| key.as_str() != Some("id"));
        Arc::make_mut(&mut self.minion.opts).extend(own);
        self.reuses = false;
    }

    pub fn snapshot(&self) -> Result<Snapshot, Report> {
        let compile = self.traced(Purpose::Watch);
        let minion = compile.with_pillar()?;
        let pillar = minion.pillar.clone();
        let (chunks, files) = compile.states_of(minion, &[], |renderer, tops| {
            let chunks = states::lowstate(renderer, &[], tops)?;
            let files = states::files::every_content(renderer, &chunks)?;
            Ok((chunks.into_iter().map(|chunk| chunk.data).collect(), files))
        })?;
        Ok(Snapshot {
            pillar: Arc::unwrap_or_clone(pillar),
            chunks,
            files,
            secrets: compile.take_trace().secrets,
        })
    }

    /// Whether a target expression selects the minion. Nothing, if `by_id` and the id cannot say.
    pub fn is_selected(
        &self,
        kind: &str,
        target: &Value,
        by_id: bool,
    ) -> Result<Option<bool>, Report> {
        let mut minion = self.minion.clone();
        for sight in [Sight::Id, Sight::Grains, Sight::Everything] {
            match sight {
                Sight::Grains if by_id => break,
                // Trusted facts go over the grains.
                Sight::Grains if sources(&self.site.config).any(|each| each.trust.is_some()) => {
                    continue;
                }
                Sight::Everything => minion = self.with_pillar()?,
                _ => {}
            }
            match Matcher::with_sight(&minion, sight).matches(kind, target) {
                Ok(is_selected) => return Ok(Some(is_selected)),
                Err(MatchError::Unseen) => {}
                Err(cause) => {
                    let problem =
                        Problem::new(format!("cannot use the target '{target}': {cause}"));
                    return Err(Report::new(problem, &self.site.roots.states));
                }
            }
        }
        Ok(None)
    }

    /// One of the operator's own files, such as the roster, through the usual renderers. Its root is
    /// its folder.
    pub fn own_file(&self, path: &Path) -> Result<Map, Report> {
        let failed = |cause: String| {
            let problem = Problem::new(format!("cannot read {}: {cause}", path.display()));
            Report::new(problem, &self.site.roots.pillar)
        };
        let real = path.canonicalize().map_err(|cause| failed(cause.to_string()))?;
        let (folder, name) = (real.parent().unwrap_or(&real), real.file_name().unwrap_or_default());
        let layout = Layout {
            pillar: vec![("base".into(), vec![Layer::Directory(folder.into())])],
            max_file_size: self.site.config.limits.file as u64,
            ..Layout::default()
        };
        let roots = Roots::open(&layout).map_err(|cause| failed(cause.to_string()))?;
        let renderer = Renderer { compile: self, root: &roots.pillar, minion: self.minion.clone() };
        let file = Location::file("base", &name.to_string_lossy());
        let pipeline = self.site.config.name("renderer").unwrap_or("jinja|yaml");
        let outcome =
            renderer.run(|render| render.file(&file, pipeline, &Map::new(), Extent::Data));
        match outcome.map_err(|problem| renderer.report(problem))?.output.into() {
            Value::Map(data) => Ok(data),
            Value::Null => Ok(Map::new()),
            other => Err(failed(format!("it must hold a map, not {}", other.kind()))),
        }
    }

    pub fn pillar(&self, names: &[String]) -> Result<Map, Report> {
        Ok(pillar::compile(self, names, false)?.data)
    }

    pub fn render(&self, is_pillar: bool, names: &[String], stage: Stage) -> Result<Value, Report> {
        match stage {
            _ if !is_pillar => self.states(names, stage),
            Stage::Text => Ok(pillar::compile(self, names, true)?.texts.into()),
            Stage::Top => pillar::top_only(self).map(Value::from),
            Stage::High => self.pillar(names).map(Value::from),
            Stage::Low | Stage::Graph | Stage::Files => {
                let problem = Problem::new("pillar has only the stages text, top and high");
                Err(Report::new(problem, &self.site.roots.pillar))
            }
        }
    }

    pub fn states(&self, names: &[String], stage: Stage) -> Result<Value, Report> {
        self.states_of(self.with_pillar()?, names, |renderer, tops| {
            states::compile(renderer, names, tops, stage)
        })
    }

    pub(crate) fn with_pillar(&self) -> Result<Minion, Report> {
        if let Some(delivery) = &self.site.lasting.delivery {
            return delivery.minion(self);
        }
        let pillar::Compiled { data, grains, .. } = pillar::compile(self, &[], false)?;
        Ok(Minion { grains, pillar: Arc::new(data), opts: self.minion.opts.clone() })
    }

    /// `work` is also given what `master_tops` says, unless there are `names`.
    pub(crate) fn states_of<T>(
        &self,
        minion: Minion,
        names: &[String],
        work: impl FnOnce(&StateRenderer, Matches) -> Result<T, Problem>,
    ) -> Result<T, Report> {
        let tops =
            if names.is_empty() { external::master_tops(self, &minion)? } else { Matches::new() };
        let renderer = Renderer { compile: self, root: &self.site.roots.states, minion };
        work(&renderer, tops).map_err(|problem| renderer.report(problem))
    }

    /// For a plugin's own tests: what a renderer makes of `input`, or without any, what the first
    /// external pillar gives.
    pub fn plugin_alone(
        &self,
        name: &str,
        pillar: Map,
        input: Option<Value>,
    ) -> Result<Value, Report> {
        let minion = Minion { pillar: Arc::new(pillar), ..self.minion.clone() };
        let Some(input) = input else { return Ok(external::pillar(self, 0, &minion)?.into()) };
        let renderer = Renderer { compile: self, root: &self.site.roots.pillar, minion };
        let outcome = renderer.run(|render| render.data(name, input));
        Ok(outcome.map_err(|problem| renderer.report(problem))?.output.into())
    }

    /// The warnings so far, each once.
    pub fn take_warnings(&self) -> Vec<Report> {
        let unique: indexmap::IndexSet<Report> = self.warnings.take().into_iter().collect();
        unique.into_iter().collect()
    }
}
