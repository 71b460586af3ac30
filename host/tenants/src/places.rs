//! Keeps each tenant's secrets, and the server's own, out of every other tenant's roots.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use hostctl_config::git::Revision;
use hostctl_config::{Config, Driver, Layer, SaltMaster, Serve};

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    /// State trees, which tenants may share.
    States,
    Pillar,
    /// Files that no render reads directly, such as keys and databases.
    Private,
}

struct Place {
    /// The tenant that owns the place, or `None` for the server's own.
    tenant: Option<String>,
    holds: Holds,
    /// The path as the config has it. For a remote, its host and path with no credentials.
    given: PathBuf,
    real: PathBuf,
}

/// The directories, files and repositories that the server and its tenants use.
#[derive(Default)]
pub struct Places {
    all: Vec<Place>,
    /// The indexes of the state trees and of the other places, by their real paths.
    states: ByPath,
    secrets: ByPath,
}

#[derive(Default)]
struct ByPath(BTreeMap<PathBuf, Vec<usize>>);

impl ByPath {
    /// The places that hold a path, or are in it.
    fn overlapping<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = usize> {
        let outer = path.ancestors().filter_map(|each| self.0.get(each));
        let later = self.0.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        let inner = later.take_while(move |(each, _)| each.starts_with(path));
        outer.chain(inner.map(|(_, indexes)| indexes)).flatten().copied()
    }
}

fn place(tenant: Option<&str>, holds: Holds, path: &Path) -> Place {
    let given = std::path::absolute(path).unwrap_or(path.into());
    let resolved = |top: &Path| {
        let real =
            if holds == Holds::Private { top.canonicalize() } else { hostctl_roots::confined(top) };
        Some(real.ok()?.join(given.strip_prefix(top).ok()?).components().collect())
    };
    let real = given.ancestors().find_map(resolved).unwrap_or(given.clone());
    Place { tenant: tenant.map(String::from), holds, given, real }
}

/// The place of a folder in a repository. The revision does not count, since a request can choose
/// it.
fn in_git(tenant: &str, holds: Holds, Revision { remote, root, .. }: &Revision) -> Place {
    if let Some(path) = remote.local_path() {
        return place(Some(tenant), holds, &path.join(root));
    }
    let address = remote
        .url
        .rsplit_once('@')
        .or(remote.url.split_once("://"))
        .map_or(&*remote.url, |(_, rest)| rest);
    let given =
        Path::new(&address.trim_end_matches('/').trim_end_matches(".git").replace(':', "/"))
            .join(root);
    Place { tenant: Some(tenant.into()), holds, real: given.clone(), given }
}

fn places_of(tenant: &str, config: &Config) -> Vec<Place> {
    let on_disk = |holds, path: &Path| place(Some(tenant), holds, path);
    let mut all = Vec::new();
    for (holds, environments) in
        [(Holds::States, &config.file_roots), (Holds::Pillar, &config.pillar_roots)]
    {
        all.extend(environments.iter().flat_map(|(_, layers)| layers).map(|layer| match layer {
            Layer::Directory(path) => on_disk(holds, path),
            Layer::Git(revision) => in_git(tenant, holds, revision),
        }));
    }
    let folders = config.gitfs.iter().flat_map(|gitfs| gitfs.folders());
    all.extend(folders.map(|revision| in_git(tenant, Holds::States, &revision)));
    all.extend(
        config.list("follow_links_into").iter().map(|path| on_disk(Holds::States, Path::new(path))),
    );
    let code =
        config.list("pillar_dirs").into_iter().map(PathBuf::from).chain(config.extension_modules());
    all.extend(code.map(|path| on_disk(Holds::States, &path)));
    for source in config.sources() {
        all.extend(source.git.iter().map(|each| in_git(tenant, Holds::Pillar, &each.revision)));
        all.extend(source.grants.files.iter().map(|path| on_disk(Holds::Pillar, path)));
        let files =
            source.grants.sql.values().filter(|database| database.driver == Driver::Sqlite3);
        all.extend(files.map(|database| on_disk(Holds::Private, Path::new(&database.database))));
    }
    all.extend(config.gpg_keydir.iter().map(|path| on_disk(Holds::Private, path)));
    all
}

impl Place {
    fn clashes_with(&self, other: &Place) -> bool {
        let is_in = |inner: &Place, outer: &Place| inner.real.starts_with(&outer.real);
        match (self.holds, other.holds) {
            (Holds::States, Holds::States) => false,
            _ if self.tenant != other.tenant => is_in(self, other) || is_in(other, self),
            // Within one tenant, the roots hide each other's directories.
            (Holds::Pillar, Holds::States) => self.given == other.given && self.given.is_absolute(),
            (Holds::Private, Holds::States) => is_in(self, other),
            _ => false,
        }
    }

