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
use std::path::PathBuf;
use std::sync::Arc;

pub use functions::host_functions;
use hostctl_capabilities::{Capabilities, Keyring};
use hostctl_config::{Config, Source};
use hostctl_data::glob;
use hostctl_data::regex::{Flags, Regex};
use hostctl_roots::{Ignore, Layout, OpenError, Roots};
pub use hostctl_sandbox::Grains;
use hostctl_sandbox::{Minion, Problem, Sandbox, SandboxError};
use hostctl_value::{Map, Value};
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
    /// One for each of [`sources`], like the granted roots.
    capabilities: Vec<Arc<Capabilities>>,
}

impl Site {
    /// It must be used on a thread with a stack of [`Site::stack_size`].
    pub fn open(config: Config) -> Result<Site, SiteError> {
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
        let keyring = Arc::new(Keyring::new(config.gpg_keydir.clone()));
        let granted =
            |name: &str, grants| Capabilities::new(name, grants, &config.limits, keyring.clone());
        let renderers = config.grants.iter().map(|(name, grants)| granted(name, grants.clone()));
        let sandbox =
            Sandbox::new(config.limits, 1)?.with_plugins(config.plugins.clone(), renderers);
        let capabilities = sources(&config)
            .map(|source| granted(&source.name, source.grants.clone()).into())
            .collect();
        Ok(Site { sandbox, roots, capabilities, config: Arc::new(config) })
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
        Compile { site: self, minion, overrides, warnings: RefCell::default(), is_on_target: false }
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
    /// Whether the minion is the machine at hand, which state renders may then look at.
    is_on_target: bool,
}

impl Compile<'_> {
    pub fn pillar(&self, names: &[String]) -> Result<Map, Report> {
        Ok(pillar::compile(self, names, false)?.data)
    }

    /// The pillar SLS that the top file gives the minion, by environment.
    pub fn pillar_top(&self) -> Result<Map, Report> {
        pillar::top_only(self)
    }

    /// What Jinja makes of each pillar SLS.
    pub fn pillar_text(&self, names: &[String]) -> Result<Map, Report> {
        Ok(pillar::compile(self, names, true)?.texts)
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
