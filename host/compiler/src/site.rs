//! A configuration with its trees open.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostctl_capabilities::{Capabilities, Keyring};
use hostctl_config::{Backend, Config, Source};
use hostctl_data::glob;
use hostctl_data::regex::{Flags, Regex};
use hostctl_roots::{Commit, Environments, Ignore, Layer, Layout, OpenError, Repository, Roots};
use hostctl_sandbox::{Memos, Sandbox, SandboxError};
use hostctl_value::Map;

use crate::git::Repositories;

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
    #[error("{0}")]
    Git(String),
}

pub struct Site {
    pub(crate) config: Arc<Config>,
    pub(crate) roots: Roots,
    /// One for each of [`sources`], like the granted roots.
    pub(crate) capabilities: Vec<Arc<Capabilities>>,
    pub(crate) lasting: Arc<Lasting>,
    revision: Option<String>,
}

/// What a site keeps when it is opened again.
pub(crate) struct Lasting {
    pub sandbox: Sandbox,
    pub memos: Memos,
    keyring: Arc<Keyring>,
    repositories: Repositories,
}

pub fn sources(config: &Config) -> impl Iterator<Item = &Source> {
    config.external_pillars.iter().chain(&config.master_tops)
}

impl Site {
    /// It must be used on a thread with a stack of [`Site::stack_size`]. `threads` is how many may
    /// compile at once. With a `revision`, the directories in a repository are as they were then.
    pub fn open(
        config: Config,
        threads: usize,
        revision: Option<String>,
    ) -> Result<Site, SiteError> {
        let keyring = Arc::new(Keyring::new(config.gpg_keydir.clone()));
        let renderers = config.grants.iter().map(|(name, grants)| {
            Capabilities::new(name, grants.clone(), &config.limits, keyring.clone())
        });
        let sandbox =
            Sandbox::new(config.limits, threads)?.with_plugins(config.plugins.clone(), renderers);
        let (memos, repositories) =
            (Memos::new(config.limits.reuse), Repositories::new(config.limits.wait_time));
        Site::open_in(
            Arc::new(Lasting { sandbox, memos, keyring, repositories }),
            config.into(),
            revision,
        )
    }

    /// The trees as they are now, with some settings changed.
    pub fn reopen(&self, settings: Map) -> Result<Site, SiteError> {
        Site::open_in(
            self.lasting.clone(),
            self.config.with(settings)?.into(),
            self.revision.clone(),
        )
    }

    /// The same site at another revision. Renders that the two have in common can be reused.
    pub fn at(&self, revision: Option<String>) -> Result<Site, SiteError> {
        Site::open_in(self.lasting.clone(), self.config.clone(), revision)
    }

    fn open_in(
        lasting: Arc<Lasting>,
        config: Arc<Config>,
        revision: Option<String>,
    ) -> Result<Site, SiteError> {
        let commit =
            revision.as_ref().map(|revision| commit_named(&config, revision)).transpose()?;
        let planner = Planner { config: &config, repositories: &lasting.repositories, commit };
        let roots = Roots::open(&planner.layout()?)?;
        let granted = |source: &Source| {
            Capabilities::new(
                &source.name,
                source.grants.clone(),
                &config.limits,
                lasting.keyring.clone(),
            )
        };
        let capabilities = sources(&config).map(|source| granted(source).into()).collect();
        Ok(Site { roots, capabilities, config, lasting, revision })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn stack_size(config: &Config) -> usize {
        Sandbox::stack_size(&config.limits)
    }

    /// About remotes that could not be fetched.
    pub fn take_warnings(&self) -> Vec<String> {
        self.lasting.repositories.take_warnings()
    }
}

/// Of the repository that the current directory is in, or else the first root that is in one.
fn commit_named(config: &Config, revision: &str) -> Result<Commit, SiteError> {
    let layers =
        config.file_roots.iter().chain(&config.pillar_roots).flat_map(|(_, layers)| layers);
    let directories: Vec<_> = layers.filter_map(hostctl_config::Layer::directory).collect();
    for start in
        [Path::new(".")].into_iter().chain(directories.iter().copied()).filter(|path| path.exists())
    {
        let repository = Repository::around(start)?;
        if let Some(repository) =
            repository.filter(|found| directories.iter().any(|path| found.holds(path)))
        {
            let missing = || SiteError::Git(format!("the repository has no revision '{revision}'"));
            return repository.commit(revision).ok_or_else(missing);
        }
    }
    Err(SiteError::Git(format!(
        "'{revision}' is no revision, because no root is in a git repository"
    )))
}

struct Planner<'a> {
    config: &'a Config,
    repositories: &'a Repositories,
    commit: Option<Commit>,
}

