//! Revisions of repositories, read without a checkout.

mod layer;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use git2::{ErrorCode, Oid};
pub(crate) use layer::{Found, GitLayer, Node};
use parking_lot::{Mutex, MutexGuard};

use crate::OpenError;

pub struct Repository {
    handle: Mutex<git2::Repository>,
    /// With every link resolved, so it tells one repository from another.
    git_directory: PathBuf,
    working_tree: Option<PathBuf>,
    /// Whether this is the operator's own partial clone, for which git may fetch what is missing.
    fetches_missing: bool,
    /// By path. Nothing, for one that was never initialised.
    submodules: Mutex<HashMap<String, Option<Arc<Repository>>>>,
}

#[derive(Clone)]
pub struct Commit {
    repository: Arc<Repository>,
    tree: Oid,
}

/// A folder of a commit, as a layer of a root.
#[derive(Clone)]
pub struct Subtree {
    pub commit: Commit,
    /// These two have no slash at either end.
    pub root: String,
    pub mountpoint: String,
    /// What its files' locations start with.
    pub shown: PathBuf,
}

fn failed(path: &Path, cause: git2::Error) -> OpenError {
    OpenError::Git { path: path.into(), cause: cause.message().into() }
}

impl Repository {
    fn new(handle: git2::Repository, is_operators: bool) -> Arc<Repository> {
        let has_promisor = |config: git2::Config| {
            config
                .entries(Some(r"^remote\..*\.promisor$"))
                .is_ok_and(|mut found| found.next().is_some())
        };
        let fetches_missing = is_operators && handle.config().is_ok_and(has_promisor);
        let real = |path: &Path| path.canonicalize().unwrap_or(path.into());
        let (git_directory, working_tree) = (real(handle.commondir()), handle.workdir().map(real));
        let (handle, submodules) = (handle.into(), Mutex::default());
        Arc::new(Repository { handle, git_directory, working_tree, fetches_missing, submodules })
    }

    pub fn open(path: &Path) -> Result<Arc<Repository>, OpenError> {
        Ok(Repository::new(
            git2::Repository::open(path).map_err(|cause| failed(path, cause))?,
            false,
        ))
    }

    /// The one that a path is in, if any.
    pub fn around(path: &Path) -> Result<Option<Arc<Repository>>, OpenError> {
        match git2::Repository::discover(path) {
            Err(cause) if cause.code() == ErrorCode::NotFound => Ok(None),
            found => Ok(Some(Repository::new(found.map_err(|cause| failed(path, cause))?, true))),
        }
    }

    /// Makes an empty one, unless there is one already.
    pub fn make_bare(path: &Path) -> Result<(), OpenError> {
        git2::Repository::init_bare(path).map(drop).map_err(|cause| failed(path, cause))
    }

    /// Makes `HEAD` stand for this reference, if it exists.
    pub fn point_head_at(&self, reference: &str) {
        let handle = self.handle.lock();
        if handle.find_reference(reference).is_ok() {
            _ = handle.reference_symbolic("HEAD", reference, true, "");
        }
    }

    /// The repository, once it has this object. libgit2 cannot fetch for a partial clone, so git is
    /// asked to. That runs what the repository's config names, which a tenant must not get.
    fn having(&self, id: Oid) -> MutexGuard<'_, git2::Repository> {
        let handle = self.handle.lock();
        if self.fetches_missing && handle.odb().is_ok_and(|store| !store.exists(id)) {
            let mut git = Command::new("git");
            git.arg("--git-dir").arg(&self.git_directory).args(["cat-file", "-e", &id.to_string()]);
            // The read that follows reports a failure.
            _ = git.env("GIT_TERMINAL_PROMPT", "0").output();
        }
        handle
    }

    /// Nothing, if there is no such revision.
    pub fn commit(self: &Arc<Self>, revision: &str) -> Option<Commit> {
        let handle = self.handle.lock();
        let tree = handle.revparse_single(revision).ok()?.peel_to_commit().ok()?.tree_id();
        Some(Commit { repository: self.clone(), tree })
    }

    /// `kind` is `heads` or `tags`.
    pub fn references(&self, kind: &str) -> Vec<String> {
        let (handle, start) = (self.handle.lock(), format!("refs/{kind}/"));
        let all = handle.references().into_iter().flatten().flatten();
        all.filter_map(|each| {
            Some(str::from_utf8(each.name_bytes()).ok()?.strip_prefix(&start)?.into())
        })
        .collect()
    }

    /// Where a directory of the working tree is in the repository. It need not exist any more.
    fn path_of(&self, directory: &Path) -> Option<String> {
        let directory = std::path::absolute(directory).ok()?;
        let real = directory.ancestors().find_map(|top| {
            Some(top.canonicalize().ok()?.join(directory.strip_prefix(top).ok()?))
        })?;
        let inside = real.strip_prefix(self.working_tree.as_ref()?).ok()?;
        Some(inside.to_str()?.trim_end_matches('/').into())
    }

    pub fn holds(&self, directory: &Path) -> bool {
        self.path_of(directory).is_some()
    }

    fn submodule(&self, path: &str) -> Option<Arc<Repository>> {
        let open = || {
            let checkout = self.working_tree.as_ref().map(|top| top.join(path));
            let stored = self.git_directory.join("modules").join(path);
            checkout.into_iter().chain([stored]).find_map(|path| Repository::open(&path).ok())
        };
        self.submodules.lock().entry(path.into()).or_insert_with(open).clone()
    }
}

impl Commit {
    /// A directory of the working tree, as it is in this commit. Nothing, if git has no say in it.
    pub fn version_of(&self, directory: &Path) -> Option<Subtree> {
        let root = self.repository.path_of(directory)?;
        let handle = self.repository.having(self.tree);
        let is_ignored = !root.is_empty()
            && handle.is_path_ignored(format!("{root}/")).unwrap_or(false)
            && handle
                .find_tree(self.tree)
                .and_then(|tree| tree.get_path(Path::new(&root)))
                .is_err();
        let (commit, shown) = (self.clone(), directory.into());
        (!is_ignored).then(|| Subtree { commit, root, mountpoint: String::new(), shown })
    }

    fn shares_repository(&self, other: &Commit) -> bool {
        self.repository.git_directory == other.repository.git_directory
    }
}

impl Subtree {
    pub(crate) fn is_same(&self, other: &Subtree) -> bool {
        self.commit.tree == other.commit.tree && self.root == other.root
    }

    /// Its folder in the working tree, unless that is all of it.
    pub(crate) fn checkout(&self) -> Option<PathBuf> {
        let top = self.commit.repository.working_tree.as_ref().filter(|_| !self.root.is_empty())?;
        Some(top.join(&self.root))
    }
}