    fn overlap_with(&self, other: &Place) -> String {
        format!("{} and {} overlap; give each its own place", self.describe(), other.describe())
    }

    fn describe(&self) -> String {
        let owner =
            self.tenant.as_ref().map_or("the server".into(), |name| format!("the tenant '{name}'"));
        let what = match self.holds {
            Holds::States => "states",
            Holds::Pillar => "pillar",
            Holds::Private => "private files",
        };
        format!("the {what} of {owner} ({})", self.given.display())
    }
}

impl Places {
    pub fn of_server(config: &Config, settings: &Serve) -> Places {
        let database = (settings.database.driver == Driver::Sqlite3)
            .then(|| settings.database.database.clone().into());
        let files = ["master", "master.d"].map(|name| Some(config.directory().join(name)));
        let files = files.into_iter().chain([
            database,
            settings.tls_key.clone(),
            settings.audit_log.clone(),
        ]);
        let mut places = Places::default();
        files.flatten().for_each(|path| places.insert(place(None, Holds::Private, &path)));
        places
    }

    fn insert(&mut self, place: Place) {
        let index = if place.holds == Holds::States { &mut self.states } else { &mut self.secrets };
        index.0.entry(place.real.clone()).or_default().push(self.all.len());
        self.all.push(place);
    }

    /// The earliest of the places that overlap `place` for which `clashes` holds.
    fn first_near(&self, place: &Place, clashes: impl Fn(&Place) -> bool) -> Option<&Place> {
        // Any number of tenants may share a state tree.
        let states = (place.holds != Holds::States).then(|| self.states.overlapping(&place.real));
        let near = self.secrets.overlapping(&place.real).chain(states.into_iter().flatten());
        near.filter(|index| clashes(&self.all[*index])).min().map(|index| &self.all[index])
    }

    /// Adds a tenant's places, unless [`Places::check`] refuses them.
    pub fn add(&mut self, tenant: &str, config: &Config) -> Result<(), String> {
        self.check(tenant, config)?;
        places_of(tenant, config).into_iter().for_each(|place| self.insert(place));
        Ok(())
    }

    /// Adds the folders of a tenant's keys and reactor files, unless one overlaps another place.
    pub fn add_for_minions(&mut self, tenant: &str, settings: &SaltMaster) -> Result<(), String> {
        let files = settings.reactions.iter().flat_map(|(_, files)| files).map(Path::new);
        let folders = files.filter(|file| file.is_absolute()).filter_map(Path::parent);
        let mut own: Vec<_> =
            folders.map(|folder| place(Some(tenant), Holds::States, folder)).collect();
        let private =
            [&settings.autosign_file, &settings.autosign_grains_dir].into_iter().flatten();
        own.extend(
            private
                .chain([&settings.pki_dir])
                .map(|path| place(Some(tenant), Holds::Private, path)),
        );
        for place in own {
            let clashes = |other: &Place| place.clashes_with(other) || other.clashes_with(&place);
            self.first_near(&place, clashes)
                .map_or(Ok(()), |other| Err(place.overlap_with(other)))?;
            self.insert(place);
        }
        Ok(())
    }

    /// Fails if a place of this config overlaps one that it must be kept apart from.
    pub fn check(&self, tenant: &str, config: &Config) -> Result<(), String> {
        let own = places_of(tenant, config);
        for place in &own {
            let clashes = |other: &Place| place.clashes_with(other);
            let among_own = || own.iter().find(|other| clashes(other));
            if let Some(other) = self.first_near(place, clashes).or_else(among_own) {
                return Err(place.overlap_with(other));
            }
        }
        Ok(())
    }
}

/// The text with each path made relative to the root that it is in.
pub fn without_roots(text: &str, config: &Config) -> String {
    let places = places_of("", config).into_iter().flat_map(|place| [place.given, place.real]);
    let mut roots: Vec<_> =
        places.chain([config.plugins.0.clone()]).map(|path| path.display().to_string()).collect();
    roots.retain(|root| root.len() > 1);
    roots.sort_by_key(|root| std::cmp::Reverse(root.len()));
    roots.iter().fold(text.into(), |text: String, root| {
        text.replace(&format!("{root}/"), "").replace(root, ".")
    })
}
