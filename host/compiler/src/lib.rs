//! Compiles a minion's pillar and states from a site's trees, rendering every file in the sandbox.

mod external;
mod functions;
mod matcher;
mod pillar;
mod renderer;
mod report;
mod session;
mod sls;
mod snippet;
mod states;
mod top;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use functions::{Hook, host_functions};
use hostctl_capabilities::{Capabilities, Keyring};
use hostctl_config::{Config, Source};
use hostctl_data::glob;
use hostctl_data::regex::{Flags, Regex};
use hostctl_roots::{Ignore, Layout, OpenError, Roots};
pub use hostctl_sandbox::Grains;
use hostctl_sandbox::{Extent, Location, Minion, Problem, Sandbox, SandboxError};
use hostctl_value::{Map, Value};
use matcher::{MatchError, Matcher, Sight};
use renderer::Renderer;
pub use report::Report;
pub use session::{Selection, Session};
use states::StateRenderer;
use top::Matches;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SiteError {
    #[error(transparent)]
    Roots(#[from] OpenError),
    #[error(transparent)]
    Config(#[from] hostctl_config::ConfigError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("the setting 'file_ignore_regex' is wrong: {0}")]
    IgnorePattern(#[from] hostctl_data::regex::RegexError),
}

/// How far states are compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Text,
    Top,
    High,
    Low,
    Files,
}

/// A configuration with its trees open.
pub struct Site {
    config: Arc<Config>,
    roots: Roots,
    sandbox: Sandbox,
    keyring: Arc<Keyring>,
    /// One for each of [`sources`], like the granted roots.
    capabilities: Vec<Arc<Capabilities>>,
}

impl Site {
    /// It must be used on a thread with a stack of [`Site::stack_size`].
    /// `threads` is how many may compile at once.
    pub fn open(config: Config, threads: usize) -> Result<Site, SiteError> {
        let sandbox = Sandbox::new(config.limits, threads)?;
        let keyring = Arc::new(Keyring::new(config.gpg_keydir.clone()));
        let renderers = config.grants.iter().map(|(name, grants)| {
            Capabilities::new(name, grants.clone(), &config.limits, keyring.clone())
        });
        let sandbox = sandbox.with_plugins(config.plugins.clone(), renderers);
        Site::open_in(sandbox, keyring, config)
    }

    /// The trees as they are now, with some settings changed.
    pub fn reopen(&self, settings: Map) -> Result<Site, SiteError> {
        Site::open_in(self.sandbox.clone(), self.keyring.clone(), self.config.with(settings)?)
    }

    fn open_in(sandbox: Sandbox, keyring: Arc<Keyring>, config: Config) -> Result<Site, SiteError> {
        let roots = Roots::open(&Layout {
            states: config.file_roots.clone(),
            pillar: config.pillar_roots.clone(),
            granted: sources(&config).map(external::directories).collect(),
            follow_links_into: config
                .list("follow_links_into")
                .into_iter()
                .map(PathBuf::from)
                .collect(),
            ignore: ignored_files(&config)?,
            max_file_size: config.limits.file as u64,
        })?;
        let granted = |source: &Source| {
            Capabilities::new(&source.name, source.grants.clone(), &config.limits, keyring.clone())
        };
        let capabilities = sources(&config).map(|source| granted(source).into()).collect();
        Ok(Site { sandbox, keyring, roots, capabilities, config: Arc::new(config) })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn stack_size(config: &Config) -> usize {
        Sandbox::stack_size(&config.limits)
    }

    /// `overrides` is pillar from the command line.
    pub fn compile_for(&self, id: &str, grains: Grains, overrides: Map) -> Compile<'_> {
        let mut opts = self.config.opts.clone();
        opts.insert("id", id);
        let minion =
            Minion { grains: Arc::new(grains), pillar: Arc::default(), opts: Arc::new(opts) };
        Compile {
            site: self,
            minion,
            overrides,
            warnings: RefCell::default(),
            is_on_target: false,
            machine: None,
            runners: None,
        }
    }
}

fn sources(config: &Config) -> impl Iterator<Item = &Source> {
    config.external_pillars.iter().chain(&config.master_tops)
}

fn ignored_files(config: &Config) -> Result<Option<Ignore>, SiteError> {
    let globs = config.list("file_ignore_glob");
    let patterns = config.list("file_ignore_regex");
    let patterns = patterns
        .iter()
        .map(|pattern| Regex::new(pattern, Flags::default()))
        .collect::<Result<Vec<_>, _>>()?;
    if globs.is_empty() && patterns.is_empty() {
        return Ok(None);
    }
    Ok(Some(Arc::new(move |path| {
        globs.iter().any(|pattern| glob::matches(pattern, path))
            || patterns
                .iter()
                .any(|pattern| pattern.search(path, 0).is_ok_and(|found| found.is_some()))
    })))
}

/// The work for one minion. In each method, `names` are SLS names to use in place of the top
/// file's.
pub struct Compile<'a> {
    site: &'a Site,
    minion: Minion,
    overrides: Map,
    warnings: RefCell<Vec<Report>>,
    /// Whether states are about to run, in which case their renders may look at the machine.
    is_on_target: bool,
    /// Where probes and commands run, if not here.
    pub machine: Option<Hook>,
    /// What answers `saltutil.runner`, in an orchestration's states.
    pub runners: Option<Hook>,
}

impl Compile<'_> {
    /// Settings that this minion's templates see over the site's.
    pub fn add_opts(&mut self, own: &Map) {
        let own = own.clone().into_iter().filter(|(key, _)| key.as_str() != Some("id"));
        Arc::make_mut(&mut self.minion.opts).extend(own);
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

    /// Says whose pillar this is, and which entries of the top file gave it.
    pub fn pillar_origin(&self) -> String {
        let entries = pillar::top_entries(self).unwrap_or_default();
        let shown = entries.iter().map(|entry| {
            format!("'{}' in {} ({})", entry.expression, entry.environment, entry.names.join(", "))
        });
        let shown = Some(shown.collect::<Vec<_>>().join("; ")).filter(|shown| !shown.is_empty());
        format!(
            "pillar was compiled for the id '{}', which matched {}",
            Matcher::new(&self.minion).id,
            shown.unwrap_or("no entry of its top file".into())
        )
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
            pillar: vec![("base".into(), vec![folder.into()])],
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
            Stage::Low | Stage::Files => {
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

    fn with_pillar(&self) -> Result<Minion, Report> {
        let pillar::Compiled { data, grains, .. } = pillar::compile(self, &[], false)?;
        Ok(Minion { grains, pillar: Arc::new(data), opts: self.minion.opts.clone() })
    }

    /// `work` is also given what `master_tops` says, unless there are `names`.
    fn states_of<T>(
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
