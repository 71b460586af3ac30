//! What a compile can be asked for. In each method, `names` are SLS names to use in place of the
//! top file's.

use std::path::Path;
use std::sync::Arc;

use hostctl_lowstate::Stage;
use hostctl_minion::MinionData;
use hostctl_minion::matcher::{MatchError, Matcher, Sight};
use hostctl_roots::{Layer, Layout, Roots};
use hostctl_sandbox::{Extent, Location, Minion, Problem};
use hostctl_value::{Map, Value};

use crate::compile::Compile;
use crate::renderer::{Renderer, StateRenderer};
use crate::report::Report;
use crate::top::Matches;
use crate::trace::Purpose;
use crate::{external, pillar, states};

/// All that a minion would be given.
pub struct Snapshot {
    pub pillar: Map,
    pub chunks: Vec<Map>,
    /// The content of files, by path. A source that is not written as it is goes by its URL.
    pub files: Map,
}

impl Compile<'_> {
    /// Compiles the minion's pillar, lowstate and files, for a comparison. It also gives the
    /// secrets that the compile met, which output must mask.
    pub fn snapshot(&self) -> (Result<Snapshot, Report>, Vec<String>) {
        let compile = self.traced(Purpose::Observe);
        (compile.everything(), compile.take_trace().secrets)
    }

    fn everything(&self) -> Result<Snapshot, Report> {
        let minion = self.with_pillar()?;
        let pillar = minion.pillar.clone();
        let (chunks, files) = self.states_of(minion, &[], |renderer, tops| {
            let chunks = states::lowstate(renderer, &[], tops)?;
            let files = states::files::every_content(renderer, &chunks)?;
            Ok((chunks.into_iter().map(|chunk| chunk.data).collect(), files))
        })?;
        Ok(Snapshot { pillar: Arc::unwrap_or_clone(pillar), chunks, files })
    }

    /// Whether a target expression selects the minion, or `None` if `by_id` is set and the id alone
    /// cannot decide.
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
                Sight::Grains if self.site.config.sources().any(|each| each.trust.is_some()) => {
                    continue;
                }
                Sight::Grains => minion.grains = self.grains()?,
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

    /// Renders one of the operator's own files, such as the roster, with the usual renderers. The
    /// file's folder is its root.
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

    /// Renders one of the reactor's files, which is a `salt://` URL or an absolute path. Outside the
    /// state root, the file's folder is its root.
    pub fn reactor_file(&self, name: &str, context: &Map) -> Result<Value, Report> {
        let states = &self.site.roots.states;
        let failed = |cause: String| {
            Report::new(Problem::new(format!("cannot read {name}: {cause}")), states)
        };
        let (own_root, path);
        let (root, file) = if let Some(url) = name.strip_prefix("salt://") {
            let (path, environment) = url.split_once("?saltenv=").unwrap_or((url, "base"));
            (states, Location::file(environment, path))
        } else {
            path = Path::new(name);
            let folder = Layer::Directory(path.parent().unwrap_or(path).into());
            let layout = Layout {
                states: vec![("base".into(), vec![folder])],
                max_file_size: self.site.config.limits.file as u64,
                is_confined: self.site.caches.is_confined,
                ..Layout::default()
            };
            own_root = Roots::open(&layout).map_err(|cause| failed(cause.to_string()))?.states;
            (
                &own_root,
                Location::file("base", &path.file_name().unwrap_or_default().to_string_lossy()),
            )
        };
        let renderer = Renderer { compile: self, root, minion: self.minion.clone() };
        let pipeline = self.site.config.name("renderer").unwrap_or("jinja|yaml");
        let outcome = renderer.run(|render| render.file(&file, pipeline, context, Extent::Data));
        Ok(outcome.map_err(|problem| renderer.report(problem))?.output.into())
    }

    pub fn pillar(&self, names: &[String]) -> Result<Map, Report> {
        Ok(pillar::compile(self, names, false)?.data)
    }

    /// Compiles the minion's pillar or its states as far as `stage`.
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

    /// The minion, with its pillar and its trusted facts.
    pub fn with_pillar(&self) -> Result<Minion, Report> {
        if let Some(delivery) = &self.site.caches.delivery {
            let [saltenv, pillarenv] =
                ["saltenv", "pillarenv"].map(|key| self.site.config.name(key));
            let (grains, overrides) = (self.grains()?, &self.overrides);
            let inputs =
                crate::PillarInputs { grains: grains.all(), overrides, saltenv, pillarenv };
            let MinionData { pillar, grains, tops } = (delivery.fetch)(inputs)
                .map_err(|cause| Report::new(Problem::new(cause), &self.site.roots.pillar))?;
            *delivery.tops.lock() = tops;
            return Ok(Minion {
                grains: Arc::new(grains.into()),
                pillar: pillar.into(),
                opts: self.minion.opts.clone(),
            });
        }
        let pillar::Compiled { data, grains, .. } = pillar::compile(self, &[], false)?;
        Ok(Minion { grains, pillar: Arc::new(data), opts: self.minion.opts.clone() })
    }

    /// Gives `work` a state renderer for `minion`, and what `master_tops` says unless there are
    /// `names`.
    pub fn states_of<T>(
        &self,
        minion: Minion,
        names: &[String],
        work: impl FnOnce(&StateRenderer, Matches) -> Result<T, Problem>,
    ) -> Result<T, Report> {
        let tops =
            if names.is_empty() { external::master_tops(self, &minion)? } else { Matches::new() };
        let renderer = Renderer {
            compile: self,
            root: &self.site.roots.states,
            minion: self.grain_changes.applied_to(&minion),
        };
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

    /// Says whose pillar this is, and which entries of the top file gave it.
    pub fn pillar_origin(&self) -> String {
        let compile = self.traced(Purpose::Observe);
        _ = crate::pillar::top_only(&compile);
        let matched = compile.take_trace().entries.into_iter().filter(|entry| entry.is_match);
        let shown = matched.map(|entry| {
            format!("'{}' in {} ({})", entry.expression, entry.environment, entry.names.join(", "))
        });
        let shown = Some(shown.collect::<Vec<_>>().join("; ")).filter(|shown| !shown.is_empty());
        format!(
            "pillar was compiled for the id '{}', which matched {}",
            self.id(),
            shown.unwrap_or("no entry of its top file".into())
        )
    }

    /// What a server gives a minion that renders its own states.
    pub fn minion_data(&self) -> Result<MinionData, Report> {
        let minion = self.with_pillar()?;
        let tops = crate::top::shown(&external::master_tops(self, &minion)?);
        Ok(MinionData {
            pillar: Map::clone(&minion.pillar),
            grains: minion.grains.all().clone(),
            tops,
        })
    }
}