impl Planner<'_> {
    fn layout(&self) -> Result<Layout, SiteError> {
        let config = self.config;
        // Each granted directory is an environment of that name.
        let granted = |source: &Source| {
            let named =
                |path: &PathBuf| (path.to_string_lossy().into(), vec![self.directory(path)]);
            source.grants.files.iter().map(named).collect()
        };
        Ok(Layout {
            states: self.states()?,
            pillar: self.environments(&config.pillar_roots)?,
            granted: sources(config).map(granted).collect(),
            git_pillars: sources(config)
                .map(|source| self.git_pillars(source))
                .collect::<Result<_, _>>()?,
            follow_links_into: config
                .list("follow_links_into")
                .into_iter()
                .map(PathBuf::from)
                .collect(),
            ignore: ignored_files(config)?,
            max_file_size: config.limits.file as u64,
        })
    }

    fn directory(&self, path: &Path) -> Layer {
        let then = self.commit.as_ref().and_then(|commit| commit.version_of(path));
        then.map_or_else(|| Layer::Directory(path.into()), Layer::Git)
    }

    fn environments(
        &self,
        given: &[(String, Vec<hostctl_config::Layer>)],
    ) -> Result<Environments, SiteError> {
        let layer = |layer: &hostctl_config::Layer| match layer {
            hostctl_config::Layer::Directory(path) => Ok(self.directory(path)),
            hostctl_config::Layer::Git(revision) => {
                self.repositories.require(revision).map(Layer::Git)
            }
        };
        let layers = |layers: &[_]| layers.iter().map(layer).collect::<Result<_, _>>();
        given.iter().map(|(name, given)| Ok((name.clone(), layers(given)?))).collect()
    }

    fn states(&self) -> Result<Environments, SiteError> {
        let mut all = indexmap::IndexMap::<String, Vec<Layer>>::new();
        let mut known: Vec<_> =
            self.config.file_roots.iter().map(|(name, _)| name.clone()).collect();
        known.extend(self.config.name("saltenv").map(String::from));
        let mut remotes = Vec::new();
        for gitfs in &self.config.gitfs {
            let repository = self.repositories.open(&gitfs.remote)?;
            let [branches, tags] = ["heads", "tags"].map(|kind| repository.references(kind));
            let own = gitfs.environments(branches.clone(), tags.clone(), &[]);
            known.extend(own.into_iter().map(|(name, _)| name));
            remotes.push((gitfs, branches, tags));
        }
        for backend in &self.config.backends {
            if *backend == Backend::Roots {
                for (name, layers) in self.environments(&self.config.file_roots)? {
                    all.entry(name).or_default().extend(layers);
                }
                continue;
            }
            for (gitfs, branches, tags) in &remotes {
                for (name, revision) in gitfs.environments(branches.clone(), tags.clone(), &known) {
                    if let Some(subtree) = self.repositories.subtree(&revision)? {
                        all.entry(name).or_default().push(Layer::Git(subtree));
                    }
                }
            }
        }
        Ok(all.into_iter().collect())
    }

    /// Each that is not mounted has its own top file, and can include from the others.
    fn git_pillars(&self, source: &Source) -> Result<Vec<Environments>, SiteError> {
        let layers =
            source.git.iter().map(|each| self.repositories.require(&each.revision).map(Layer::Git));
        let layers: Vec<_> =
            source.git.iter().zip(layers.collect::<Result<Vec<_>, _>>()?).enumerate().collect();
        let with_tops = layers.iter().filter(|(_, (each, _))| each.revision.mountpoint.is_empty());
        let root = |(index, (own, layer)): &(usize, (&hostctl_config::git::GitPillar, Layer))| {
            let others = layers.iter().filter(|(other, (each, _))| {
                self.config.git_pillar_includes
                    && other != index
                    && each.environment == own.environment
            });
            let others = others.map(|(_, (_, layer))| layer);
            vec![(own.environment.clone(), [layer].into_iter().chain(others).cloned().collect())]
        };
        Ok(with_tops.map(root).collect())
    }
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
