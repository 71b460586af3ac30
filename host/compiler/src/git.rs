//! Opens the repositories that a config names. A remote is fetched into this user's cache, by the
//! `git` program, so that the user's credentials and ssh settings apply.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_config::git::{Remote, Revision};
use hostctl_executor::redact;
use hostctl_machine::Run;
use hostctl_roots::{Repository, Subtree};
use hostctl_store::{Cache, sha256};

use crate::SiteError;

const MAX_OUTPUT: usize = 1 << 20;

/// Each remote is fetched once, however many layers it has.
pub struct Repositories {
    time_limit: Duration,
    opened: Mutex<HashMap<String, Arc<Repository>>>,
    warnings: Mutex<Vec<String>>,
}

fn failed(remote: &Remote, cause: impl std::fmt::Display) -> SiteError {
    SiteError::Git(
        redact(&format!("cannot use the repository {} : {cause}", remote.url))
            .replacen(" : ", ": ", 1),
    )
}

/// Git's own rule: a colon before any slash makes it an address.
fn local_path(url: &str) -> Option<&Path> {
    let is_address = url.split('/').next().is_some_and(|start| start.contains(':'));
    url.strip_prefix("file://").or((!is_address).then_some(url)).map(Path::new)
}

/// As settings in the environment, which other users cannot read.
fn git_settings(remote: &Remote) -> Result<Vec<(&'static str, String)>, SiteError> {
    let mut settings =
        vec![("remote.origin.url", remote.url.clone()), ("gc.autoDetach", "false".into())];
    if let Some(password) = &remote.password {
        let login =
            format!("{}:{}", remote.user.as_deref().unwrap_or_default(), password.reveal()?);
        settings.push((
            "http.extraHeader",
            format!("Authorization: Basic {}", BASE64_STANDARD.encode(login)),
        ));
    }
    if let Some(key) = &remote.privkey {
        let key = shlex::try_quote(key).map_err(|cause| failed(remote, cause))?;
        settings.push((
            "core.sshCommand",
            format!("ssh -o BatchMode=yes -o IdentitiesOnly=yes -i {key}"),
        ));
    }
    settings.extend(remote.proxy.clone().map(|proxy| ("http.proxy", proxy)));
    settings.extend(remote.ssl_verify.map(|verifies| ("http.sslVerify", verifies.to_string())));
    Ok(settings)
}

impl Repositories {
    pub fn new(time_limit: Duration) -> Repositories {
        Repositories { time_limit, opened: Mutex::default(), warnings: Mutex::default() }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn open(&self, remote: &Remote) -> Result<Arc<Repository>, SiteError> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = opened.get(&remote.url) {
            return Ok(known.clone());
        }
        let repository = match local_path(&remote.url) {
            Some(path) => Repository::open(path)?,
            None => self.mirror(remote)?,
        };
        Ok(opened.entry(remote.url.clone()).or_insert(repository).clone())
    }

    /// Nothing, if there is no such revision.
    pub fn subtree(&self, revision: &Revision) -> Result<Option<Subtree>, SiteError> {
        let Revision { remote, name, fallback, root, mountpoint } = revision;
        let repository = self.open(remote)?;
        // Git prefers a tag to a branch of the same name, and Salt the branch.
        let find = |name: &String| {
            repository.commit(&format!("refs/heads/{name}")).or_else(|| repository.commit(name))
        };
        let found = [name].into_iter().chain(fallback).find_map(|name| Some((name, find(name)?)));
        Ok(found.map(|(name, commit)| {
            let shown = Path::new(&format!("{}@{name}", redact(&remote.url))).join(root);
            Subtree { commit, root: root.clone(), mountpoint: mountpoint.clone(), shown }
        }))
    }

    pub fn require(&self, revision: &Revision) -> Result<Subtree, SiteError> {
        let missing =
            format!("it has no revision '{}', and no 'fallback' that exists", revision.name);
        self.subtree(revision)?.ok_or_else(|| failed(&revision.remote, missing))
    }

    fn mirror(&self, remote: &Remote) -> Result<Arc<Repository>, SiteError> {
        let cache = Cache::open("git").map_err(|cause| failed(remote, cause))?;
        let path = cache.path().join(sha256(remote.url.as_bytes()));
        let lock =
            File::create(path.with_extension("lock")).and_then(|file| file.lock().map(|()| file));
        let _turn = lock.map_err(|cause| failed(remote, cause))?;
        Repository::make_bare(&path)?;
        let fetched = self.fetch(&path, git_settings(remote)?);
        let repository = Repository::open(&path)?;
        match fetched {
            Ok(()) => {}
            Err(cause) if repository.references("heads").is_empty() => {
                return Err(failed(remote, cause));
            }
            Err(cause) => {
                self.warnings.lock().unwrap_or_else(PoisonError::into_inner).push(redact(&format!(
                    "cannot fetch {} so its last fetched commits are used: {cause}",
                    remote.url
                )))
            }
        }
        Ok(repository)
    }

    fn fetch(&self, mirror: &Path, settings: Vec<(&str, String)>) -> Result<(), String> {
        let mut command = Command::new("git");
        command
            .arg("--git-dir")
            .arg(mirror)
            .args(["fetch", "--quiet", "--atomic", "--prune", "origin"]);
        command.args(["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]);
        command.env("GIT_TERMINAL_PROMPT", "0").env("GIT_CONFIG_COUNT", settings.len().to_string());
        // A git hook sets these for the repository that it runs in.
        for variable in
            ["GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_QUARANTINE_PATH", "GIT_WORK_TREE"]
        {
            command.env_remove(variable);
        }
        for (index, (key, value)) in settings.iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let (time_limit, size_limit) = (self.time_limit, MAX_OUTPUT);
        match (Run { command, input: vec![], stderr_to_stdout: true, time_limit, size_limit })
            .finish()
        {
            Ok(finished) if finished.status == 0 => Ok(()),
            Ok(finished) => Err(finished.stdout.split_whitespace().collect::<Vec<_>>().join(" ")),
            Err(hostctl_machine::CallError::TooSlow(_)) => {
                Err("it took longer than limits.wait_seconds".into())
            }
            Err(cause) => Err(format!("cannot run git: {cause}")),
        }
    }
}
