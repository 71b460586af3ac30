//! Turns a config's roots into layers: directories, and folders of commits.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostctl_config::git::Revision;
use hostctl_config::{Backend, Config, Source};
use hostctl_data::glob;
use hostctl_data::regex::{Flags, Regex};
use hostctl_lowstate::redact;
use hostctl_roots::{Commit, Environments, Ignore, Layer, Layout, Subtree};

use crate::caches::SiteCaches;
use crate::error::SiteError;
use crate::git;

/// Works out the [`Layout`] of a site's roots from its config.
pub struct Planner<'a> {
    config: &'a Config,
    caches: &'a SiteCaches,
    commit: Option<Commit>,
    /// The commits found so far, by remote and name. A branch may move meanwhile, and every root
    /// must see the same commit.
    resolved: RefCell<HashMap<(String, String), Option<Commit>>>,
}

impl<'a> Planner<'a> {
    pub fn new(config: &'a Config, caches: &'a SiteCaches, commit: Option<Commit>) -> Planner<'a> {
        Planner { config, caches, commit, resolved: RefCell::default() }
    }

    pub fn layout(&self) -> Result<Layout, SiteError> {
        let config = self.config;
        // Each granted directory is an environment of that name.
        let granted = |source: &Source| {
            let named =
                |path: &PathBuf| (path.to_string_lossy().into(), vec![self.directory(path)]);
            source.grants.files.iter().map(named).collect()
        };
        Ok(Layout {
            states: match &self.caches.delivery {
                Some(delivery) => delivery.states.clone(),
                None => self.states()?,
            },
            pillar: self.environments(&config.pillar_roots)?,
            granted: config.sources().map(granted).collect(),
            git_pillars: config
                .sources()
                .map(|source| self.git_pillars(source))
                .collect::<Result<_, _>>()?,
            follow_links_into: config
                .list("follow_links_into")
                .into_iter()
                .map(PathBuf::from)
                .collect(),
            ignore: ignored_files(config)?,
            max_file_size: config.limits.file as u64,
            is_confined: self.caches.is_confined,
        })
    }

    /// The folder that a revision names, or `None` if neither it nor its fallback exists.
    fn subtree(&self, revision: &Revision) -> Result<Option<Subtree>, SiteError> {
        let Revision { remote, name, fallback, root, mountpoint } = revision;
        let repository = self.caches.repositories.open(remote)?;
        // Git prefers a tag to a branch of the same name, and Salt the branch.
        let look_up = |name| {
            repository.commit(&format!("refs/heads/{name}")).or_else(|| repository.commit(name))
        };
        let find = |name| {
            let mut resolved = self.resolved.borrow_mut();
            let known = resolved.entry((remote.url.clone(), String::from(name)));
            Some((name, known.or_insert_with(|| look_up(name)).clone()?))
        };
        let found = [&**name].into_iter().chain(fallback.as_deref()).find_map(find);
        Ok(found.map(|(name, commit)| {
            let shown = Path::new(&format!("{}@{name}", redact(&remote.url))).join(root);
            Subtree { commit, root: root.clone(), mountpoint: mountpoint.clone(), shown }
        }))
    }

    fn require(&self, revision: &Revision) -> Result<Subtree, SiteError> {
        let missing =
            format!("it has no revision '{}', and no 'fallback' that exists", revision.name);
        self.subtree(revision)?.ok_or_else(|| git::failed(&revision.remote, missing))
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
            hostctl_config::Layer::Git(revision) => self.require(revision).map(Layer::Git),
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
            let repository = self.caches.repositories.open(&gitfs.remote)?;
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
                    if let Some(subtree) = self.subtree(&revision)? {
                        all.entry(name).or_default().push(Layer::Git(subtree));
                    }
                }
            }
        }
        Ok(all.into_iter().collect())
    }

    /// The roots of a `git` external pillar. Each tree that is not mounted is a root with its own
    /// top file, and can include from the others.
    fn git_pillars(&self, source: &Source) -> Result<Vec<Environments>, SiteError> {
        let layers = source.git.iter().map(|each| self.require(&each.revision).map(Layer::Git));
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
