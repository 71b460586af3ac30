//! Opens the repositories that a config names. A remote is fetched into this user's cache, by the
//! `git` program, so that the user's credentials and ssh settings apply.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostctl_config::git::Remote;
use hostctl_lowstate::redact;
use hostctl_roots::Repository;
use hostctl_store::{Cache, sha256};
use hostctl_system::processes::Child;
use parking_lot::Mutex;

use crate::error::SiteError;

const MAX_OUTPUT: usize = 1 << 20;

/// Where a mirror keeps the commit of its remote's default branch.
const DEFAULT_BRANCH: &str = "refs/remotes/origin/HEAD";

/// A site's open repositories. Each remote is fetched once, however many layers it has.
pub struct Repositories {
    time_limit: Duration,
    opened: Mutex<HashMap<String, (Remote, Opened)>>,
    warnings: Mutex<Vec<String>>,
}

/// The result of opening a remote. A failure is kept, so that it is not tried again for each use.
type Opened = Result<Arc<Repository>, String>;

/// The error for a remote that cannot be used, with its credentials redacted.
pub fn failed(remote: &Remote, cause: impl std::fmt::Display) -> SiteError {
    let (url, cause) = (redact(&remote.url), redact(&cause.to_string()));
    SiteError::Git(format!("cannot use the repository {url}: {cause}"))
}

/// Git's settings for a remote. They are passed in the environment, which other users cannot read.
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
        std::mem::take(&mut self.warnings.lock())
    }

    pub fn open(&self, remote: &Remote) -> Result<Arc<Repository>, SiteError> {
        let mut opened = self.opened.lock();
        if let Some((_, known)) = opened.get(&remote.url) {
            return known.clone().map_err(SiteError::Git);
        }
        let repository = match remote.local_path() {
            Some(path) => Ok(Repository::open(path)?),
            None => self.mirror(remote).map_err(|cause| cause.to_string()),
        };
        opened.insert(remote.url.clone(), (remote.clone(), repository.clone()));
        repository.map_err(SiteError::Git)
    }

    /// Fetches each known remote again. No reader waits for this: an open repository sees its new
    /// commits once they are there.
    pub fn fetch_all(&self) {
        let remotes: Vec<_> =
            self.opened.lock().values().map(|(remote, _)| remote.clone()).collect();
        for remote in remotes.into_iter().filter(|remote| remote.local_path().is_none()) {
            match self.mirror(&remote) {
                Ok(fresh) => _ = self.opened.lock().insert(remote.url.clone(), (remote, Ok(fresh))),
                Err(cause) => self.warnings.lock().push(cause.to_string()),
            }
        }
    }

    fn mirror(&self, remote: &Remote) -> Result<Arc<Repository>, SiteError> {
        let cache = Cache::open("git").map_err(|cause| failed(remote, cause))?;
        let path = cache.path().join(sha256(remote.url.as_bytes()));
        let lock =
            File::create(path.with_extension("lock")).and_then(|file| file.lock().map(|()| file));
        let _lock = lock.map_err(|cause| failed(remote, cause))?;
        Repository::make_bare(&path)?;
        let fetched = self.fetch(&path, git_settings(remote)?);
        let repository = Repository::open(&path)?;
        match fetched {
            Ok(()) => repository.point_head_at(DEFAULT_BRANCH),
            Err(cause) if repository.references("heads").is_empty() => {
                return Err(failed(remote, cause));
            }
            Err(cause) => self.warnings.lock().push(redact(&format!(
                "cannot fetch {} so its last fetched commits are used: {cause}",
                remote.url
            ))),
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
        // As a pattern, since a plain name would fail the fetch of a remote that has no default branch.
        command.arg(format!("+HEAD*:{DEFAULT_BRANCH}*"));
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
        match (Child { command, input: vec![], stderr_to_stdout: true, time_limit, size_limit })
            .finish()
        {
            Ok(finished) if finished.status == 0 => Ok(()),
            Ok(finished) => Err(finished.stdout.split_whitespace().collect::<Vec<_>>().join(" ")),
            Err(hostctl_system::processes::ChildError::TooSlow(_)) => {
                Err("it took longer than limits.wait_seconds".into())
            }
            Err(cause) => Err(format!("cannot run git: {cause}")),
        }
    }
}
